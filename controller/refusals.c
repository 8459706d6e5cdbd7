/* The answer to a call that was not taken up, in the shape that its API gives to an error. */
#include "controller/state.h"

static void refuse_elections(struct controller_call *call, enum error_code code)
{
    const struct elect_leaders_request *request = call->request;
    struct elect_leaders_response *response = MESSAGE_NEW(call->arena, elect_leaders_response);

    /* Version 0 has no error for the whole request. */
    response->error_code = (int16_t)code;
    response->topics = MESSAGE_LIST(call->arena, topic_verdict, request->topics.count);
    for (size_t i = 0; i < request->topics.count; i++) {
        const struct topic_partitions *asked = &request->topics.items[i];
        struct topic_verdict *topic = &response->topics.items[i];
        topic->name = asked->name;
        topic->partitions = MESSAGE_LIST(call->arena, partition_verdict, asked->partitions.count);
        for (size_t j = 0; j < asked->partitions.count; j++)
            topic->partitions.items[j] = (struct partition_verdict){
                .index = asked->partitions.items[j], .error_code = (int16_t)code};
    }
    call->response = response;
}

static void refuse_deletions(struct controller_call *call, enum error_code code)
{
    const struct delete_topics_request *request = call->request;
    struct delete_topics_response *response = call->response;

    /* A call that has begun keeps the errors that it has found. */
    if (response != NULL) {
        EACH(result, response->results)
            if (result->error_code == ERR_NONE)
                result->error_code = (int16_t)code;
        return;
    }
    response = MESSAGE_NEW(call->arena, delete_topics_response);
    response->results = MESSAGE_LIST(call->arena, delete_topics_result,
                                     request->topics.count + request->topic_names.count);
    struct delete_topics_result *out = response->results.items;
    EACH(topic, request->topics)
        *out++ = (struct delete_topics_result){
            .name = topic->name, .topic_id = topic->topic_id, .error_code = (int16_t)code};
    EACH(name, request->topic_names)
        *out++ = (struct delete_topics_result){.name = *name, .error_code = (int16_t)code};
    call->response = response;
}

#define REFUSE_WHOLE(call, type, code)                            \
    do {                                                          \
        struct type *response = MESSAGE_NEW((call)->arena, type); \
        response->error_code = (int16_t)(code);                   \
        (call)->response = response;                              \
    } while (0)

void machine_refuse(struct controller_call *call, enum error_code code)
{
    switch (call->api) {
    case API_ALTER_PARTITION:
        REFUSE_WHOLE(call, alter_partition_response, code);
        break;
    case API_ALLOCATE_PRODUCER_IDS:
        REFUSE_WHOLE(call, allocate_producer_ids_response, code);
        break;
    case API_CONTROLLED_SHUTDOWN:
        REFUSE_WHOLE(call, controlled_shutdown_response, code);
        break;
    case API_ALTER_REASSIGNMENTS:
        REFUSE_WHOLE(call, alter_reassignments_response, code);
        break;
    case API_LIST_REASSIGNMENTS:
        REFUSE_WHOLE(call, list_reassignments_response, code);
        break;
    case API_ELECT_LEADERS:
        refuse_elections(call, code);
        break;
    case API_DELETE_TOPICS:
        refuse_deletions(call, code);
        break;
    default:
        drafts_refuse(call, code);
    }
}

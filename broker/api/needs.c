#include "broker/api/needs.h"

#include "common/protocol/echo.h"

enum {
    SETTINGS_OF_TOPIC = 2
};

/* What is left to do when the handler has answered. */
struct clearance {
    const struct need *needs;
    size_t need_count; /* That were not waived. */
    const struct field *denied_in;
    struct any_list denied;
};

static struct part asked_by(const struct request *request)
{
    return part_of(api_find(request->header.api_key)->request(), request->message,
                   request->header.api_version);
}

static struct part new_answer(struct request *request)
{
    const struct schema *schema = api_find(request->header.api_key)->response();

    return part_of(schema, codec_new(schema, 1, &request->arena), request->header.api_version);
}

/* NULL if the need does not apply to this version. A misspelt name must not pass for that. */
static const struct field *field_of(struct part part, const struct need *need)
{
    INVARIANT(schema_field(part.schema, need->field) != NULL);
    return part_field(part, need->field);
}

static struct any_list room_for(struct request *request, const struct field *list, size_t count)
{
    return (struct any_list){arena_array(&request->arena, count, field_value_size(list)), 0};
}

static struct clearance *clearance_of(struct request *request)
{
    if (request->clearance == NULL)
        request->clearance = arena_alloc(&request->arena, sizeof *request->clearance);
    return request->clearance;
}

static struct part refusal_of(struct request *request, enum error_code code, struct slice message)
{
    struct part answer = new_answer(request);

    echo_whole(&(struct echo){.arena = &request->arena, .code = code, .message = message},
               asked_by(request), answer);
    return answer;
}

void request_refuse(struct request *request, enum error_code code, struct slice message)
{
    request->clearance = NULL;
    request_reply(request, refusal_of(request, code, message).data);
}

static enum need_outcome need_on(struct request *request, const struct need *need,
                                 struct slice name)
{
    enum error_code code = authorize(request, need->operation, need->type, name);

    if (code == ERR_NONE)
        return NEED_MET;
    request_refuse(request, code, authorize_explain(request, need->operation, need->type));
    return NEED_REFUSED;
}

enum need_outcome need_nothing(struct request *request, const struct need *need)
{
    (void)request;
    (void)need;
    return NEED_MET;
}

enum need_outcome need_cluster(struct request *request, const struct need *need)
{
    return need_on(request, need, CLUSTER_NAME);
}

enum need_outcome need_cluster_or_rest(struct request *request, const struct need *need)
{
    return request_may(request, need->operation, ACL_CLUSTER, CLUSTER_NAME) ? NEED_SUFFICES
                                                                            : NEED_MET;
}

enum need_outcome need_broker_or_rest(struct request *request, const struct need *need)
{
    return request_from_broker(request) ? need_cluster_or_rest(request, need) : NEED_MET;
}

static const struct slice *named_by(const struct request *request, const struct need *need)
{
    struct part asked = asked_by(request);

    return field_of(asked, need) != NULL ? part_value(asked, need->field) : NULL;
}

enum need_outcome need_named(struct request *request, const struct need *need)
{
    const struct slice *name = named_by(request, need);

    return name != NULL ? need_on(request, need, *name) : NEED_MET;
}

void amend_named(struct request *request, const struct need *need, struct part response)
{
    const struct slice *name = named_by(request, need);
    enum error_code code =
        name != NULL ? authorize(request, need->operation, need->type, *name) : ERR_NONE;

    if (code != ERR_NONE)
        memcpy(response.data, refusal_of(request, code, (struct slice){0}).data,
               response.schema->size);
}

static enum acl_type type_of(const struct need *need, struct part item)
{
    if (need->type != ACL_ANY)
        return need->type;
    return *(const int8_t *)part_value(item, "type") == SETTINGS_OF_TOPIC ? ACL_TOPIC : ACL_CLUSTER;
}

/* An item that has both a name and an id must pass by each. */
static enum error_code judge(struct request *request, const struct need *need, struct part item)
{
    enum acl_type type = type_of(need, item);
    struct slice name = type == ACL_CLUSTER ? CLUSTER_NAME : *part_name(item);
    const struct uuid *id = part_value(item, "topic_id");

    if (id != NULL && !uuid_is_zero(*id)) {
        enum error_code code =
            authorize_topic(request, need->operation, (struct topic_ref){.id = *id});

        if (code != ERR_NONE || name.data == NULL)
            return code;
    }
    return authorize(request, need->operation, type, name);
}

enum need_outcome need_every(struct request *request, const struct need *need)
{
    struct part asked = asked_by(request);
    const struct field *list = field_of(asked, need);

    if (list == NULL)
        return NEED_MET;

    struct part answer = new_answer(request);
    const struct field *results = echo_counterpart(answer, list->name);
    size_t count = part_list(asked, list).count;
    struct any_list allowed = room_for(request, list, count), denied = {0};
    struct echo echo = {.arena = &request->arena};

    for (size_t i = 0; i < count; i++) {
        struct part item = part_item(asked, list, i);
        enum error_code code = judge(request, need, item);

        if (code == ERR_NONE) {
            part_append(&allowed, list, item);
            continue;
        }
        if (denied.items == NULL) {
            denied.items = codec_new(results->schema(), count - i, &request->arena);
            part_set_list(answer, results, denied);
        }
        if (code != echo.code)
            echo.message = code == ERR_UNKNOWN_TOPIC_ID
                               ? (struct slice){0}
                               : authorize_explain(request, need->operation, type_of(need, item));
        echo.code = code;
        echo_item(&echo, item, part_item(answer, results, denied.count++));
    }
    if (denied.count == 0)
        return NEED_MET;
    if (allowed.count == 0) {
        part_set_list(answer, results, denied);
        request->clearance = NULL;
        request_reply(request, answer.data);
        return NEED_REFUSED;
    }
    part_set_list(asked, list, allowed);
    INVARIANT(clearance_of(request)->denied_in == NULL);
    request->clearance->denied_in = results;
    request->clearance->denied = denied;
    return NEED_MET;
}

void amend_shown(struct request *request, const struct need *need, struct part response)
{
    const struct field *list = field_of(response, need);

    if (list == NULL)
        return;

    size_t count = part_list(response, list).count;
    struct any_list shown = room_for(request, list, count);
    for (size_t i = 0; i < count; i++) {
        struct part item = part_item(response, list, i);

        if (request_may(request, need->operation, need->type, *part_name(item)))
            part_append(&shown, list, item);
    }
    part_set_list(response, list, shown);
}

bool needs_meet(struct request *request, const struct need needs[NEEDS_MAX])
{
    enum need_outcome outcome = NEED_MET;

    INVARIANT(needs[0].check != NULL); /* Even "anyone" has to be said. */
    for (size_t i = 0; i < NEEDS_MAX && needs[i].check != NULL && outcome == NEED_MET; i++) {
        outcome = needs[i].check(request, &needs[i]);
        if (outcome == NEED_MET && needs[i].amend != NULL) {
            clearance_of(request)->needs = needs;
            request->clearance->need_count = i + 1;
        }
    }
    return outcome != NEED_REFUSED;
}

static void add_denied(struct request *request, struct part response, const struct field *list,
                       struct any_list denied)
{
    size_t count = part_list(response, list).count, size = field_value_size(list);
    struct any_list all = room_for(request, list, count + denied.count);

    for (size_t i = 0; i < count; i++)
        part_append(&all, list, part_item(response, list, i));
    memcpy((char *)all.items + count * size, denied.items, denied.count * size);
    all.count += denied.count;
    part_set_list(response, list, all);
}

const void *needs_amend(struct request *request, const void *response)
{
    const struct clearance *clearance = request->clearance;

    if (response == NULL || request_abandoned(request))
        return NULL;

    struct part answer = new_answer(request);
    memcpy(answer.data, response, answer.schema->size);
    for (size_t i = 0; i < clearance->need_count; i++)
        if (clearance->needs[i].amend != NULL)
            clearance->needs[i].amend(request, &clearance->needs[i], answer);
    if (clearance->denied_in != NULL)
        add_denied(request, answer, clearance->denied_in, clearance->denied);
    return answer.data;
}

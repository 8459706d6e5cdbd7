/* members.c - Consumers: each joins, syncs, fetches its offsets, and commits until told to rejoin.
 */
#include "common/protocol/versioned.h"
#include "tests/sim/clients.h"

enum {
    MEMBER_COUNT = 3,
    SESSION_MS = 1500,
    REBALANCE_MS = 1000,
    TIMEOUT_MS = 600,
    RETRY_MS = 150,
};

struct consumer {
    struct slice id;
    enum api_key next; /* What it asks next. */
    const struct join_group_response *joined;
    struct int32_list share; /* Of the kept topic. */
    struct host *coordinator;
    bool dead;
    bool fetched, committed; /* Since the storm, and in this generation. */
};

static struct consumer *consumers[MEMBER_COUNT];

static void ask(void *context);

static struct slice kept_topic(void)
{
    return slice_of(slots[SLOT_KEPT].topic);
}

static struct group_request new_join(const struct consumer *consumer)
{
    struct slice topics[] = {kept_topic(), slice_of(slots[SLOT_DOOMED].topic)};
    struct slice metadata =
        versioned_encode(consumer_subscription_schema(), 0,
                         &(struct consumer_subscription){{topics, ARRAY_LEN(topics)}}, &sim.arena);

    return (struct group_request){
        .message =
            NEW(struct join_group_request, .session_timeout_ms = SESSION_MS,
                .rebalance_timeout_ms = REBALANCE_MS, .member_id = consumer->id,
                .protocol_type = slice_of(CONSUMER_PROTOCOL_TYPE),
                .protocols = {NEW(struct join_group_protocol, slice_of("any"), metadata), 1}),
        .response = MESSAGE_NEW(&sim.arena, join_group_response)};
}

/* At random, so that two assignments for one generation are likely to differ. */
static struct sync_group_assignment_list assign(struct join_group_member_list members)
{
    struct sync_group_assignment_list out =
        MESSAGE_LIST(&sim.arena, sync_group_assignment, members.count);
    int32_t owners[KEPT_PARTITIONS], indexes[KEPT_PARTITIONS];

    for (int32_t index = 0; index < KEPT_PARTITIONS && members.count > 0; index++)
        owners[index] = between(0, (int32_t)members.count - 1);
    for (int32_t i = 0; i < (int32_t)members.count; i++) {
        struct topic_partitions share = {kept_topic(), {indexes, 0}};

        for (int32_t index = 0; index < KEPT_PARTITIONS; index++)
            if (owners[index] == i)
                indexes[share.partitions.count++] = index;
        out.items[i] = (struct sync_group_assignment){
            members.items[i].member_id,
            versioned_encode(consumer_assignment_schema(), 0,
                             &(struct consumer_assignment){{&share, 1}}, &sim.arena)};
    }
    return out;
}

static struct group_request new_commit(const struct consumer *consumer)
{
    size_t count = consumer->share.count;
    struct offset_commit_topic *topic =
        NEW(struct offset_commit_topic, kept_topic(),
            MESSAGE_LIST(&sim.arena, offset_commit_partition, count));
    struct topic_outcome *outcome =
        NEW(struct topic_outcome, kept_topic(), MESSAGE_LIST(&sim.arena, partition_outcome, count));

    for (size_t i = 0; i < count; i++)
        topic->partitions.items[i].index = consumer->share.items[i];
    return (struct group_request){
        .message = NEW(struct offset_commit_request, .generation = consumer->joined->generation,
                       .member_id = consumer->id, .retention_time_ms = -1, .topics = {topic, 1}),
        .response = NEW(struct offset_commit_response, .topics = {outcome, 1})};
}

static struct group_request new_request(const struct consumer *consumer)
{
    static int32_t every_index[KEPT_PARTITIONS] = {0, 1};
    const struct join_group_response *joined = consumer->joined;

    switch (consumer->next) {
    case API_JOIN_GROUP:
        return new_join(consumer);
    case API_SYNC_GROUP:
        return (struct group_request){
            .message = NEW(struct sync_group_request, .generation = joined->generation,
                           .member_id = consumer->id, .assignments = assign(joined->members)),
            .response = MESSAGE_NEW(&sim.arena, sync_group_response)};
    case API_OFFSET_FETCH:
        return (struct group_request){
            .message =
                NEW(struct offset_fetch_group, .topics = {NEW(struct topic_partitions, kept_topic(),
                                                              {every_index, KEPT_PARTITIONS}),
                                                          1}),
            .response = MESSAGE_NEW(&sim.arena, offset_fetch_group_result)};
    case API_OFFSET_COMMIT:
        return new_commit(consumer);
    case API_LEAVE_GROUP:
        return (struct group_request){
            .message = NEW(struct leave_group_request, .member_id = consumer->id)};
    default:
        return (struct group_request){.message =
                                          NEW(struct heartbeat_request, .member_id = consumer->id,
                                              .generation = joined->generation)};
    }
}

static bool owes_commit(const struct consumer *consumer)
{
    return consumer->share.count > 0 && !consumer->committed;
}

/* Returns how long to wait before the next request. */
static int32_t succeed(struct consumer *consumer, const void *response)
{
    if (consumer->next == API_JOIN_GROUP) {
        consumer->joined = response;
        consumer->id = consumer->joined->member_id;
        consumer->fetched = consumer->committed = false;
        consumer->next = API_SYNC_GROUP;
        return 0;
    }
    if (consumer->next == API_SYNC_GROUP) {
        const struct sync_group_response *synced = response;
        struct topic_partitions_list share =
            consumer_assigned_partitions(synced->assignment, &sim.arena);

        consumer->share = share.count > 0 ? share.items->partitions : (struct int32_list){0};
        consumer->next = API_OFFSET_FETCH;
        return 0;
    }
    consumer->fetched |= sim.calm && consumer->next == API_OFFSET_FETCH;
    consumer->committed |= sim.calm && consumer->next == API_OFFSET_COMMIT;
    if (consumer->next != API_HEARTBEAT)
        consumer->next = API_HEARTBEAT;
    else if (sim.calm ? !consumer->fetched : one_in(3))
        consumer->next = API_OFFSET_FETCH;
    else if (owes_commit(consumer))
        consumer->next = API_OFFSET_COMMIT;
    return between(10, 250);
}

static int32_t stumble(struct consumer *consumer, const struct group_answer *answer)
{
    switch (answer != NULL ? answer->error : ERR_REQUEST_TIMED_OUT) {
    case ERR_MEMBER_ID_REQUIRED:
        consumer->id = ((const struct join_group_response *)answer->response)->member_id;
        return 0;
    case ERR_UNKNOWN_MEMBER_ID:
        consumer->id = SLICE_EMPTY;
        consumer->next = API_JOIN_GROUP;
        return 1;
    case ERR_ILLEGAL_GENERATION:
    case ERR_REBALANCE_IN_PROGRESS:
        consumer->next = API_JOIN_GROUP;
        return 1;
    default:
        consumer->coordinator = NULL;
        if (consumer->next == API_SYNC_GROUP && one_in(2))
            consumer->next = API_JOIN_GROUP;
        else if (consumer->next != API_SYNC_GROUP && consumer->next != API_JOIN_GROUP)
            consumer->next = API_OFFSET_FETCH;
        return between(1, RETRY_MS);
    }
}

static void on_answer(struct rpc *rpc)
{
    struct consumer *consumer = rpc->context;
    const struct group_answer *answer = rpc->response;

    if (consumer->dead)
        return;
    after(clients,
          answer != NULL && answer->error == ERR_NONE ? succeed(consumer, answer->response)
                                                      : stumble(consumer, answer),
          ask, consumer);
}

static void send_request(struct consumer *consumer)
{
    struct group_request request = new_request(consumer);

    request.api = consumer->next;
    rpc_send((struct rpc){clients, consumer->coordinator,
                          arena_memdup(&sim.arena, &request, sizeof request), shard_serve,
                          on_answer, .context = consumer},
             request.api == API_JOIN_GROUP ? SESSION_MS + REBALANCE_MS : TIMEOUT_MS);
}

static void ask(void *context)
{
    struct consumer *consumer = context;

    if (consumer->dead)
        return;
    if (consumer->coordinator == NULL)
        consumer->coordinator = find_leader(SLOT_OFFSETS);
    if (consumer->coordinator != NULL)
        send_request(consumer);
    else
        after(clients, RETRY_MS, ask, consumer);
}

static struct consumer *start_consumer(void)
{
    struct consumer *consumer = NEW(struct consumer, SLICE_EMPTY, .next = API_JOIN_GROUP);

    after(clients, between(0, 300), ask, consumer);
    return consumer;
}

void members_begin(void)
{
    for (size_t i = 0; i < MEMBER_COUNT; i++)
        consumers[i] = start_consumer();
}

void members_lose_one(void)
{
    struct consumer **place = &consumers[between(0, MEMBER_COUNT - 1)];
    struct consumer *consumer = *place;

    TRACE("member %.*s goes", SLICE_ARGS(consumer->id));
    tally(TALLY_MEMBER_GONE);
    consumer->dead = true;
    consumer->next = API_LEAVE_GROUP;
    if (consumer->coordinator != NULL && one_in(2))
        send_request(consumer);
    *place = start_consumer();
}

bool members_stable(void)
{
    size_t owned = 0;

    for (size_t i = 0; i < MEMBER_COUNT; i++) {
        const struct consumer *consumer = consumers[i];

        if (consumer->next != API_HEARTBEAT || !consumer->fetched || owes_commit(consumer) ||
            consumer->joined->generation != consumers[0]->joined->generation)
            return false;
        owned += consumer->share.count;
    }
    return owned == KEPT_PARTITIONS;
}

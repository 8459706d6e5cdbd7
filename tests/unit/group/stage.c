#include "tests/unit/group/stage.h"

#include "common/base/topic_name.h"

struct stage stage;
static struct cluster *cluster;

#define KEEP(type, ...) ((type *)arena_memdup(&stage.arena, &(type){__VA_ARGS__}, sizeof(type)))

static void say_nothing(const char *level, const char *format, ...)
{
    (void)level, (void)format;
}

static void take_effects(void)
{
    struct group_effect effect;

    while (coordinator_next_effect(stage.coordinator, &effect)) {
        if (effect.kind == GROUP_ANSWER) {
            struct call *call = CONTAINER_OF(effect.call, struct call, inner);
            cr_assert_not(call->answered, "a call was answered twice");
            call->answered = true;
        } else if (effect.kind == GROUP_APPEND) {
            VEC_PUSH(stage.writes, effect);
        } else if (effect.kind == GROUP_REQUEST) {
            stage.request_count++;
            stage.request = effect.rebalance;
            stage.request.reason = arena_copy(&stage.arena, effect.rebalance.reason);
        }
        stage.erasures += effect.kind == GROUP_ERASE;
        group_report_free(effect.report);
    }
}

static struct record keep_record(const struct record *record)
{
    return (struct record){.key = arena_copy(&stage.arena, record->key),
                           .value = arena_copy(&stage.arena, record->value),
                           .header_count = record->header_count,
                           .headers = arena_copy(&stage.arena, record->headers)};
}

void finish_write(enum error_code code)
{
    struct group_effect write = stage.writes.items[0];

    memmove(stage.writes.items, stage.writes.items + 1, --stage.writes.count * sizeof write);
    EACH(record, write.records)
        if (code == ERR_NONE)
            VEC_PUSH(stage.log,
                     (struct logged){keep_record(record),
                                     write.transactional ? write.call->producer.id : -1});
    coordinator_written(stage.coordinator, write.write, code, stage.now);
    take_effects();
}

void finish_writes(enum error_code code)
{
    while (stage.writes.count > 0)
        finish_write(code);
}

static void settle(void)
{
    take_effects();
    if (!stage.holds_writes)
        finish_writes(ERR_NONE);
}

static void resign(void)
{
    coordinator_resign(stage.coordinator);
    take_effects();
    coordinator_free(stage.coordinator);
    stage.writes.count = 0;
}

static void load(void)
{
    struct error err;

    stage.coordinator = coordinator_new(&(struct coordinator_spec){
        &stage.config, uuid_random, say_nothing, .leader_epoch = stage.leader_epoch});
    EACH(each, stage.log) {
        if (each->record.key.data == NULL)
            coordinator_replay_marker(stage.coordinator,
                                      &(struct marker){each->producer_id, .commit = each->commit});
        else
            cr_assert(each->producer_id < 0
                          ? coordinator_replay(stage.coordinator, &each->record, &err)
                          : coordinator_replay_pending(stage.coordinator, each->producer_id,
                                                       &each->record, &err),
                      "%s", err.message);
    }
    coordinator_start(stage.coordinator, cluster, stage.now);
    settle();
}

void move_coordinator(void)
{
    resign();
    load();
}

void stage_set_up(void)
{
    stage = (struct stage){.now = {.ms = 1000, .wall_ms = 1700000000000},
                           .config = {.group_min_session_timeout_ms = 6000,
                                      .group_max_session_timeout_ms = INT32_MAX,
                                      .group_max_size = 100,
                                      .offset_metadata_max_bytes = 10,
                                      .topic_defaults.max_message_bytes = 1 << 20,
                                      .offsets_retention_ms = RETENTION_MS,
                                      .offsets_retention_check_interval_ms = SWEEP_MS,
                                      .offsets_commit_timeout_ms = 5000}};
    cluster = cluster_new();
    load();
    topic_has(3);
}

void stage_tear_down(void)
{
    resign();
    cluster_release(cluster);
    VEC_FREE(stage.writes);
    VEC_FREE(stage.log);
    arena_free(&stage.arena);
}

/* The coordinator is woken only when it has asked to be. */
void pass_ms(int64_t ms)
{
    for (int64_t end_ms = stage.now.ms + ms; stage.now.ms < end_ms;) {
        int64_t wake_at_ms = coordinator_wake_at_ms(stage.coordinator);
        int64_t step_ms = MAX(MIN(wake_at_ms, end_ms) - stage.now.ms, 0);

        stage.now.ms += step_ms;
        stage.now.wall_ms += step_ms;
        if (wake_at_ms <= stage.now.ms)
            coordinator_tick(stage.coordinator, stage.now);
        settle();
    }
}

static void update_cluster(struct update_metadata_topic *topics, size_t count)
{
    struct cluster *old = cluster;

    cluster = cluster_update(old, &(struct update_metadata_request){.topics = {topics, count}});
    cluster_release(old);
    coordinator_see_cluster(stage.coordinator, cluster, stage.now);
    settle();
}

static void update_topic(int32_t partitions, int32_t leader)
{
    struct update_metadata_topic topic = {
        .name = slice_of("t"),
        .partitions = MESSAGE_LIST(&stage.arena, update_metadata_partition, partitions)};

    for (int32_t i = 0; i < partitions; i++) {
        topic.partitions.items[i].index = i;
        topic.partitions.items[i].leader = leader;
    }
    update_cluster(&topic, 1);
}

void topic_has(int32_t partitions)
{
    update_topic(partitions, 0);
}

void cluster_shows(uint8_t topic_id, int32_t leader_epoch)
{
    struct update_metadata_partition first = {.leader_epoch = leader_epoch};
    struct update_metadata_topic topics[] = {
        {.name = slice_of(TOPIC_CONSUMER_OFFSETS), .partitions = {&first, 1}},
        {.name = slice_of("t"), .topic_id = {{topic_id}}, .partitions = {&first, 1}},
    };

    update_cluster(topics, ARRAY_LEN(topics));
}

void topic_deleted(void)
{
    coordinator_topic_deleted(stage.coordinator, slice_of("t"), stage.now);
    settle();
}

void topic_leaves_cluster(void)
{
    update_topic((int32_t)cluster_topic(cluster, slice_of("t"))->partitions.count,
                 LEADER_DURING_DELETE);
}

void trigger(int32_t generation, enum rebalance_cause cause)
{
    coordinator_triggered(stage.coordinator, slice_of("g"),
                          &(struct rebalance){generation, cause, slice_of("a test")}, stage.now);
    settle();
}

static struct call *new_call(enum api_key api, int version, const void *request, void *response)
{
    return KEEP(struct call, .inner = {.api = api,
                                       .version = version,
                                       .group_id = slice_of("g"),
                                       .client_id = slice_of("app"),
                                       .client_host = slice_of("/127.0.0.1"),
                                       .request = request,
                                       .response = response,
                                       .arena = &stage.arena});
}

static struct call *make(struct call *call)
{
    coordinator_submit(stage.coordinator, &call->inner, stage.now);
    settle();
    return call;
}

struct call *submit(enum api_key api, int version, const void *request, void *response)
{
    return make(new_call(api, version, request, response));
}

static enum error_code at_once(const struct call *call)
{
    cr_assert(call->answered);
    return call->inner.error;
}

struct join_group_request *new_join(struct slice member_id)
{
    struct slice topic = slice_of("t");
    struct slice metadata =
        versioned_encode(consumer_subscription_schema(), 0,
                         &(struct consumer_subscription){{&topic, 1}}, &stage.arena);

    return KEEP(struct join_group_request, .session_timeout_ms = SESSION_MS,
                .rebalance_timeout_ms = REBALANCE_MS, .member_id = member_id,
                .protocol_type = slice_of(CONSUMER_PROTOCOL_TYPE),
                .protocols = {KEEP(struct join_group_protocol, slice_of("range"), metadata), 1});
}

struct call *join_as(int version, const struct join_group_request *request)
{
    return submit(API_JOIN_GROUP, version, request, MESSAGE_NEW(&stage.arena, join_group_response));
}

struct call *join(struct slice member_id)
{
    return join_as(3, new_join(member_id));
}

struct join_group_response *joined(const struct call *call)
{
    cr_assert_eq(at_once(call), ERR_NONE);
    return call->inner.response;
}

struct call *sync_as(const struct join_group_response *who, int32_t partitions)
{
    struct topic_partitions share = {
        slice_of("t"), {arena_array(&stage.arena, partitions, sizeof(int32_t)), partitions}};

    for (int32_t i = 0; i < partitions; i++)
        share.partitions.items[i] = i;
    struct slice assignment = versioned_encode(
        consumer_assignment_schema(), 0, &(struct consumer_assignment){{&share, 1}}, &stage.arena);
    return submit(
        API_SYNC_GROUP, 3,
        KEEP(struct sync_group_request, .generation = who->generation, .member_id = who->member_id,
             .assignments = {KEEP(struct sync_group_assignment, who->member_id, assignment), 1}),
        MESSAGE_NEW(&stage.arena, sync_group_response));
}

enum error_code heartbeat(const struct join_group_response *who)
{
    struct heartbeat_request request = {.generation = who->generation, .member_id = who->member_id};

    return at_once(submit(API_HEARTBEAT, 3, &request, NULL));
}

enum error_code leave(const struct join_group_response *who)
{
    return at_once(submit(API_LEAVE_GROUP, 2,
                          &(struct leave_group_request){.member_id = who->member_id}, NULL));
}

struct call *commit_in(int64_t producer_id, const struct join_group_response *who,
                       const char *topic, int64_t offset)
{
    struct offset_commit_partition partition = {.offset = offset, .commit_timestamp = -1};
    struct offset_commit_topic given = {slice_of(topic), {&partition, 1}};
    struct offset_commit_request request = {.generation = who ? who->generation : -1,
                                            .member_id = who ? who->member_id : SLICE_EMPTY,
                                            .retention_time_ms = -1,
                                            .topics = {&given, 1}};
    struct topic_outcome outcome = {.partitions = {&(struct partition_outcome){0}, 1}};
    struct call *call =
        new_call(producer_id < 0 ? API_OFFSET_COMMIT : API_TXN_OFFSET_COMMIT, 3, &request,
                 &(struct offset_commit_response){.topics = {&outcome, 1}});

    call->inner.producer.id = producer_id;
    return make(call);
}

struct call *commit(const struct join_group_response *who, const char *topic, int64_t offset)
{
    return commit_in(-1, who, topic, offset);
}

void mark(int64_t producer_id, bool commits)
{
    VEC_PUSH(stage.log, (struct logged){.producer_id = producer_id, .commit = commits});
    coordinator_marked(stage.coordinator, &(struct marker){producer_id, .commit = commits},
                       stage.now);
    settle();
}

int64_t committed_stably(const char *topic)
{
    struct topic_partitions asked = {slice_of(topic), {&(int32_t){0}, 1}};
    struct offset_fetch_group_result result = {0};
    struct call *call =
        new_call(API_OFFSET_FETCH, 7, &(struct offset_fetch_group){.topics = {&asked, 1}}, &result);

    call->inner.require_stable = true;
    at_once(make(call));
    const struct offset_fetch_partition_result *found = result.topics.items->partitions.items;
    return found->error_code == ERR_UNSTABLE_OFFSET_COMMIT ? UNSTABLE : found->offset;
}

int64_t committed(const char *topic)
{
    struct topic_partitions asked = {slice_of(topic), {&(int32_t){0}, 1}};
    struct offset_fetch_group_result result = {0};

    at_once(
        submit(API_OFFSET_FETCH, 7, &(struct offset_fetch_group){.topics = {&asked, 1}}, &result));
    return result.topics.items->partitions.items->offset;
}

const char *group_state(void)
{
    struct described_group group = {0};

    at_once(submit(API_DESCRIBE_GROUPS, 5, NULL, &group));
    return (const char *)group.state.data;
}

void add_member(struct join_group_response *members, size_t present)
{
    struct call *calls[8] = {0};

    calls[present] = join(SLICE_EMPTY);
    for (size_t i = 0; i < present; i++)
        calls[i] = join(members[i].member_id);
    if (stage.now.expects_triggers)
        trigger(stage.request.generation, CAUSE_MEMBER);
    for (size_t i = 0; i <= present; i++) {
        members[i] = *joined(calls[i]);
        sync_as(&members[i], 3);
    }
    cr_assert_str_eq(group_state(), "Stable");
}

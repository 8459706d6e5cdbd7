/* Takes in events, and chooses what to do next. */
#include "common/zk/disk_znodes.h"
#include "common/zk/paths.h"
#include "controller/state.h"

enum {
    CALL_TIMEOUT_MS = 30000, /* So that calls do not pile up while ZooKeeper is away. */
    FENCE_OP = 0,
};

struct machine *machine_new(const struct machine_spec *spec)
{
    struct machine *machine = xmalloc(sizeof *machine);

    *machine = (struct machine){.spec = *spec, .unpark_at_ms = NEVER};
    machine_znode_changed(machine, NULL);
    return machine;
}

static void step_clear(struct step *step)
{
    VEC_FREE(step->reads);
    VEC_FREE(step->ops);
    VEC_FREE(step->op_topics);
    VEC_FREE(step->topics);
    VEC_FREE(step->partitions);
    VEC_FREE(step->changes);
    arena_free(&step->arena);
    *step = (struct step){0};
}

void machine_free(struct machine *machine)
{
    INVARIANT(machine->calls == NULL && machine->answered == NULL);
    step_clear(&machine->step);
    sweeps_free(machine);
    tombstones_free(machine);
    admin_free(machine);
    disk_notices_free(machine);
    complaint_list_free(&machine->complaints.standing);
    complaint_list_free(&machine->complaints.past);
    overrides_free(&machine->defaults.overrides);
    topics_free(machine);
    brokers_free(machine);
    VEC_FREE(machine->unread);
    VEC_FREE(machine->dirty);
    arena_free(&machine->request_arena);
    free(machine);
}

void step_read(struct machine *machine, const char *path, bool children, bool watch)
{
    VEC_PUSH(machine->step.reads, (struct zk_read){path, .children = children, .watch = watch});
}

void step_write(struct machine *machine, struct topic *topic, struct zk_op op)
{
    VEC_PUSH(machine->step.ops, op);
    VEC_PUSH(machine->step.op_topics, topic);
    machine->step.bytes += zk_op_bytes(&op);
}

bool step_full(const struct machine *machine)
{
    const struct step *step = &machine->step;
    return step->bytes >= STEP_MAX_BYTES || step->ops.count + step->reads.count >= STEP_MAX_OPS;
}

/* To take a listing that was refused for an empty one would put every partition offline. */
bool listing_usable(struct machine *machine, const char *path, const struct znode *node)
{
    if (node->status == ZK_OK || node->status == ZK_NO_NODE)
        return true;
    SAY_WARN(machine, "the controller cannot list %s: %s", path, zk_status_text(node->status));
    machine->paused_until_ms = machine->now_ms + REFUSAL_PAUSE_MS;
    return false;
}

bool machine_settled(const struct machine *machine)
{
    bool deciding = machine->step.partitions.count > 0 && machine->step.call == NULL;
    return machine->loaded && !deciding && machine->dirty.count == 0 && machine->unread.count == 0;
}

struct call *call_first(struct machine *machine, enum api_key api)
{
    struct call *call = machine->calls;

    while (call != NULL && call->outer->api != api)
        call = call->next;
    return call;
}

void call_answer(struct machine *machine, struct call *call)
{
    INVARIANT(machine->calls != NULL);
    DL_DELETE(machine->calls, call);
    DL_APPEND(machine->answered, call);
}

void call_refuse(struct machine *machine, struct call *call, enum error_code code)
{
    if (call->admitted)
        drafts_abandon(machine, call, code);
    else
        machine_refuse(call->outer, code);
    call_answer(machine, call);
}

void machine_submit(struct machine *machine, struct controller_call *call, int64_t now_ms)
{
    struct call *entry = arena_alloc(call->arena, sizeof *entry);

    call->response = NULL;
    entry->outer = call;
    drafts_open(entry);
    errands_open(entry);
    int32_t timeout_ms = entry->terms.timeout_ms;
    entry->deadline_ms = now_ms + (timeout_ms > 0 ? timeout_ms : CALL_TIMEOUT_MS);
    DL_APPEND(machine->calls, entry);
}

void machine_resign(struct machine *machine)
{
    machine->resigned = true;
}

static bool concerns(const char *changed, const char *path)
{
    return changed == NULL || strcmp(changed, path) == 0;
}

void machine_znode_changed(struct machine *machine, const char *path)
{
    if (concerns(path, PATH_BROKERS) || path_child_name(path, PATH_BROKERS))
        machine->brokers_stale = true;
    machine->topics_stale |= concerns(path, PATH_TOPICS);
    machine->graves.stale |= concerns(path, PATH_TOMBSTONES);
    machine->markers.stale |= concerns(path, PATH_DELETE_TOPICS);
    machine->disk_notices.stale |= concerns(path, PATH_LOG_DIR_EVENTS);
    machine->ceiling.stale |= concerns(path, PATH_EPOCH_CEILING);
    machine->defaults_stale |= concerns(path, PATH_CLUSTER_CONFIG);
    admin_znode_changed(machine, path);
    if (path == NULL) {
        for (struct topic *topic = machine->topics; topic != NULL; topic = topic->by_name.next)
            topic_mark_stale(machine, topic);
        return;
    }
    const char *name = path_child_name(path, PATH_TOPICS);
    if (name == NULL)
        name = path_child_name(path, PATH_TOPIC_CONFIGS);
    if (name == NULL)
        name = path_child_name(path, PATH_TOPIC_COPIES);
    struct topic *topic = name != NULL ? topic_find(machine, slice_of(name)) : NULL;
    if (topic != NULL)
        topic_mark_stale(machine, topic);
}

void machine_read_done(struct machine *machine, const struct znode *nodes, int64_t now_ms)
{
    machine->now_ms = now_ms;
    machine->step.read_done(machine, nodes);
    step_clear(&machine->step);
}

void machine_write_done(struct machine *machine, struct zk_outcome outcome, int64_t now_ms)
{
    bool names_op =
        outcome.status != ZK_OK && outcome.status != ZK_LOST && outcome.status != ZK_TOO_LARGE;

    machine->now_ms = now_ms;
    if (machine->step.ops.count > 0 && names_op && outcome.failed_op == FENCE_OP) {
        SAY_WARN(machine, "controller epoch %d is over: " PATH_CONTROLLER_EPOCH " has changed",
                 machine->spec.epoch);
        machine_resign(machine);
    } else {
        if (machine->step.ops.count > 0 && outcome.status == ZK_OK)
            channels_vouch(machine);
        machine->step.write_done(machine, outcome);
    }
    step_clear(&machine->step);
}

void machine_response(struct machine *machine, int32_t broker_id, const void *response,
                      const char *problem, int64_t now_ms)
{
    struct broker *broker = broker_live(machine, broker_id);

    machine->now_ms = now_ms;
    if (broker != NULL && broker->channel.busy)
        channel_response(machine, broker, response, problem);
}

static void on_paths_made(struct machine *machine, struct zk_outcome outcome)
{
    (void)outcome; /* If they are still missing, the write that needs them will say so. */
    machine->paths_missing = false;
}

static bool plan_topic_news(struct machine *machine)
{
    return plan_topic_reads(machine) || plan_topic_listing(machine);
}

static void on_fence_checked(struct machine *machine, struct zk_outcome outcome)
{
    if (outcome.status != ZK_OK && outcome.status != ZK_LOST)
        machine->paused_until_ms = machine->now_ms + REFUSAL_PAUSE_MS;
}

/* A write of the fence alone. */
static bool plan_fence_check(struct machine *machine)
{
    if (channels_vouched(machine))
        return false;
    machine->step.write_done = on_fence_checked;
    return true;
}

static void finish_loading(struct machine *machine)
{
    tombstones_revoke(machine);
    SAY_INFO(machine, "the controller has loaded %u topics", HASH_CNT(by_name, machine->topics));
    machine->loaded = true;
}

/* Elections go before the leaders' requests, which are judged against their outcome. */
static bool plan_writes(struct machine *machine)
{
    step_write(machine, NULL,
               (struct zk_op){.kind = ZK_CHECK,
                              .path = PATH_CONTROLLER_EPOCH,
                              .version = machine->spec.epoch_version});
    if (plan_topic_writes(machine) || plan_ceiling_write(machine))
        return true;
    if (!machine->loaded && machine->graves.doomed > 0 && plan_tombstone_writes(machine))
        return true;
    if (!machine->loaded)
        finish_loading(machine);
    leaders_check_balance(machine);
    do {
        if (plan_elections(machine))
            return true;
    } while (errands_begin_one(machine));
    if (plan_alter_partition(machine) || plan_producer_ids(machine) || plan_admin_writes(machine) ||
        plan_tombstone_writes(machine) || plan_sweep_writes(machine) || plan_fence_check(machine))
        return true;
    step_clear(&machine->step);
    drafts_admit(machine);
    return false;
}

/* Requests under /admin are judged against every topic that there is. */
static bool plan_chores(struct machine *machine)
{
    return (topics_current(machine) && (plan_marker_reads(machine) || plan_admin_reads(machine))) ||
           plan_sweep_reads(machine) || plan_audit(machine);
}

/* Kafka's controller may have erased some of a marked topic, which must not come back to life. */
static bool plan_first_marker_reads(struct machine *machine)
{
    return !machine->loaded && topics_current(machine) && plan_marker_reads(machine);
}

static bool plan_step(struct machine *machine)
{
    if (machine->paths_missing) {
        machine->step.write_done = on_paths_made;
        return true;
    }
    if (plan_kafka_epoch_read(machine) || plan_broker_reads(machine) ||
        plan_tombstone_reads(machine) || plan_defaults_read(machine) ||
        plan_ceiling_read(machine) || plan_state_reads(machine) ||
        plan_disk_notice_reads(machine) || plan_first_marker_reads(machine))
        return true;
    bool writes_first = machine->writes_first && machine->loaded;
    machine->writes_first = false;
    return (!writes_first && plan_topic_news(machine)) || plan_writes(machine) ||
           plan_topic_news(machine) || plan_chores(machine);
}

static bool next_step(struct machine *machine, struct effect *effect)
{
    const struct step *step = &machine->step;

    if (step->read_done != NULL || step->write_done != NULL ||
        machine->now_ms < machine->paused_until_ms)
        return false;
    if (machine->now_ms >= machine->unpark_at_ms)
        topics_unpark(machine);
    if (!plan_step(machine))
        return false;
    if (step->read_done != NULL)
        *effect = (struct effect){
            .kind = EFFECT_READ, .reads = step->reads.items, .count = step->reads.count};
    else
        *effect = (struct effect){.kind = step->ops.count > 0 ? EFFECT_WRITE : EFFECT_MAKE_PATHS,
                                  .ops = step->ops.items,
                                  .count = step->ops.count};
    return true;
}

static void review_calls(struct machine *machine)
{
    struct call *call, *next;

    if (!machine->resigned) {
        drafts_review(machine);
        errands_review(machine);
    }
    DL_FOREACH_SAFE(machine->calls, call, next) {
        if (machine->resigned)
            call_refuse(machine, call, ERR_NOT_CONTROLLER);
        else if (machine->now_ms >= call->deadline_ms && call != machine->step.call)
            call_refuse(machine, call, ERR_REQUEST_TIMED_OUT);
    }
}

static bool next_answer(struct machine *machine, struct effect *effect)
{
    if (machine->answered == NULL)
        review_calls(machine);
    struct call *call = machine->answered;
    if (call == NULL)
        return false;
    DL_DELETE(machine->answered, call);
    *effect = (struct effect){.kind = EFFECT_ANSWER, .call = call->outer};
    return true;
}

bool machine_next_effect(struct machine *machine, int64_t now_ms, struct effect *effect)
{
    machine->now_ms = now_ms;
    arena_free(&machine->request_arena);
    if (machine->resigned) {
        if (!next_answer(machine, effect))
            *effect = (struct effect){.kind = EFFECT_RESIGN};
        return true;
    }
    /* Brokers come before a step, which may unsettle the machine, and also after the planning of
     * one, which may find that nothing needs to change. */
    return channels_next_effect(machine, effect) || next_answer(machine, effect) ||
           next_step(machine, effect) || channels_next_effect(machine, effect) ||
           next_answer(machine, effect);
}

int64_t machine_wake_at_ms(const struct machine *machine)
{
    int64_t times[] = {
        channels_wake_at_ms(machine),
        machine->paused_until_ms,
        machine->unpark_at_ms,
        machine->balance_at_ms,
        machine->audit.at_ms, /* Also serves to end each backoff, a little late. */
        machine->topics_stale ? machine->list_topics_at_ms : NEVER,
    };
    int64_t wake_at_ms = NEVER;

    /* What is due but not done waits for an event. */
    for (size_t i = 0; i < ARRAY_LEN(times); i++)
        if (times[i] > machine->now_ms)
            wake_at_ms = MIN(wake_at_ms, times[i]);
    for (const struct call *call = machine->calls; call != NULL; call = call->next)
        if (call->deadline_ms > machine->now_ms)
            wake_at_ms = MIN(wake_at_ms, call->deadline_ms);
    return wake_at_ms;
}

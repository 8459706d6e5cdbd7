/* Deletes topics, for DeleteTopics and for /admin/delete_topics.
 *
 * A topic is doomed when it is asked for, and buried once it has a tombstone: the machine forgets
 * its partitions and sweeps its znodes. Its name is free again after the sweep, which the tombstone
 * may hold up. */
#include "common/base/topic_name.h"
#include "common/zk/paths.h"
#include "controller/errands.h"

#define KEEP_IF(vec, at, condition)           \
    do {                                      \
        size_t kept_ = 0;                     \
        EACH(at, vec)                         \
            if (condition)                    \
                (vec).items[kept_++] = *(at); \
        (vec).count = kept_;                  \
    } while (0)

static const char *path_marker(struct machine *machine, const char *name)
{
    return path_child(&machine->step.arena, PATH_DELETE_TOPICS, name);
}

static void forget_partitions(struct machine *machine, struct topic *topic)
{
    KEEP_IF(machine->dirty, at, (*at)->topic != topic);
    KEEP_IF(machine->unread, at, (*at)->topic != topic);
    EACH(at, topic->partitions) {
        struct partition *partition = *at;
        if (partition->changed_seq != 0)
            DL_DELETE(machine->journal, partition);
        brokers_count_replicas(machine, partition->replicas, false);
        partition_forget_log_ends(partition);
    }
    topic->partitions.count = 0;
    machine->complaints.changes++;
}

void topic_sweep(struct machine *machine, struct topic *topic)
{
    struct arena *arena = &machine->step.arena;
    const char *roots[] = {
        path_topic(arena, topic->name),
        path_topic_copy(arena, topic->name),
        path_topic_config(arena, topic->name),
        path_marker(machine, (const char *)topic->name.data),
    };

    for (size_t i = 0; i < ARRAY_LEN(roots); i++)
        edit_forgive(machine, roots[i]);
    topic->held_by = NULL;
    sweep_start(machine, roots, ARRAY_LEN(roots), topic);
}

void topic_bury(struct machine *machine, struct topic *topic, const struct tombstone *tombstone)
{
    struct error err;

    SAY_INFO(machine, "deleting topic %.*s", SLICE_ARGS(topic->name));
    error_set(&err, ERR_UNKNOWN_TOPIC_OR_PARTITION, "The topic has been deleted.");
    if (topic->draft != NULL)
        draft_end(machine, topic, &err);
    forget_partitions(machine, topic);
    KEEP_IF(machine->unwritten_topics, at, *at != topic);
    free(topic->wanted);
    topic->wanted = NULL;
    if (!uuid_is_zero(topic->id))
        HASH_DELETE(by_id, machine->topics_by_id, topic);
    topic->id = (struct uuid){0};
    machine->graves.doomed -= topic->doomed;
    topic->doomed = topic->parked = false;
    topic->deleting = true;
    machine->admin[ADMIN_REASSIGN].stale |= machine->admin[ADMIN_REASSIGN].present;
    if (tombstone == NULL || !tombstone_holds(machine, tombstone)) {
        topic_sweep(machine, topic);
        return;
    }
    SAY_INFO(machine, "a Java broker is involved, so the name %.*s is taken until [%s] erase it",
             SLICE_ARGS(topic->name), ids_format(tombstone->znode.brokers, &machine->step.arena));
    topic->held_by = tombstone;
}

void topic_swept(struct machine *machine, struct topic *topic)
{
    topic->deleting = topic->stored = topic->marked = false;
    topic->failures = 0;
    overrides_free(&topic->settings.overrides);
    topic->settings = (struct stored_settings){0};
    topic_mark_stale(machine, topic);
    machine->markers.stale = true;
}

static bool doom(struct machine *machine, struct topic *topic, struct error *err)
{
    if (!machine->spec.config->delete_topic_enable)
        return fail(err, ERR_TOPIC_DELETION_DISABLED,
                    "Topic deletion is disabled: the controller has delete.topic.enable=false.");
    if (topic == NULL || !topic_exists(topic))
        return fail(err, ERR_UNKNOWN_TOPIC_OR_PARTITION,
                    "This server does not host this topic-partition.");
    if (topic_name_is_internal(topic->name))
        return fail(err, ERR_INVALID_TOPIC_EXCEPTION,
                    "Internal topic '%.*s' cannot be deleted: the brokers keep their state in it.",
                    SLICE_ARGS(topic->name));
    if (topic->doomed || topic->deleting)
        return true;

    struct tombstone *tombstone = tombstone_find(machine, topic->id);
    if (topic->partitions.count == 0) {
        topic_bury(machine, topic, NULL); /* Its znode is unusable, so it has no id to erase by. */
    } else if (tombstone != NULL && !tombstone->served) {
        /* Kafka's controller has had it in hand, and may have added replicas. */
        tombstone_renew(tombstone, topic);
        topic_bury(machine, topic, tombstone);
    } else {
        topic->doomed = true;
        machine->graves.doomed++;
    }
    return true;
}

/* Kafka's controller removes the topic's znode first, then its settings, and the marker last. */
static bool finish_for_kafka(struct machine *machine, struct slice name)
{
    if (machine->loaded || !machine->kafka.was_last || topic_exists(topic_find(machine, name)) ||
        !topic_name_check(name, &(struct error){0}))
        return false;
    topic_bury(machine, topic_get(machine, name), NULL);
    return true;
}

static void on_markers(struct machine *machine, const struct znode *node)
{
    machine->markers.stale |=
        !backoff_read(machine, &machine->markers.backoff, PATH_DELETE_TOPICS, node);
    machine->paths_missing |= node->status == ZK_NO_NODE;
    /* A tool may have written the topic just before its marker. */
    if (!topics_current(machine)) {
        machine->markers.stale = true;
        return;
    }
    EACH(name, node->children) {
        const char *path = path_marker(machine, *name);
        struct topic *topic = topic_find(machine, slice_of(*name));
        struct error err;
        if (sweep_running(machine, path) || finish_for_kafka(machine, slice_of(*name)))
            continue;
        if (doom(machine, topic, &err)) {
            topic->marked = true;
            continue;
        }
        edit_reject(machine, EDIT_UNDONE, path, "removing %s, and nothing else: %s", path,
                    err.message);
        sweep_start(machine, &path, 1, NULL);
    }
}

bool plan_marker_reads(struct machine *machine)
{
    if (!machine->markers.stale || backoff_waits(machine, &machine->markers.backoff))
        return false;
    machine->markers.stale = false;
    step_read(machine, PATH_DELETE_TOPICS, true, true);
    machine->step.read_done = on_markers;
    return true;
}

static struct topic *find_named(const struct machine *machine,
                                const struct delete_topics_result *result)
{
    return result->name.data != NULL ? topic_find(machine, result->name)
                                     : topic_find_id(machine, result->topic_id);
}

static bool delete_one(struct machine *machine, struct controller_call *call,
                       struct delete_topics_result *result, struct error *err)
{
    struct topic *topic = find_named(machine, result);
    bool by_id = !uuid_is_zero(result->topic_id);

    if (by_id == (result->name.data != NULL))
        return fail(err, ERR_INVALID_REQUEST, "Give either the topic's name or its id.");
    if (by_id && topic == NULL && machine->spec.config->delete_topic_enable)
        return fail(err, ERR_UNKNOWN_TOPIC_ID, "This server does not host this topic ID.");
    if (topic != NULL) {
        result->name = arena_copy(call->arena, topic->name);
        result->topic_id = topic->id;
    }
    return doom(machine, topic, err);
}

static int32_t timeout_ms(const struct controller_call *call)
{
    return ((const struct delete_topics_request *)call->request)->timeout_ms;
}

static bool begin(struct machine *machine, struct call *call)
{
    struct controller_call *outer = call->outer;

    if (!topics_current(machine))
        return false;
    machine_refuse(outer, ERR_NONE);
    struct delete_topics_response *response = outer->response;
    EACH(result, response->results) {
        struct error err;
        if (delete_one(machine, outer, result, &err))
            continue;
        bool too_old = err.code == ERR_TOPIC_DELETION_DISABLED && outer->version < 3;
        result->error_code = (int16_t)(too_old ? ERR_INVALID_REQUEST : err.code);
        result->error_message = arena_copy(outer->arena, slice_of(err.message));
    }
    return true;
}

/* As in Kafka, the answer does not wait for a broker that is down. */
static bool will_go_soon(const struct machine *machine, const struct topic *topic)
{
    if (topic->held_by != NULL)
        EACH(id, topic->held_by->znode.brokers)
            if (broker_live(machine, *id) == NULL)
                return false;
    return topic->deleting;
}

static bool finish(struct machine *machine, struct call *call)
{
    const struct delete_topics_response *response = call->outer->response;
    bool patient = timeout_ms(call->outer) > 0;

    EACH(result, response->results) {
        const struct topic *topic = find_named(machine, result);
        if (result->error_code == ERR_NONE && topic != NULL &&
            (topic->doomed || (patient && will_go_soon(machine, topic))))
            return false;
    }
    /* Kafka's way to say that deletion has begun, to one who would not wait for more. */
    if (!patient)
        machine_refuse(call->outer, ERR_REQUEST_TIMED_OUT);
    return !patient || errand_applied(machine, call);
}

const struct errand deletion_errand = {
    .api = API_DELETE_TOPICS, .timeout_ms = timeout_ms, .begin = begin, .finish = finish};

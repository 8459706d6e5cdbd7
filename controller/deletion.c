/* Deletes topics, for DeleteTopics and for /admin/delete_topics.
 *
 * A topic is doomed when it is asked for, and buried once it has a tombstone: the machine forgets
 * its partitions and sweeps its znodes. Its name is free again after the sweep. */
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

void topic_bury(struct machine *machine, struct topic *topic)
{
    struct arena *arena = &machine->step.arena;
    const char *roots[] = {
        path_topic(arena, topic->name),
        path_topic_copy(arena, topic->name),
        path_topic_config(arena, topic->name),
        path_marker(machine, (const char *)topic->name.data),
    };
    struct error err;

    for (size_t i = 0; i < ARRAY_LEN(roots); i++)
        edit_forgive(machine, roots[i]);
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
    sweep_start(machine, roots, ARRAY_LEN(roots), topic);
}

void topic_swept(struct machine *machine, struct topic *topic)
{
    topic->deleting = topic->stored = false;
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
    if (topic->partitions.count == 0) {
        topic_bury(machine, topic); /* Its znode is unusable, so it has no id to erase by. */
    } else {
        topic->doomed = true;
        machine->graves.doomed++;
    }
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
        struct error err;
        if (sweep_running(machine, path) ||
            doom(machine, topic_find(machine, slice_of(*name)), &err))
            continue;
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

static bool finish(struct machine *machine, struct call *call)
{
    const struct delete_topics_response *response = call->outer->response;
    bool patient = timeout_ms(call->outer) > 0;

    EACH(result, response->results) {
        const struct topic *topic = find_named(machine, result);
        if (result->error_code == ERR_NONE && topic != NULL &&
            (topic->doomed || (topic->deleting && patient)))
            return false;
    }
    /* Kafka's way to say that deletion has begun, to one who would not wait for more. */
    if (!patient)
        machine_refuse(call->outer, ERR_REQUEST_TIMED_OUT);
    return !patient || errand_applied(machine, call);
}

const struct errand deletion_errand = {
    .api = API_DELETE_TOPICS, .timeout_ms = timeout_ms, .begin = begin, .finish = finish};

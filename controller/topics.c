/* Follows /brokers/topics and /config/topics, and writes topics' own znodes. */
#include "common/base/topic_name.h"
#include "common/zk/paths.h"
#include "controller/state.h"

enum {
    FAILURES_MAX = 3,
    RACES_MAX = 30, /* A browser that deletes a tree takes many writes to do it. */
    /* A listing costs by the number of topics, so with many they are spaced out. */
    TOPICS_LISTED_PER_MS = 20,
};

enum topic_read {
    READ_TOPIC,
    READ_COPY,
    READ_CONFIG,
    READ_PARTITIONS,
    READS_PER_TOPIC,
};

struct topic *topic_find(const struct machine *machine, struct slice name)
{
    struct topic *topic = NULL;

    if (name.len > 0 && name.len <= TOPIC_NAME_MAX)
        HASH_FIND(by_name, machine->topics, name.data, (unsigned)name.len, topic);
    return topic;
}

struct topic *topic_find_id(const struct machine *machine, struct uuid id)
{
    struct topic *topic;

    HASH_FIND(by_id, machine->topics_by_id, &id, sizeof id, topic);
    return topic;
}

static void fold(struct slice name, char *out)
{
    for (size_t i = 0; i < name.len; i++)
        out[i] = (char)(name.data[i] == '.' ? '_' : name.data[i]);
}

struct topic *topic_find_colliding(const struct machine *machine, struct slice name)
{
    char folded[TOPIC_NAME_MAX] = {0};
    struct topic *topic;

    INVARIANT(name.len <= sizeof folded);
    fold(name, folded);
    HASH_FIND(by_folded, machine->topics_by_folded, folded, (unsigned)name.len, topic);
    return topic;
}

struct topic *topic_get(struct machine *machine, struct slice name)
{
    struct topic *topic = topic_find(machine, name);

    if (topic != NULL)
        return topic;
    topic = xcalloc(1, sizeof *topic);
    char *folded = arena_alloc(&topic->arena, name.len);
    fold(name, folded);
    topic->folded = folded;
    topic->name = arena_copy(&topic->arena, name);
    topic->config = machine->spec.config->topic_defaults;
    HASH_ADD_KEYPTR(by_name, machine->topics, topic->name.data, (unsigned)name.len, topic);
    HASH_ADD_KEYPTR(by_folded, machine->topics_by_folded, folded, (unsigned)name.len, topic);
    topic_mark_stale(machine, topic);
    return topic;
}

static void topic_free(struct machine *machine, struct topic *topic)
{
    if (machine->audit.topic == topic)
        machine->audit =
            (struct audit){.topic = topic->by_name.next, .at_ms = machine->audit.at_ms};
    HASH_DELETE(by_name, machine->topics, topic);
    HASH_DELETE(by_folded, machine->topics_by_folded, topic);
    if (topic->draft != NULL)
        draft_end(machine, topic, NULL);
    EACH(partition, topic->partitions)
        free((*partition)->log_ends);
    VEC_FREE(topic->partitions);
    overrides_free(&topic->settings.overrides);
    free(topic->wanted);
    arena_free(&topic->arena);
    free(topic);
}

void topics_free(struct machine *machine)
{
    HASH_CLEAR(by_id, machine->topics_by_id);
    while (machine->topics != NULL)
        topic_free(machine, machine->topics);
    VEC_FREE(machine->stale_topics);
    VEC_FREE(machine->unwritten_topics);
}

bool topic_exists(const struct topic *topic)
{
    return topic != NULL && (topic->stored || topic->deleting || topic->draft != NULL ||
                             topic->partitions.count > 0);
}

struct partition *topic_partition(const struct topic *topic, int32_t index)
{
    if (topic == NULL || index < 0 || (size_t)index >= topic->partitions.count)
        return NULL;
    return topic->partitions.items[index];
}

void topic_mark_stale(struct machine *machine, struct topic *topic)
{
    if (!topic->stale)
        VEC_PUSH(machine->stale_topics, topic);
    topic->stale = true;
}

void topic_compare_again(struct machine *machine, struct topic *topic)
{
    topic->seen_zxid = 0;
    topic_mark_stale(machine, topic);
}

bool topics_current(const struct machine *machine)
{
    return !machine->topics_stale && machine->stale_topics.count == 0 &&
           machine->unwritten_topics.count == 0 && machine->step.topics.count == 0;
}

void topic_park(struct machine *machine, struct topic *topic, const char *path,
                enum zk_status status)
{
    struct error err;

    if (topic->parked)
        return;
    error_set(&err, ERR_UNKNOWN_SERVER_ERROR, "the controller cannot use %s: %s", path,
              zk_status_text(status));
    SAY_WARN(machine, "%s; setting the topic aside for %d ms", err.message, REFUSAL_PAUSE_MS);
    if (topic->draft != NULL)
        draft_end(machine, topic, &err);
    topic->parked = true;
    machine->unpark_at_ms = MIN(machine->unpark_at_ms, machine->now_ms + REFUSAL_PAUSE_MS);
}

void topics_blame(struct machine *machine, struct zk_outcome outcome)
{
    const struct step *step = &machine->step;

    if (outcome.status == ZK_OK) {
        for (size_t i = 1; i < step->op_topics.count; i++)
            step->op_topics.items[i]->failures = 0;
    } else if (outcome.status != ZK_LOST) {
        /* Only a topic that has a write to itself can be too large. */
        size_t op = outcome.status == ZK_TOO_LARGE ? step->ops.count - 1 : outcome.failed_op;
        struct topic *topic = step->op_topics.items[op];
        bool raced = outcome.status == ZK_NO_NODE || outcome.status == ZK_NODE_EXISTS ||
                     outcome.status == ZK_BAD_VERSION;
        if (++topic->failures >= (raced ? RACES_MAX : FAILURES_MAX))
            topic_park(machine, topic, step->ops.items[op].path, outcome.status);
    }
}

void topics_unpark(struct machine *machine)
{
    machine->unpark_at_ms = NEVER;
    for (struct topic *topic = machine->topics; topic != NULL; topic = topic->by_name.next) {
        if (!topic->parked)
            continue;
        topic->parked = false;
        topic_mark_stale(machine, topic);
        EACH(partition, topic->partitions) {
            partition_mark_unread(machine, *partition);
            if ((*partition)->known)
                partition_publish(machine, *partition, true);
        }
    }
}

static void on_listing(struct machine *machine, const struct znode *node)
{
    size_t illegal_names = 0;
    struct error err;

    if (!listing_usable(machine, PATH_TOPICS, node) ||
        (!machine->loaded && !listing_usable(machine, PATH_TOPIC_COPIES, &node[1]))) {
        machine->topics_stale = true;
        return;
    }
    if (!machine->loaded)
        EACH(name, node[1].children)
            if (topic_name_check(slice_of(*name), &err))
                topic_get(machine, slice_of(*name));
    EACH(name, node->children) {
        if (topic_name_check(slice_of(*name), &err))
            topic_get(machine, slice_of(*name));
        else
            illegal_names++;
    }
    if (illegal_names != machine->illegal_names)
        EACH(name, node->children)
            if (!topic_name_check(slice_of(*name), &err))
                edit_reject(machine, EDIT_STANDS, PATH_TOPICS, "ignoring " PATH_TOPICS "/%s: %s",
                            *name, err.message);
    if (illegal_names == 0)
        edit_forgive(machine, PATH_TOPICS);
    machine->illegal_names = illegal_names;
    machine->list_topics_at_ms =
        machine->now_ms + (int64_t)(node->children.count / TOPICS_LISTED_PER_MS);
}

bool plan_topic_listing(struct machine *machine)
{
    if (!machine->topics_stale || machine->now_ms < machine->list_topics_at_ms)
        return false;
    machine->topics_stale = false;
    step_read(machine, PATH_TOPICS, true, true);
    if (!machine->loaded)
        step_read(machine, PATH_TOPIC_COPIES, true, false);
    machine->step.read_done = on_listing;
    return true;
}

static void read_partition_names(struct machine *machine, struct topic *topic,
                                 const struct znode *node)
{
    topic->has_partitions_znode = node->status == ZK_OK;
    EACH(at, topic->partitions)
        (*at)->has_parent = false;
    EACH(name, node->children) {
        int32_t index;
        if (path_number(*name, &index) && (size_t)index < topic->partitions.count)
            topic->partitions.items[index]->has_parent = true;
    }
    EACH(at, topic->partitions) {
        struct partition *partition = *at;
        if (!partition->known && !partition->has_parent && partition->copied.count == 0) {
            partition->known = true;
            partition_mark_dirty(machine, partition);
            partition_publish(machine, partition, false);
        } else if (!partition->known || (partition->stored && !partition->has_parent)) {
            partition_mark_unread(machine, partition);
        }
    }
}

static void read_topic(struct machine *machine, struct topic *topic, const struct zk_read *reads,
                       const struct znode *nodes)
{
    const struct znode *node = &nodes[READ_TOPIC];

    for (size_t i = 0; i < READS_PER_TOPIC; i++) {
        if (nodes[i].status != ZK_OK && nodes[i].status != ZK_NO_NODE) {
            topic_park(machine, topic, reads[i].path, nodes[i].status);
            return;
        }
    }
    topic->stored = node->status == ZK_OK;
    if (!topic->stored || node->modified_zxid != topic->seen_zxid)
        edit_forgive(machine, reads[READ_TOPIC].path);
    topic->version = node->version;
    topic->copy_stored = nodes[READ_COPY].status == ZK_OK;
    topic_take_settings(machine, topic, &nodes[READ_CONFIG]);
    topic_reconcile(machine, topic, node, &nodes[READ_COPY]);
    read_partition_names(machine, topic, &nodes[READ_PARTITIONS]);
    if (!topic_exists(topic) && !topic->stale) {
        edit_forgive(machine, reads[READ_CONFIG].path);
        topic_free(machine, topic);
    }
}

static void on_topics(struct machine *machine, const struct znode *nodes)
{
    const struct step *step = &machine->step;

    for (size_t i = 0; i < step->topics.count; i++)
        read_topic(machine, step->topics.items[i], &step->reads.items[i * READS_PER_TOPIC],
                   &nodes[i * READS_PER_TOPIC]);
    machine->writes_first = true;
}

bool plan_topic_reads(struct machine *machine)
{
    struct step *step = &machine->step;

    /* What is wanted was worked out from the last reading, so it is written before the next. */
    if (machine->unwritten_topics.count > 0)
        return false;
    while (machine->stale_topics.count > 0 && !step_full(machine)) {
        struct topic *topic = machine->stale_topics.items[--machine->stale_topics.count];
        topic->stale = false;
        if (topic->parked || topic->deleting)
            continue;
        VEC_PUSH(step->topics, topic);
        step_read(machine, path_topic(&step->arena, topic->name), false, true);
        step_read(machine, path_topic_copy(&step->arena, topic->name), false, true);
        step_read(machine, path_topic_config(&step->arena, topic->name), false, true);
        step_read(machine, path_partitions(&step->arena, topic->name), true, false);
        step->read_done = on_topics;
    }
    return step->read_done != NULL;
}

static void on_written(struct machine *machine, struct zk_outcome outcome)
{
    topics_blame(machine, outcome);
    machine->paths_missing |= outcome.status == ZK_NO_NODE;
    EACH(topic, machine->step.topics)
        topic_mark_stale(machine, *topic);
}

static void write_topic(struct machine *machine, struct topic *topic)
{
    struct step *step = &machine->step;
    struct zk_op op = {topic->stored ? ZK_SET : ZK_CREATE, path_topic(&step->arena, topic->name),
                       arena_copy(&step->arena, slice_of(topic->wanted)), topic->version};

    if (topic->wanted_in_copy)
        op = (struct zk_op){topic->copy_stored ? ZK_SET : ZK_CREATE,
                            path_topic_copy(&step->arena, topic->name), op.data, ZK_ANY_VERSION};
    else if (topic->draft != NULL && topic->draft->config_data.data != NULL)
        step_write(machine, topic,
                   (struct zk_op){topic->config_stored ? ZK_SET : ZK_CREATE,
                                  path_topic_config(&step->arena, topic->name),
                                  topic->draft->config_data, ZK_ANY_VERSION});
    else if (!topic->config_stored && !uuid_is_zero(topic->minted_id))
        step_write(
            machine, topic, /* Brokers expire nothing of a topic that lacks one. */
            (struct zk_op){.kind = ZK_CREATE,
                           .path = path_topic_config(&step->arena, topic->name),
                           .data = settings_znode_encode(&(struct overrides){0}, &step->arena)});
    step_write(machine, topic, op);
    VEC_PUSH(step->topics, topic);
    free(topic->wanted);
    topic->wanted = NULL;
}

bool plan_topic_writes(struct machine *machine)
{
    struct step *step = &machine->step;

    while (machine->unwritten_topics.count > 0 && !step_full(machine)) {
        struct topic *topic = machine->unwritten_topics.items[machine->unwritten_topics.count - 1];
        size_t bytes = strlen(topic->wanted) + (topic->draft ? topic->draft->config_data.len : 0);
        if (step->topics.count > 0 && step->bytes + bytes > STEP_MAX_BYTES)
            break;
        machine->unwritten_topics.count--;
        write_topic(machine, topic);
        step->write_done = on_written;
    }
    return step->write_done != NULL;
}

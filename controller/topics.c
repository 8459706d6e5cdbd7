/* Follows /brokers/topics and /config/topics, and writes topics' own znodes.
 *
 * A topic or a partition is taken on only when ZooKeeper is seen to hold it, with an id, whoever
 * wrote it. Once taken on it is never dropped or moved because of what a znode says. */
#include "common/base/topic_name.h"
#include "common/zk/paths.h"
#include "controller/state.h"

enum {
    FAILURES_MAX = 3,
    /* A listing costs by the number of topics, so with many they are spaced out. */
    TOPICS_LISTED_PER_MS = 20,
};

enum topic_read {
    READ_TOPIC,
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
    HASH_DELETE(by_name, machine->topics, topic);
    HASH_DELETE(by_folded, machine->topics_by_folded, topic);
    if (topic->draft != NULL)
        draft_end(machine, topic, NULL);
    EACH(partition, topic->partitions)
        free((*partition)->log_ends);
    VEC_FREE(topic->partitions);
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
    return topic != NULL && (topic->stored || topic->draft != NULL || topic->partitions.count > 0);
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
        if (++topic->failures >= FAILURES_MAX)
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

    if (!listing_usable(machine, PATH_TOPICS, node)) {
        machine->topics_stale = true;
        return;
    }
    EACH(name, node->children) {
        if (topic_name_check(slice_of(*name), &err))
            topic_get(machine, slice_of(*name));
        else
            illegal_names++;
    }
    if (illegal_names > machine->illegal_names)
        EACH(name, node->children)
            if (!topic_name_check(slice_of(*name), &err))
                SAY_WARN(machine, "ignoring " PATH_TOPICS "/%s: %s", *name, err.message);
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
    machine->step.read_done = on_listing;
    return true;
}

static void read_config(struct machine *machine, struct topic *topic, const struct znode *node)
{
    struct topic_config before = topic->config;
    struct error err;

    topic->config_stored = node->status == ZK_OK;
    if (node->modified_zxid == topic->config_zxid)
        return;
    topic->config_zxid = node->modified_zxid;
    if (!config_znode_apply(topic->name, node->data, machine->spec.config->topic_defaults,
                            &topic->config, &err))
        SAY_WARN(machine, "ignoring what is unusable in " PATH_TOPIC_CONFIGS "/%.*s: %s",
                 SLICE_ARGS(topic->name), err.message);
    if (before.min_insync_replicas != topic->config.min_insync_replicas ||
        before.unclean_leader_election != topic->config.unclean_leader_election)
        EACH(partition, topic->partitions)
            partition_mark_dirty(machine, *partition);
}

static void want(struct machine *machine, struct topic *topic, struct slice data)
{
    topic->wanted = slice_dup(data);
    topic->seen_zxid = 0;
    VEC_PUSH(machine->unwritten_topics, topic);
}

static void restore(struct machine *machine, struct topic *topic)
{
    struct arena *arena = &machine->step.arena;
    size_t count = topic->partitions.count;
    struct topic_znode znode = {topic->id,
                                {arena_array(arena, count, sizeof(struct int32_list)), count}};

    SAY_WARN(machine, PATH_TOPICS "/%.*s was deleted or emptied; writing it again",
             SLICE_ARGS(topic->name));
    for (size_t i = 0; i < count; i++)
        znode.partitions.items[i] = topic->partitions.items[i]->replicas;
    want(machine, topic, topic_znode_encode(&znode, arena));
}

static void add_partition(struct machine *machine, struct topic *topic, struct int32_list replicas)
{
    struct partition *partition = arena_alloc(&topic->arena, sizeof *partition);

    *partition = (struct partition){
        .topic = topic,
        .index = (int32_t)topic->partitions.count,
        .replicas = {arena_memdup(&topic->arena, replicas.items, replicas.count * sizeof(int32_t)),
                     replicas.count},
        .state = {.leader = NO_REPLICA, .leader_epoch = -1, .leader_broker_epoch = -1},
        .controller_epoch = machine->spec.epoch,
    };
    VEC_PUSH(topic->partitions, partition);
    brokers_count_replicas(machine, replicas, true);
}

static void adopt(struct machine *machine, struct topic *topic, const struct topic_znode *znode)
{
    bool altered = znode->partitions.count < topic->partitions.count;

    if (uuid_is_zero(topic->id)) {
        topic->id = znode->id;
        HASH_ADD(by_id, machine->topics_by_id, id, sizeof topic->id, topic);
    }
    if (machine->loaded && znode->partitions.count > topic->partitions.count)
        SAY_INFO(machine, "topic %.*s (id %s) has %zu partitions", SLICE_ARGS(topic->name),
                 uuid_format(topic->id).text, znode->partitions.count);
    for (size_t i = 0; i < znode->partitions.count; i++) {
        struct int32_list theirs = znode->partitions.items[i];
        if (i == topic->partitions.count)
            add_partition(machine, topic, theirs);
        altered |= !replica_list_equal(topic->partitions.items[i]->replicas, theirs);
    }
    if (altered)
        SAY_WARN(machine,
                 "ignoring the change to existing partitions in " PATH_TOPICS
                 "/%.*s; undo it, since the next controller cannot tell that it was one",
                 SLICE_ARGS(topic->name));
}

static bool check_id(const struct machine *machine, const struct topic *topic, struct uuid id,
                     struct error *err)
{
    const struct topic *holder = topic_find_id(machine, id);

    if (holder != NULL && holder != topic)
        return fail(err, ERR_INCONSISTENT_TOPIC_ID, "its \"topic_id\" is that of topic %.*s",
                    SLICE_ARGS(holder->name));
    if (holder == NULL && !uuid_is_zero(id) && !uuid_is_zero(topic->id))
        return fail(err, ERR_INCONSISTENT_TOPIC_ID, "its \"topic_id\" must stay %s",
                    uuid_format(topic->id).text);
    return true;
}

static void read_assignment(struct machine *machine, struct topic *topic, const struct znode *node)
{
    struct topic_znode znode;
    struct error err;
    bool usable = topic_znode_decode(node->data, &machine->step.arena, &znode, &err) &&
                  check_id(machine, topic, znode.id, &err);

    topic->seen_zxid = node->modified_zxid;
    if (topic->draft != NULL)
        draft_judge(machine, topic, usable ? &znode : NULL);
    if (topic->draft != NULL) {
        /* It has yet to grow. What the znode says of the other partitions does not count. */
        want(machine, topic, topic->draft->data);
    } else if (!usable) {
        SAY_WARN(machine, "ignoring " PATH_TOPICS "/%.*s: %s", SLICE_ARGS(topic->name),
                 err.message);
    } else if (znode.partitions.count == 0) {
        if (topic->partitions.count > 0)
            restore(machine, topic);
    } else if (uuid_is_zero(znode.id)) {
        znode.id =
            uuid_is_zero(topic->id) ? machine->spec.random_id(machine->spec.context) : topic->id;
        want(machine, topic, topic_znode_encode(&znode, &machine->step.arena));
    } else {
        adopt(machine, topic, &znode);
    }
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
        if (!partition->known && !partition->has_parent) {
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
    topic->version = node->version;
    read_config(machine, topic, &nodes[READ_CONFIG]);
    if (topic->stored && (node->modified_zxid != topic->seen_zxid || topic->draft != NULL))
        read_assignment(machine, topic, node);
    else if (topic->draft != NULL)
        want(machine, topic, topic->draft->data);
    else if (!topic->stored && topic->partitions.count > 0)
        restore(machine, topic);
    read_partition_names(machine, topic, &nodes[READ_PARTITIONS]);
    if (!topic_exists(topic) && !topic->stale)
        topic_free(machine, topic);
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
        if (topic->parked)
            continue;
        VEC_PUSH(step->topics, topic);
        step_read(machine, path_topic(&step->arena, topic->name), false, true);
        step_read(machine, path_topic_config(&step->arena, topic->name), false, true);
        step_read(machine, path_partitions(&step->arena, topic->name), true, false);
        step->read_done = on_topics;
    }
    return step->read_done != NULL;
}

static void on_written(struct machine *machine, struct zk_outcome outcome)
{
    topics_blame(machine, outcome);
    machine->paths_missing = outcome.status == ZK_NO_NODE;
    EACH(topic, machine->step.topics)
        topic_mark_stale(machine, *topic);
}

static void write_topic(struct machine *machine, struct topic *topic)
{
    struct step *step = &machine->step;

    if (topic->draft != NULL && topic->draft->config_data.data != NULL)
        step_write(machine, topic,
                   (struct zk_op){topic->config_stored ? ZK_SET : ZK_CREATE,
                                  path_topic_config(&step->arena, topic->name),
                                  topic->draft->config_data, ZK_ANY_VERSION});
    step_write(machine, topic,
               (struct zk_op){topic->stored ? ZK_SET : ZK_CREATE,
                              path_topic(&step->arena, topic->name),
                              arena_copy(&step->arena, slice_of(topic->wanted)), topic->version});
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

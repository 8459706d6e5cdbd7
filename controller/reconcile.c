/* Compares a topic's znode with what the machine knows, and says what must be written.
 *
 * A topic or a partition is taken on only when ZooKeeper is seen to hold it, with an id, whoever
 * wrote it. Once taken on it is never dropped or moved because of what that znode says: the znode
 * is put right instead. A copy under /rookery/topics lets the next controller do the same, unless
 * one of Kafka's has come between. */
#include "common/zk/paths.h"
#include "controller/state.h"

static void want(struct machine *machine, struct topic *topic, struct slice data, bool in_copy)
{
    topic->wanted = slice_dup(data);
    topic->wanted_in_copy = in_copy;
    if (!in_copy)
        topic->seen_zxid = 0;
    VEC_PUSH(machine->unwritten_topics, topic);
}

static struct topic_znode describe(const struct topic *topic, struct arena *arena)
{
    size_t count = topic->partitions.count;
    struct topic_znode znode = {topic->id,
                                {arena_array(arena, count, sizeof(struct int32_list)), count},
                                arena_array(arena, count, sizeof(struct replica_move))};

    for (size_t i = 0; i < count; i++) {
        struct assignment assignment = partition_assignment(topic->partitions.items[i]);
        znode.partitions.items[i] = assignment.replicas;
        znode.moves[i] = assignment_describe(&assignment, arena);
    }
    return znode;
}

static bool agrees(const struct topic_znode *ours, const struct topic_znode *theirs)
{
    if (theirs->partitions.count != ours->partitions.count)
        return false;
    for (size_t i = 0; i < ours->partitions.count; i++) {
        struct replica_move move =
            theirs->moves != NULL ? theirs->moves[i] : (struct replica_move){0};
        if (!replica_list_equal(ours->partitions.items[i], theirs->partitions.items[i]) ||
            !replica_list_equal(ours->moves[i].adding, move.adding) ||
            !replica_list_equal(ours->moves[i].removing, move.removing))
            return false;
    }
    return true;
}

/* `theirs` is NULL if the znode is missing or unusable. */
static void put_right(struct machine *machine, struct topic *topic,
                      const struct topic_znode *theirs, bool edited)
{
    struct topic_znode ours = describe(topic, &machine->step.arena);

    if (topic->partitions.count == 0 || (theirs != NULL && agrees(&ours, theirs)))
        return;
    if (edited)
        edit_reject(machine, EDIT_UNDONE, path_topic(&machine->step.arena, topic->name),
                    PATH_TOPICS "/%.*s was %s by someone else; writing it again",
                    SLICE_ARGS(topic->name), topic->stored ? "changed" : "deleted");
    struct slice data = topic_znode_encode(&ours, &machine->step.arena);
    if (data.len <= TOPIC_MAX_BYTES)
        want(machine, topic, data, false);
    else
        SAY_WARN(machine,
                 PATH_TOPICS
                 "/%.*s cannot show its replicas in %d bytes; its partitions' states do",
                 SLICE_ARGS(topic->name), TOPIC_MAX_BYTES);
}

static void add_partition(struct machine *machine, struct topic *topic,
                          const struct topic_znode *znode, bool surely_new)
{
    size_t index = topic->partitions.count;
    struct partition *partition = arena_alloc(&topic->arena, sizeof *partition);

    *partition = (struct partition){
        .topic = topic,
        .index = (int32_t)index,
        .replicas = ids_copy(znode->partitions.items[index], &topic->arena),
        .doubted = !surely_new,
        .state = {.leader = NO_REPLICA, .leader_epoch = -1, .leader_broker_epoch = -1},
        .controller_epoch = machine->spec.epoch,
    };
    /* A move that Kafka began, or whose state is lost, is recorded only here. */
    if (znode->moves != NULL) {
        struct assignment found =
            assignment_from(partition->replicas, znode->moves[index], &machine->step.arena);
        if (assignment_moving(&found))
            partition->moved = assignment_copy(&found, &topic->arena);
    }
    VEC_PUSH(topic->partitions, partition);
    brokers_count_replicas(machine, partition->replicas, true);
}

static void adopt(struct machine *machine, struct topic *topic, const struct topic_znode *znode)
{
    bool surely_new =
        (machine->loaded && topic->partitions.count > 0) || uuid_equal(znode->id, topic->minted_id);

    if (uuid_is_zero(topic->id)) {
        topic->id = znode->id;
        HASH_ADD(by_id, machine->topics_by_id, id, sizeof topic->id, topic);
    }
    if (machine->loaded && znode->partitions.count > topic->partitions.count)
        SAY_INFO(machine, "topic %.*s (id %s) has %zu partitions", SLICE_ARGS(topic->name),
                 uuid_format(topic->id).text, znode->partitions.count);
    while (topic->partitions.count < znode->partitions.count)
        add_partition(machine, topic, znode, surely_new);
    topic->minted_id = (struct uuid){0};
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

static bool decode(struct machine *machine, const struct topic *topic, const struct znode *node,
                   struct topic_znode *out, struct error *err)
{
    return topic_znode_decode(node->data, &machine->step.arena, out, err) &&
           check_id(machine, topic, out->id, err);
}

static void take_on(struct machine *machine, struct topic *topic, const struct topic_znode *znode)
{
    const struct tombstone *tombstone = tombstone_find(machine, znode->id);

    if (tombstone != NULL && !tombstone->outdated)
        topic_bury(machine, topic, tombstone);
    else
        adopt(machine, topic, znode);
}

/* For a topic that is not known yet. Where the two differ on a partition's replicas, its state will
 * show which to believe. */
static void consult_copy(struct machine *machine, struct topic *topic, const struct znode *node,
                         const struct znode *copy)
{
    struct topic_znode kept, found;
    struct error err;

    if (!decode(machine, topic, copy, &kept, &err) || uuid_is_zero(kept.id) ||
        kept.partitions.count == 0)
        return;
    bool usable = decode(machine, topic, node, &found, &err) && !uuid_is_zero(found.id);
    if (usable && !uuid_equal(found.id, kept.id))
        return;
    take_on(machine, topic,
            usable && found.partitions.count >= kept.partitions.count ? &found : &kept);
    for (size_t i = 0; i < MIN(topic->partitions.count, kept.partitions.count); i++) {
        struct partition *partition = topic->partitions.items[i];
        partition->inherited = true;
        if (!replica_list_equal(partition->replicas, kept.partitions.items[i]))
            partition->copied = ids_copy(kept.partitions.items[i], &topic->arena);
    }
}

static bool copy_is_needed(const struct topic *topic)
{
    EACH(partition, topic->partitions)
        if ((*partition)->copied.count > 0)
            return true;
    return false;
}

static void read_znode(struct machine *machine, struct topic *topic, const struct znode *node)
{
    struct topic_znode znode;
    struct error err;
    bool usable = decode(machine, topic, node, &znode, &err);
    bool edited = topic->seen_zxid != 0;

    topic->seen_zxid = node->modified_zxid;
    if (topic->draft != NULL) {
        topic->minted_id = topic->draft->znode.id;
        draft_judge(machine, topic, usable ? &znode : NULL);
    }
    if (topic->draft != NULL) {
        /* It has yet to grow. What the znode says of the other partitions does not count. */
        want(machine, topic, topic->draft->data, false);
    } else if (!usable) {
        edit_reject(machine, topic->partitions.count > 0 ? EDIT_UNDONE : EDIT_STANDS,
                    path_topic(&machine->step.arena, topic->name),
                    "ignoring " PATH_TOPICS "/%.*s: %s", SLICE_ARGS(topic->name), err.message);
        put_right(machine, topic, NULL, false);
    } else if (znode.partitions.count == 0) {
        put_right(machine, topic, NULL, true);
    } else if (uuid_is_zero(znode.id)) {
        znode.id = topic->id;
        if (uuid_is_zero(znode.id))
            znode.id = topic->minted_id = machine->spec.random_id(machine->spec.context);
        want(machine, topic, topic_znode_encode(&znode, &machine->step.arena), false);
    } else {
        take_on(machine, topic, &znode);
        put_right(machine, topic, &znode, edited);
    }
}

void topic_reconcile(struct machine *machine, struct topic *topic, const struct znode *node,
                     const struct znode *copy)
{
    bool outdated = kafka_outdated(machine, copy);

    if (outdated && !topic_exists(topic)) {
        const char *path = path_topic_copy(&machine->step.arena, topic->name);
        sweep_start(machine, &path, 1, NULL);
        return;
    }
    if (topic->copy_stored && !outdated && topic->partitions.count == 0 && topic->draft == NULL)
        consult_copy(machine, topic, node, copy);
    if (topic->deleting)
        return;
    if (topic->stored && (node->modified_zxid != topic->seen_zxid || topic->draft != NULL))
        read_znode(machine, topic, node);
    else if (topic->draft != NULL)
        want(machine, topic, topic->draft->data, false);
    else if (!topic->stored)
        put_right(machine, topic, NULL, true);
    if (topic->wanted == NULL && topic->stored && topic->partitions.count > 0 &&
        (outdated || !slice_equal(node->data, copy->data)) && !copy_is_needed(topic))
        want(machine, topic, node->data, true);
}

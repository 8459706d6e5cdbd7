/* Follows /rookery/deleted_topics, and keeps it.
 *
 * A topic is deleted from the moment that ZooKeeper is seen to hold a tombstone with its id. The
 * tombstone stays until the topic's znodes are gone and each broker that had a replica has said
 * that it erased it, however long one of them is away.
 *
 * A Java broker erases by name, and Kafka's controller knows no tombstones. So where either may
 * come into it, the topic's znodes and its marker stay for as long, as they do in Kafka. */
#include "common/zk/paths.h"
#include "controller/state.h"

struct tombstone *tombstone_find(const struct machine *machine, struct uuid id)
{
    struct tombstone *tombstone;

    HASH_FIND(hh, machine->graves.tombstones, &id, sizeof id, tombstone);
    return tombstone;
}

static void tombstone_free(struct machine *machine, struct tombstone *tombstone)
{
    HASH_DEL(machine->graves.tombstones, tombstone);
    arena_free(&tombstone->arena);
    free(tombstone);
}

void tombstones_free(struct machine *machine)
{
    while (machine->graves.tombstones != NULL)
        tombstone_free(machine, machine->graves.tombstones);
    VEC_FREE(machine->graves.unread);
}

static const char *path_of(struct machine *machine, struct uuid id)
{
    return path_child(&machine->step.arena, PATH_TOMBSTONES, uuid_format(id).text);
}

static void discard(struct machine *machine, const char *path, const char *why)
{
    if (!sweep_running(machine, path))
        SAY_WARN(machine, "removing %s: %s", path, why);
    sweep_start(machine, &path, 1, NULL);
}

static void take_on(struct machine *machine, struct uuid id, const char *path,
                    const struct znode *node)
{
    struct tombstone *tombstone = xmalloc(sizeof *tombstone);
    struct error err;

    *tombstone =
        (struct tombstone){.id = id, .stored = true, .outdated = kafka_outdated(machine, node)};
    HASH_ADD(hh, machine->graves.tombstones, id, sizeof id, tombstone);
    struct topic *topic = topic_find_id(machine, id);
    if (!tombstone_znode_decode(node->data, &tombstone->arena, &tombstone->znode, &err)) {
        discard(machine, path, err.message);
        tombstone_free(machine, tombstone);
        return;
    }
    tombstone->seq = ++machine->seq;
    if (topic != NULL)
        topic_bury(machine, topic, tombstone);
}

static void on_read(struct machine *machine, const struct znode *nodes)
{
    for (size_t i = 0; i < machine->step.reads.count; i++) {
        const char *path = machine->step.reads.items[i].path;
        struct uuid id = machine->graves.unread.items[--machine->graves.unread.count];
        if (!listing_usable(machine, path, &nodes[i]))
            machine->graves.stale = true;
        else if (nodes[i].status == ZK_OK)
            take_on(machine, id, path, &nodes[i]);
    }
}

static void on_listing(struct machine *machine, const struct znode *node)
{
    if (!listing_usable(machine, PATH_TOMBSTONES, node)) {
        machine->graves.stale = true;
        return;
    }
    for (struct tombstone *at = machine->graves.tombstones; at != NULL; at = at->hh.next)
        at->stored = false;
    EACH(name, node->children) {
        struct uuid id;
        if (!uuid_parse(slice_of(*name), &id) || uuid_is_zero(id) ||
            !slice_is(slice_of(*name), uuid_format(id).text))
            discard(machine, path_child(&machine->step.arena, PATH_TOMBSTONES, *name),
                    "its name is not a topic id");
        else if (tombstone_find(machine, id) != NULL)
            tombstone_find(machine, id)->stored = true;
        else
            VEC_PUSH(machine->graves.unread, id);
    }
}

bool plan_tombstone_reads(struct machine *machine)
{
    for (size_t i = machine->graves.unread.count; i > 0 && !step_full(machine); i--) {
        step_read(machine, path_of(machine, machine->graves.unread.items[i - 1]), false, false);
        machine->step.read_done = on_read;
    }
    if (machine->step.read_done == NULL && machine->graves.stale) {
        machine->graves.stale = false;
        step_read(machine, PATH_TOMBSTONES, true, true);
        machine->step.read_done = on_listing;
    }
    return machine->step.read_done != NULL;
}

static struct tombstone_znode describe(const struct topic *topic, struct arena *arena)
{
    struct tombstone_znode znode = {.topic = arena_copy(arena, topic->name),
                                    .partitions = (int32_t)topic->partitions.count};

    EACH(partition, topic->partitions) {
        struct assignment assignment = partition_assignment(*partition);
        znode.brokers = ids_union(ids_union(znode.brokers, assignment.replicas, arena),
                                  assignment.retired, arena);
    }
    return znode;
}

void tombstone_renew(struct tombstone *tombstone, const struct topic *topic)
{
    tombstone->znode = describe(topic, &tombstone->arena);
    tombstone->outdated = false;
    tombstone->changed = true;
}

bool tombstone_holds(const struct machine *machine, const struct tombstone *tombstone)
{
    return java_involved(machine, tombstone->znode.brokers) &&
           (tombstone->znode.brokers.count > 0 || channels_applied_seq(machine) < tombstone->seq);
}

static void retire(struct machine *machine, struct tombstone *tombstone)
{
    const char *path = path_of(machine, tombstone->id);

    tombstone->served = true;
    sweep_start(machine, &path, 1, NULL);
}

void tombstones_revoke(struct machine *machine)
{
    for (struct tombstone *at = machine->graves.tombstones; at != NULL; at = at->hh.next) {
        const struct topic *namesake = topic_find(machine, at->znode.topic);
        bool may_be_kept = at->outdated && namesake != NULL && namesake->parked;

        at->outdated = may_be_kept || topic_find_id(machine, at->id) != NULL;
        if (!at->outdated)
            continue;
        SAY_WARN(machine,
                 "topic %.*s was to be deleted, but Kafka's controller kept it, so it stays",
                 SLICE_ARGS(at->znode.topic));
        at->znode.brokers.count = 0;
        retire(machine, at);
    }
}

static void write_new(struct machine *machine, const struct topic *topic)
{
    struct arena *arena = &machine->step.arena;
    struct tombstone_znode znode = describe(topic, arena);

    if (!topic->marked && java_involved(machine, znode.brokers))
        step_write(machine, NULL,
                   (struct zk_op){.kind = ZK_CREATE,
                                  .path = path_child(arena, PATH_DELETE_TOPICS,
                                                     (const char *)topic->name.data)});
    step_write(machine, NULL,
               (struct zk_op){.kind = ZK_CREATE,
                              .path = path_of(machine, topic->id),
                              .data = tombstone_znode_encode(&znode, arena)});
}

static bool has_served(const struct machine *machine, const struct tombstone *tombstone,
                       uint64_t applied_seq)
{
    if (tombstone->znode.brokers.count > 0 || applied_seq < tombstone->seq)
        return false;
    /* The znodes of a topic that could not be read may be the deleted one's. */
    const struct topic *topic = topic_find(machine, tombstone->znode.topic);
    return topic == NULL || !(topic->deleting || topic->parked);
}

static void on_written(struct machine *machine, struct zk_outcome outcome)
{
    bool ok = backoff_write(machine, &machine->graves.backoff, outcome);

    for (struct tombstone *at = machine->graves.tombstones; at != NULL; at = at->hh.next) {
        at->changed |= at->writing && !ok;
        at->writing = false;
    }
    machine->graves.stale = true;
}

static void write_known(struct machine *machine, struct tombstone *tombstone)
{
    step_write(machine, NULL,
               (struct zk_op){tombstone->stored ? ZK_SET : ZK_CREATE,
                              path_of(machine, tombstone->id),
                              tombstone_znode_encode(&tombstone->znode, &machine->step.arena),
                              ZK_ANY_VERSION});
    tombstone->changed = false;
    tombstone->writing = true;
}

bool plan_tombstone_writes(struct machine *machine)
{
    uint64_t applied_seq = channels_applied_seq(machine);
    struct tombstone *tombstone, *next;

    if (backoff_waits(machine, &machine->graves.backoff))
        return false;
    for (const struct topic *topic = machine->topics; topic && machine->graves.doomed > 0;
         topic = topic->by_name.next)
        if (topic->doomed && !step_full(machine) && tombstone_find(machine, topic->id) == NULL)
            write_new(machine, topic);
    HASH_ITER(hh, machine->graves.tombstones, tombstone, next) {
        struct topic *topic = topic_find(machine, tombstone->znode.topic);

        if (topic != NULL && topic->held_by == tombstone && !tombstone_holds(machine, tombstone))
            topic_sweep(machine, topic);
        if (!tombstone->served && has_served(machine, tombstone, applied_seq))
            retire(machine, tombstone);
        if (tombstone->served && !tombstone->stored)
            tombstone_free(machine, tombstone);
        else if (!tombstone->served && (tombstone->changed || !tombstone->stored) &&
                 !step_full(machine))
            write_known(machine, tombstone);
    }
    if (machine->step.ops.count > 1)
        machine->step.write_done = on_written;
    return machine->step.write_done != NULL;
}

/* StopReplica: tells a broker to erase the replicas of deleted topics, and those that moved away.
 *
 * It goes before any other request, so that a broker never takes an old log for a namesake's. */
#include "controller/state.h"

static bool has_order_for(const struct tombstone *tombstone, const struct broker *broker)
{
    return replica_place(tombstone->znode.brokers, broker->id) != NO_REPLICA;
}

static bool has_retired(const struct partition *partition, const struct broker *broker)
{
    return partition->moved != NULL &&
           replica_place(partition->moved->retired, broker->id) != NO_REPLICA;
}

static struct stop_replica_topic erase_topic(const struct tombstone *tombstone, struct arena *arena)
{
    struct stop_replica_topic topic = {
        .name = tombstone->znode.topic,
        .partitions =
            MESSAGE_LIST(arena, stop_replica_partition, (size_t)tombstone->znode.partitions),
        .topic_id = tombstone->id,
    };

    for (int32_t i = 0; i < tombstone->znode.partitions; i++)
        topic.partitions.items[i] = (struct stop_replica_partition){i, LEADER_DURING_DELETE, true};
    return topic;
}

const void *erasures_request(struct machine *machine, const struct broker *broker)
{
    struct arena *arena = &machine->request_arena;
    struct selection retired =
        select_changed(machine, broker->channel.erased_seq, has_retired, broker);
    size_t count = retired.topic_count;

    for (const struct tombstone *at = machine->graves.tombstones; at != NULL; at = at->hh.next)
        count += has_order_for(at, broker);
    if (count == 0)
        return NULL;
    struct stop_replica_request *request = MESSAGE_NEW(arena, stop_replica_request);
    request->controller_id = machine->spec.broker_id;
    request->controller_epoch = machine->spec.epoch;
    request->broker_epoch = broker->epoch;
    request->serial = ++machine->serial;
    request->topics = MESSAGE_LIST(arena, stop_replica_topic, count);

    struct stop_replica_topic *topic = request->topics.items;
    for (const struct tombstone *at = machine->graves.tombstones; at != NULL; at = at->hh.next)
        if (has_order_for(at, broker))
            *topic++ = erase_topic(at, arena);
    for (size_t at = 0; at < retired.count; topic++) {
        topic->name = retired.items[at]->topic->name;
        topic->topic_id = retired.items[at]->topic->id;
        topic->partitions =
            MESSAGE_LIST(arena, stop_replica_partition, selection_run(&retired, at));
        /* The epoch keeps a late copy of this order from a replica that has been added again. */
        EACH(out, topic->partitions) {
            const struct partition *partition = retired.items[at++];
            *out = (struct stop_replica_partition){partition->index, partition->state.leader_epoch,
                                                   true};
        }
    }
    return request;
}

void erasures_confirmed(struct machine *machine, struct broker *broker)
{
    struct channel *channel = &broker->channel;
    struct selection retired = select_changed(machine, channel->erased_seq, has_retired, broker);

    tombstones_confirm(machine, broker, channel->sent_seq);
    EACH(at, retired) {
        struct partition *partition = *at;
        if (partition->changed_seq > channel->sent_seq)
            continue; /* It may not have been in the request, so it goes in the next. */
        ids_remove(&partition->moved->retired, broker->id);
        partition->rewrite_reason = "an old replica has been erased";
        partition_mark_dirty(machine, partition);
    }
    channel->erased_seq = channel->sent_seq;
}

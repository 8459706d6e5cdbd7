/* StopReplica: tells a broker to erase the replicas of deleted topics, and those that moved away.
 *
 * It goes before any other request, so that a broker never takes an old log for a namesake's.
 *
 * A Java broker ignores the topic id, and erases whatever has the name. So where it is a replica of
 * a namesake, the order waits until it has said, by refusing LeaderAndIsr, that its log is the old
 * one. */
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

static replica_set bit_of(const struct partition *partition, const struct broker *broker)
{
    return partition != NULL ? replica_bit(replica_place(partition->replicas, broker->id)) : 0;
}

/* The topic whose logs the order could hit by mistake, or NULL. */
static const struct topic *namesake_at_risk(const struct machine *machine,
                                            const struct tombstone *tombstone,
                                            const struct broker *broker)
{
    return broker->znode.java ? topic_find(machine, tombstone->znode.topic) : NULL;
}

static bool must_spare(const struct topic *namesake, int32_t index, const struct broker *broker)
{
    const struct partition *partition = topic_partition(namesake, index);

    if (namesake != NULL && namesake->parked)
        return true;
    return partition != NULL && (bit_of(partition, broker) & ~partition->usurped) != 0;
}

/* Whether the broker has yet to say whose log it holds, of any that it is not told to erase. */
static bool awaits_word(const struct topic *namesake, const struct broker *broker)
{
    if (namesake == NULL)
        return false;
    EACH(at, namesake->partitions)
        if (must_spare(namesake, (*at)->index, broker) &&
            ((*at)->state.leader_epoch < 0 || (*at)->elected_seq > broker->channel.leaders_seq))
            return true;
    return namesake->parked;
}

void erasures_note_namesake(struct machine *machine, struct partition *partition,
                            const struct broker *broker)
{
    for (const struct tombstone *at = machine->graves.tombstones; at != NULL; at = at->hh.next)
        if (has_order_for(at, broker) &&
            namesake_at_risk(machine, at, broker) == partition->topic &&
            partition->index < at->znode.partitions)
            partition->usurped |= bit_of(partition, broker);
}

static struct stop_replica_topic
erase_topic(struct machine *machine, const struct tombstone *tombstone, const struct broker *broker)
{
    struct arena *arena = &machine->request_arena;
    const struct topic *namesake = namesake_at_risk(machine, tombstone, broker);
    struct stop_replica_topic topic = {
        .name = tombstone->znode.topic,
        .partitions =
            MESSAGE_LIST(arena, stop_replica_partition, (size_t)tombstone->znode.partitions),
        .topic_id = tombstone->id,
    };

    topic.partitions.count = 0;
    for (int32_t i = 0; i < tombstone->znode.partitions; i++)
        if (!must_spare(namesake, i, broker))
            topic.partitions.items[topic.partitions.count++] =
                (struct stop_replica_partition){i, LEADER_DURING_DELETE, true};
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
            *topic++ = erase_topic(machine, at, broker);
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

/* The old logs have made way, so the broker can now be given the new ones. */
static void reinstate(struct machine *machine, const struct topic *namesake, int32_t erased,
                      const struct broker *broker)
{
    for (int32_t i = 0; i < erased; i++) {
        struct partition *partition = topic_partition(namesake, i);
        replica_set bit = bit_of(partition, broker);

        if (partition == NULL || namesake->parked || (partition->usurped & bit) == 0)
            continue;
        partition->usurped &= ~bit;
        partition->failed &= ~bit;
        partition_publish(machine, partition, true);
        partition_mark_dirty(machine, partition);
    }
}

static void confirm_tombstones(struct machine *machine, struct broker *broker)
{
    broker->channel.withheld = false;
    for (struct tombstone *at = machine->graves.tombstones; at != NULL; at = at->hh.next) {
        if (at->seq > broker->channel.sent_seq || !has_order_for(at, broker))
            continue;

        const struct topic *namesake = namesake_at_risk(machine, at, broker);
        if (awaits_word(namesake, broker))
            broker->channel.withheld = true;
        else
            at->changed |= ids_remove(&at->znode.brokers, broker->id);
        reinstate(machine, namesake, at->znode.partitions, broker);
    }
}

void erasures_confirmed(struct machine *machine, struct broker *broker)
{
    struct channel *channel = &broker->channel;
    struct selection retired = select_changed(machine, channel->erased_seq, has_retired, broker);

    confirm_tombstones(machine, broker);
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

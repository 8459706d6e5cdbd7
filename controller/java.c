/* Knows where Kafka's own brokers are involved, and what a controller of Kafka's has outdated.
 *
 * Such a controller keeps nothing under /rookery, and leaves our keys in the states that it has no
 * cause to write. The election that follows it writes /rookery/kafka_epoch. Whatever is older than
 * that znode may no longer be true, and stays so marked if this controller dies before it has put
 * it right. */
#include "common/zk/paths.h"
#include "controller/state.h"

enum {
    PADDING_STEP = 200,
    PADDING_MAX = 100 * 1000, /* A wider gap comes from an epoch that someone made up. */
};

static void on_read(struct machine *machine, const struct znode *node)
{
    int64_t epoch;

    if (!listing_usable(machine, PATH_KAFKA_EPOCH, node))
        return;
    machine->kafka.known = true;
    machine->kafka.left_zxid = node->modified_zxid;
    machine->kafka.was_last =
        slice_to_int64(node->data, &epoch) && epoch == machine->spec.epoch - 1;
    if (machine->kafka.was_last)
        SAY_INFO(machine, "the last controller was Kafka's, so what it left outranks /rookery");
}

bool plan_kafka_epoch_read(struct machine *machine)
{
    if (machine->kafka.known)
        return false;
    step_read(machine, PATH_KAFKA_EPOCH, false, false);
    machine->step.read_done = on_read;
    return true;
}

bool kafka_outdated(const struct machine *machine, const struct znode *node)
{
    return node->status == ZK_OK && node->modified_zxid < machine->kafka.left_zxid;
}

bool java_runs(const struct machine *machine, int32_t id)
{
    const struct broker *broker;

    HASH_FIND(hh, machine->brokers, &id, sizeof id, broker);
    return broker != NULL && broker->endpoint != NULL ? broker->znode.java
                                                      : machine->kafka.was_last;
}

bool java_involved(const struct machine *machine, struct int32_list ids)
{
    for (const struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next)
        if (broker->live && broker->znode.java)
            return true;
    EACH(id, ids)
        if (java_runs(machine, *id))
            return true;
    return false;
}

void java_arrives(struct machine *machine, const struct broker *broker)
{
    SAY_WARN(machine,
             "broker %d is a Java broker, so these are off: evicting it if it crashes, electing it "
             "from outside an ISR or anyone from outside an ISR that it led, reusing a deleted "
             "topic's name before every replica is erased, and widening internal topics",
             broker->id);
    EACH_PARTITION(at, machine)
        if (java_padding(machine, *at) > 0)
            partition_mark_dirty(machine, *at);
}

int32_t java_padding(const struct machine *machine, const struct partition *partition)
{
    int32_t gap = partition->partition_epoch - partition->version;

    if (!partition->stored || gap <= 0 || gap > PADDING_MAX ||
        !java_involved(machine, (struct int32_list){0}))
        return 0;
    return MIN(gap, PADDING_STEP);
}

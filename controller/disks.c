/* Learns which replicas are offline, out of room or damaged.
 *
 * A broker says so in answer to LeaderAndIsr, and posts a notice when it wants to be asked again.
 * Nothing of it is stored, since a new controller asks every broker about everything. */
#include "common/base/disk_errors.h"
#include "common/zk/disk_znodes.h"
#include "common/zk/paths.h"
#include "controller/state.h"

enum {
    NOTICES_AT_ONCE = 100 /* Sweeping them fires the watch, which brings the rest. */
};

static void ask_again(struct machine *machine, struct broker *broker)
{
    broker->channel.ask_again = true;
    /* A replica that was mended and is damaged anew looks the same, and needs a new epoch too. */
    EACH_PARTITION(at, machine)
        if ((*at)->excused != 0)
            (*at)->excused &= ~replica_bit(replica_place((*at)->replicas, broker->id));
}

static void on_notices(struct machine *machine, const struct znode *nodes)
{
    size_t count = machine->step.reads.count;
    const char **paths = arena_array(&machine->step.arena, count, sizeof *paths);

    for (size_t i = 0; i < count; i++) {
        struct error err;
        int32_t id;

        paths[i] = machine->step.reads.items[i].path;
        if (nodes[i].status != ZK_OK)
            continue;
        if (!log_dir_event_decode(nodes[i].data, &id, &err))
            SAY_WARN(machine, "removing %s: %s", paths[i], err.message);
        else if (broker_live(machine, id) != NULL)
            ask_again(machine, broker_live(machine, id));
    }
    sweep_start(machine, paths, count, NULL);
}

static void on_listing(struct machine *machine, const struct znode *node)
{
    struct disk_notices *notices = &machine->disk_notices;

    notices->stale |= !backoff_read(machine, &notices->backoff, PATH_LOG_DIR_EVENTS, node);
    for (size_t i = 0; i < MIN(node->children.count, (size_t)NOTICES_AT_ONCE); i++)
        VEC_PUSH(notices->unread, xstrdup(node->children.items[i]));
}

void disk_notices_free(struct machine *machine)
{
    EACH(name, machine->disk_notices.unread)
        free(*name);
    VEC_FREE(machine->disk_notices.unread);
}

bool plan_disk_notice_reads(struct machine *machine)
{
    struct disk_notices *notices = &machine->disk_notices;

    if (notices->unread.count > 0) {
        EACH(name, notices->unread)
            step_read(machine, path_child(&machine->step.arena, PATH_LOG_DIR_EVENTS, *name), false,
                      false);
        disk_notices_free(machine);
        machine->step.read_done = on_notices;
    } else if (notices->stale && !backoff_waits(machine, &notices->backoff)) {
        notices->stale = false;
        step_read(machine, PATH_LOG_DIR_EVENTS, true, true);
        machine->step.read_done = on_listing;
    }
    return machine->step.read_done != NULL;
}

/* Returns whether that is news. */
static bool put(replica_set *set, replica_set bit, bool member)
{
    replica_set before = *set;

    *set = member ? before | bit : before & ~bit;
    return *set != before;
}

void disks_take_answers(struct machine *machine, const struct broker *broker,
                        const struct leader_and_isr_response *response)
{
    size_t failed = 0;

    EACH(topic_result, response->topics) {
        const struct topic *topic = topic_find_id(machine, topic_result->topic_id);
        EACH(result, topic_result->partitions) {
            struct partition *partition = topic_partition(topic, result->index);
            int code = result->error_code;
            if (partition == NULL || !partition->known)
                continue;

            replica_set bit = replica_bit(replica_place(partition->replicas, broker->id));
            bool unusable = code == ERR_KAFKA_STORAGE_ERROR || code == ERR_INCONSISTENT_TOPIC_ID;
            bool news = put(&partition->full, bit, code == ERR_DISK_FULL);
            news |= put(&partition->damaged, bit, code == ERR_LOG_DAMAGED);
            if (code == ERR_INCONSISTENT_TOPIC_ID)
                erasures_note_namesake(machine, partition, broker);
            if (unusable) {
                partition->failed |= bit;
                partition_publish(machine, partition, false);
                failed += (partition->usurped & bit) == 0;
            }
            if (news || unusable || code == ERR_LOG_DAMAGED)
                partition_mark_dirty(machine, partition);
        }
    }
    if (failed > 0)
        SAY_WARN(machine, "broker %d cannot store %zu replicas; they are offline until it restarts",
                 broker->id, failed);
}

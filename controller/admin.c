/* Follows the two requests that tools write under /admin with a list of partitions.
 *
 * A new value is acted on, and read again once the machine has settled. By then each entry is done
 * with or under way, and the znode is cut down to the latter, or deleted. */
#include "common/zk/admin_znodes.h"
#include "common/zk/paths.h"
#include "controller/errands.h"

static const char *const paths[ADMIN_KINDS] = {
    [ADMIN_REASSIGN] = PATH_REASSIGN,
    [ADMIN_ELECT] = PATH_PREFERRED_ELECTION,
};

static void act_on(struct machine *machine, enum admin_kind kind, const struct admin_entry *entry)
{
    struct error err;
    struct partition *partition = partition_named(machine, entry->topic, entry->partition, &err);

    if (partition != NULL && kind == ADMIN_ELECT)
        partition_wish(machine, partition, WISH_PREFERRED);
    else if (partition == NULL || !partition_retarget(machine, partition, entry->replicas, &err))
        edit_reject(machine, EDIT_UNDONE, paths[kind], "dropping %.*s-%d from %s: %s",
                    SLICE_ARGS(entry->topic), entry->partition, paths[kind], err.message);
}

static bool under_way(const struct machine *machine, const struct admin_entry *entry)
{
    const struct partition *partition =
        topic_partition(topic_find(machine, entry->topic), entry->partition);

    return partition != NULL && partition_moving(partition) &&
           replica_list_equal(partition->moved->target, entry->replicas);
}

static void prune(struct machine *machine, enum admin_kind kind, const struct znode *node,
                  struct admin_znode entries)
{
    struct admin_request *request = &machine->admin[kind];
    struct admin_znode left = {entries.items, 0};

    EACH(entry, entries)
        if (kind == ADMIN_REASSIGN && under_way(machine, entry))
            left.items[left.count++] = *entry;
    if (left.count == 0 && node->child_count > 0) {
        sweep_start(machine, &paths[kind], 1, NULL);
    } else if (left.count == 0 || left.count < entries.count) {
        request->must_write = true;
        if (left.count > 0)
            request->pruned = slice_dup(admin_znode_encode(left, &machine->step.arena));
    }
}

static void on_read(struct machine *machine, const struct znode *node)
{
    enum admin_kind kind = machine->step.admin_kind;
    struct admin_request *request = &machine->admin[kind];
    bool is_new = node->created_zxid != request->created_zxid || node->version != request->version;
    struct admin_znode entries = {0};
    struct error err;

    request->present = node->status == ZK_OK;
    request->stale |= !backoff_read(machine, &request->backoff, paths[kind], node);
    if (!request->present)
        return;
    request->created_zxid = node->created_zxid;
    request->version = node->version;
    if (!admin_znode_decode(node->data, &machine->step.arena, &entries, &err)) {
        if (is_new)
            edit_reject(machine, EDIT_UNDONE, paths[kind], "removing %s: %s", paths[kind],
                        err.message);
        prune(machine, kind, node, (struct admin_znode){0});
    } else if (is_new) {
        EACH(entry, entries)
            act_on(machine, kind, entry);
        request->stale = true;
    } else {
        prune(machine, kind, node, entries);
    }
}

bool plan_admin_reads(struct machine *machine)
{
    for (enum admin_kind kind = 0; kind < ADMIN_KINDS; kind++) {
        struct admin_request *request = &machine->admin[kind];
        if (!request->stale || backoff_waits(machine, &request->backoff))
            continue;
        request->stale = false;
        step_read(machine, paths[kind], false, true);
        machine->step.admin_kind = kind;
        machine->step.read_done = on_read;
        return true;
    }
    return false;
}

static void on_written(struct machine *machine, struct zk_outcome outcome)
{
    struct admin_request *request = &machine->admin[machine->step.admin_kind];

    /* Our own value is not new: acting on it again could undo a cancellation. */
    if (backoff_write(machine, &request->backoff, outcome))
        request->version++;
    request->stale = true;
}

bool plan_admin_writes(struct machine *machine)
{
    for (enum admin_kind kind = 0; kind < ADMIN_KINDS; kind++) {
        struct admin_request *request = &machine->admin[kind];
        if (!request->must_write)
            continue;
        step_write(machine, NULL,
                   (struct zk_op){request->pruned != NULL ? ZK_SET : ZK_DELETE, paths[kind],
                                  arena_copy(&machine->step.arena, slice_of(request->pruned)),
                                  request->version});
        free(request->pruned);
        request->pruned = NULL;
        request->must_write = false;
        machine->step.admin_kind = kind;
        machine->step.write_done = on_written;
        return true;
    }
    return false;
}

void admin_znode_changed(struct machine *machine, const char *path)
{
    for (enum admin_kind kind = 0; kind < ADMIN_KINDS; kind++)
        machine->admin[kind].stale |= path == NULL || strcmp(path, paths[kind]) == 0;
}

void admin_free(struct machine *machine)
{
    for (enum admin_kind kind = 0; kind < ADMIN_KINDS; kind++)
        free(machine->admin[kind].pruned);
}

/* Keeps a chore that ZooKeeper refuses from spinning, or from holding up anything else. */
#include "controller/state.h"

enum {
    TRIES = 5 /* A race with someone's edit is over sooner than this. */
};

bool backoff_waits(const struct machine *machine, const struct backoff *backoff)
{
    return machine->now_ms < backoff->until_ms;
}

static void note_failure(struct machine *machine, struct backoff *backoff, const char *path,
                         enum zk_status status)
{
    if (++backoff->failures < TRIES)
        return;
    SAY_WARN(machine, "the controller cannot use %s: %s; trying again in %d ms", path,
             zk_status_text(status), REFUSAL_PAUSE_MS);
    backoff->until_ms = machine->now_ms + REFUSAL_PAUSE_MS;
}

bool backoff_read(struct machine *machine, struct backoff *backoff, const char *path,
                  const struct znode *node)
{
    if (node->status == ZK_OK || node->status == ZK_NO_NODE)
        return true;
    note_failure(machine, backoff, path, node->status);
    return false;
}

bool backoff_write(struct machine *machine, struct backoff *backoff, struct zk_outcome outcome)
{
    size_t op = outcome.status == ZK_TOO_LARGE ? machine->step.ops.count - 1 : outcome.failed_op;

    machine->paths_missing |= outcome.status == ZK_NO_NODE;
    if (outcome.status == ZK_OK)
        backoff->failures = 0;
    else if (outcome.status != ZK_LOST)
        note_failure(machine, backoff, machine->step.ops.items[op].path, outcome.status);
    return outcome.status == ZK_OK;
}

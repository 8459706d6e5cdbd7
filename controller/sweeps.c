/* Deletes trees of znodes, whatever has been put in them: lists each level, then deletes from the
 * leaves up, in batches. After any surprise, a sweep starts again from its roots. */
#include "common/zk/paths.h"
#include "controller/state.h"

struct swept {
    const char *path;
    bool missing;
};

struct sweep {
    VEC(struct swept) znodes; /* Parents before their children. */
    size_t roots;
    size_t listed;  /* From the start. */
    size_t planned; /* How many the step under way lists, or takes off the end. */
    size_t ops_end; /* Where its part of that write ends. */
    struct topic *topic;
    struct backoff backoff;
    struct arena arena;
    const char **root_paths;
    struct sweep *prev, *next;
};

static void rewind_sweep(struct sweep *sweep)
{
    sweep->znodes.count = sweep->listed = sweep->planned = 0;
    for (size_t i = 0; i < sweep->roots; i++)
        VEC_PUSH(sweep->znodes, (struct swept){.path = sweep->root_paths[i]});
}

bool sweep_running(const struct machine *machine, const char *first_root)
{
    for (const struct sweep *sweep = machine->sweeps; sweep != NULL; sweep = sweep->next)
        if (strcmp(sweep->root_paths[0], first_root) == 0)
            return true;
    return false;
}

void sweep_start(struct machine *machine, const char *const *roots, size_t count,
                 struct topic *topic)
{
    if (topic == NULL && sweep_running(machine, roots[0]))
        return;
    struct sweep *sweep = xmalloc(sizeof *sweep);
    *sweep = (struct sweep){.roots = count, .topic = topic};
    sweep->root_paths = arena_array(&sweep->arena, count, sizeof *roots);
    for (size_t i = 0; i < count; i++)
        sweep->root_paths[i] = (const char *)arena_copy(&sweep->arena, slice_of(roots[i])).data;
    rewind_sweep(sweep);
    DL_APPEND(machine->sweeps, sweep);
}

static void sweep_free(struct machine *machine, struct sweep *sweep)
{
    INVARIANT(machine->sweeps != NULL);
    DL_DELETE(machine->sweeps, sweep);
    VEC_FREE(sweep->znodes);
    arena_free(&sweep->arena);
    free(sweep);
}

void sweeps_free(struct machine *machine)
{
    while (machine->sweeps != NULL)
        sweep_free(machine, machine->sweeps);
}

static void take_listings(struct machine *machine, struct sweep *sweep, const struct znode *nodes)
{
    for (; sweep->planned > 0; sweep->planned--, nodes++) {
        const char *path = sweep->znodes.items[sweep->listed].path;
        if (!backoff_read(machine, &sweep->backoff, path, nodes)) {
            rewind_sweep(sweep);
            return;
        }
        sweep->znodes.items[sweep->listed++].missing = nodes->status == ZK_NO_NODE;
        EACH(name, nodes->children)
            VEC_PUSH(sweep->znodes, (struct swept){.path = path_child(&sweep->arena, path, *name)});
    }
}

static void on_listed(struct machine *machine, const struct znode *nodes)
{
    for (struct sweep *sweep = machine->sweeps; sweep != NULL; sweep = sweep->next) {
        size_t count = sweep->planned;
        take_listings(machine, sweep, nodes);
        nodes += count;
    }
}

bool plan_sweep_reads(struct machine *machine)
{
    for (struct sweep *sweep = machine->sweeps; sweep != NULL; sweep = sweep->next) {
        while (sweep->listed + sweep->planned < sweep->znodes.count && !step_full(machine) &&
               !backoff_waits(machine, &sweep->backoff)) {
            step_read(machine, sweep->znodes.items[sweep->listed + sweep->planned++].path, true,
                      false);
            machine->step.read_done = on_listed;
        }
    }
    return machine->step.read_done != NULL;
}

static void on_deleted(struct machine *machine, struct zk_outcome outcome)
{
    struct sweep *sweep, *next;
    bool blamed = false;

    DL_FOREACH_SAFE(machine->sweeps, sweep, next) {
        if (sweep->planned == 0)
            continue;
        if (outcome.status != ZK_OK) {
            if (!blamed && outcome.failed_op < sweep->ops_end) {
                backoff_write(machine, &sweep->backoff, outcome);
                blamed = true;
            }
            rewind_sweep(sweep);
            continue;
        }
        sweep->znodes.count -= sweep->planned;
        sweep->planned = 0;
        if (sweep->znodes.count > 0)
            continue;
        if (sweep->topic != NULL)
            topic_swept(machine, sweep->topic);
        sweep_free(machine, sweep);
    }
}

bool plan_sweep_writes(struct machine *machine)
{
    for (struct sweep *sweep = machine->sweeps; sweep != NULL; sweep = sweep->next) {
        while (sweep->listed >= sweep->znodes.count && sweep->planned < sweep->znodes.count) {
            size_t at = sweep->znodes.count - sweep->planned - 1;
            /* The roots go together. */
            if (step_full(machine) && at + 1 >= sweep->roots)
                break;
            if (!sweep->znodes.items[at].missing)
                step_write(machine, NULL,
                           (struct zk_op){.kind = ZK_DELETE,
                                          .path = sweep->znodes.items[at].path,
                                          .version = ZK_ANY_VERSION});
            sweep->planned++;
            machine->step.write_done = on_deleted;
        }
        sweep->ops_end = machine->step.ops.count;
    }
    return machine->step.write_done != NULL;
}

/* A round takes some of the groups that have something to do. It reads their triggers, which sets
 * the watches, and lists both folders; then one multi posts the requests and removes the asks that
 * they answer. Whatever fails is left undone, and the next round looks again. */
#include "broker/group/requests.h"

#include "broker/group/asks.h"
#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/base/logging.h"
#include "common/zk/names.h"
#include "common/zk/paths.h"

enum {
    ROUND_MAX_GROUPS = 100,
    ROUND_MAX_OPS = 300,
    ASK_REPEAT_MS = 1000,
    UNCLAIMED_MS = 10000,
    REFUSAL_PAUSE_MS = 5000,
};

/* The reads of a round. The triggers follow. */
enum look {
    LOOK_REQUESTS,
    LOOK_ASKS,
    LOOK_COUNT,
};

struct correspondent {
    struct slice id;
    const char *name;
    bool followed;
    bool watched;
    bool trigger_stale;

    /* What is still to be written. */
    char *request;
    bool withdraw;
    bool clear_asks;
    unsigned edits; /* Counts changes to those three, so that a write does not settle later ones. */

    bool in_line;
    struct correspondent *prev, *next;
    UT_hash_handle hh;
    uint8_t bytes[];
};

struct turn {
    struct correspondent *group;
    unsigned edits;
    bool reads_trigger;
    size_t ops_end;
};

struct requests {
    struct loop *loop;
    struct zk_scope *scope;
    const struct liaison_events *events;
    void *context;
    struct correspondent *groups; /* By name. */
    struct correspondent *line;
    struct ask *asks;
    bool asks_stale;
    bool paused;
    int64_t complain_at_ms;
    struct task start;
    struct timer repeat;
    struct timer refusal;

    bool busy;
    VEC(struct turn) round;
    VEC(struct zk_op) ops;
    struct arena arena;
};

static void start_soon(struct requests *requests)
{
    loop_post(requests->loop, &requests->start);
}

static struct correspondent *find_group(struct requests *requests, const char *name)
{
    struct correspondent *group;

    HASH_FIND_STR(requests->groups, name, group);
    return group;
}

static struct correspondent *add_group(struct requests *requests, struct slice id, const char *name)
{
    size_t name_size = strlen(name) + 1;
    struct correspondent *group = xcalloc(1, sizeof *group + name_size + id.len);

    group->name = memcpy(group->bytes, name, name_size);
    group->id = (struct slice){group->bytes + name_size, id.len};
    if (id.len > 0)
        memcpy(group->bytes + name_size, id.data, id.len);
    HASH_ADD_KEYPTR(hh, requests->groups, group->name, name_size - 1, group);
    return group;
}

static struct correspondent *group_by_id(struct requests *requests, struct slice id, bool add)
{
    struct arena arena = {0};
    const char *name = znode_name_encode(id, &arena);
    struct correspondent *group = find_group(requests, name);

    if (group == NULL && add)
        group = add_group(requests, id, name);
    arena_free(&arena);
    return group;
}

static void free_group(struct requests *requests, struct correspondent *group)
{
    INVARIANT(requests->groups != NULL);
    HASH_DEL(requests->groups, group);
    free(group->request);
    free(group);
}

static void line_up(struct requests *requests, struct correspondent *group)
{
    if (!group->in_line)
        DL_APPEND(requests->line, group);
    group->in_line = true;
    start_soon(requests);
}

static void set_request(struct correspondent *group, char *request, bool withdraw)
{
    free(group->request);
    group->request = request;
    group->withdraw = withdraw;
    group->edits++;
}

static bool has_writes(const struct correspondent *group)
{
    return group->request != NULL || group->withdraw || group->clear_asks;
}

void requests_post(struct requests *requests, struct slice group_id,
                   const struct rebalance *request)
{
    struct correspondent *group = group_by_id(requests, group_id, true);
    struct arena arena = {0};

    set_request(group, slice_dup(rebalance_request_encode(request, &arena)), false);
    arena_free(&arena);
    group->clear_asks |= request->cause == CAUSE_OPERATOR;
    group->trigger_stale |= !group->watched;
    group->followed = group->watched = true;
    line_up(requests, group);
}

static void clear_asks(struct requests *requests, struct correspondent *group)
{
    group->clear_asks = true;
    group->edits++;
    line_up(requests, group);
}

void requests_clear_asks(struct requests *requests, struct slice group)
{
    clear_asks(requests, group_by_id(requests, group, true));
}

static void decline(struct requests *requests, struct correspondent *group, const char *why)
{
    if (!group->clear_asks)
        LOG_WARN("removing " PATH_REBALANCE_GROUPS "/%s without a rebalance: %s", group->name, why);
    clear_asks(requests, group);
}

void requests_decline(struct requests *requests, struct slice group, const char *why)
{
    decline(requests, group_by_id(requests, group, true), why);
}

void requests_follow(struct requests *requests, struct slice group_id, bool watch)
{
    struct correspondent *group = group_by_id(requests, group_id, true);

    if (group->followed && (group->watched || !watch))
        return;
    group->followed = group->trigger_stale = true;
    group->watched = watch;
    line_up(requests, group);
}

/* Unless it is withdrawn, an unsent request still goes out, for the next coordinator's sake. */
void requests_unfollow(struct requests *requests, struct slice group_id, bool withdraw)
{
    struct correspondent *group = group_by_id(requests, group_id, false);

    if (group == NULL)
        return;
    if (withdraw)
        set_request(group, NULL, true);
    group->followed = group->watched = group->trigger_stale = false;
    line_up(requests, group);
}

static void announce(struct requests *requests, const struct ask *ask)
{
    struct correspondent *group = find_group(requests, ask->group_name);

    if (ask->stuck || (group != NULL && group->clear_asks))
        return;
    if (group != NULL && group->followed)
        requests->events->asked(requests->context, group->id);
    else if (ask->group_id.data != NULL)
        requests->events->asked(requests->context, ask->group_id);
    else if (clock_monotonic_ms() - ask->seen_at_ms >= UNCLAIMED_MS)
        /* Only its coordinator could have told which group an abridged name stands for. */
        decline(requests, group != NULL ? group : add_group(requests, SLICE_EMPTY, ask->name),
                "no coordinator knows such a group");
}

static void on_repeat(struct timer *timer)
{
    struct requests *requests = CONTAINER_OF(timer, struct requests, repeat);

    for (const struct ask *ask = requests->asks; ask != NULL; ask = ask->hh.next)
        announce(requests, ask);
    if (requests->asks != NULL)
        timer_start(timer, ASK_REPEAT_MS);
}

static void take_asks(struct requests *requests, const struct znode *folder)
{
    asks_update(&requests->asks, folder, clock_monotonic_ms());
    for (const struct ask *ask = requests->asks; ask != NULL; ask = ask->hh.next)
        if (ask->is_new)
            announce(requests, ask);
    if (requests->asks != NULL && !timer_pending(&requests->repeat))
        timer_start(&requests->repeat, ASK_REPEAT_MS);
}

/* Anything but a trigger is a person's edit, which the next trigger overwrites. */
static void take_trigger(struct requests *requests, const struct correspondent *group,
                         const struct znode *node)
{
    struct rebalance trigger;
    struct error err;

    if (group->followed && node->status == ZK_OK &&
        rebalance_decode(node->data, &requests->arena, &trigger, &err))
        requests->events->triggered(requests->context, group->id, &trigger);
}

static void end_round(struct requests *requests)
{
    EACH(turn, requests->round) {
        struct correspondent *group = turn->group;
        if (has_writes(group))
            line_up(requests, group);
        else if (!group->followed && !group->in_line)
            free_group(requests, group);
    }
    VEC_FREE(requests->round);
    VEC_FREE(requests->ops);
    arena_free(&requests->arena);
    requests->busy = false;
    start_soon(requests);
}

static void settle(const struct turn *turn)
{
    if (turn->edits != turn->group->edits)
        return;
    set_request(turn->group, NULL, false);
    turn->group->clear_asks = false;
}

static void complain(struct requests *requests, const char *path, enum zk_status status)
{
    int64_t now_ms = clock_monotonic_ms();

    if (now_ms < requests->complain_at_ms)
        return;
    requests->complain_at_ms = now_ms + REFUSAL_PAUSE_MS;
    LOG_WARN("cannot write %s: %s; no rebalance will come of it", path, zk_status_text(status));
}

/* One znode that cannot be written must not hold up the other groups. */
static void give_up(struct requests *requests, struct zk_outcome outcome)
{
    const char *path = requests->ops.items[outcome.failed_op].path;
    struct ask *ask = asks_find(requests->asks, path);
    const struct turn *turn = requests->round.items;

    while (outcome.failed_op >= turn->ops_end)
        turn++;
    if (ask != NULL)
        ask->stuck = true;
    complain(requests, path, outcome.status);
    settle(turn);
}

static void on_written(void *context, struct zk_outcome outcome)
{
    struct requests *requests = context;

    if (outcome.status == ZK_OK) {
        EACH(turn, requests->round)
            settle(turn);
        EACH(op, requests->ops) {
            struct ask *ask = asks_find(requests->asks, op->path);
            if (ask != NULL)
                asks_remove(&requests->asks, ask);
        }
    } else if (outcome.status != ZK_LOST && outcome.status != ZK_NO_NODE &&
               outcome.status != ZK_NODE_EXISTS) {
        give_up(requests, outcome);
    }
    end_round(requests);
}

static void add_op(struct requests *requests, enum zk_op_kind kind, const char *folder,
                   const char *name, const char *value)
{
    VEC_PUSH(requests->ops, (struct zk_op){kind, path_child(&requests->arena, folder, name),
                                           slice_of(value), ZK_ANY_VERSION});
}

static bool is_listed(const struct znode *folder, const char *name)
{
    EACH(child, folder->children)
        if (strcmp(*child, name) == 0)
            return true;
    return false;
}

static void plan_writes(struct requests *requests, struct turn *turn, const struct znode *folder)
{
    const struct correspondent *group = turn->group;
    bool is_open = has_writes(group) && is_listed(folder, group->name);

    if (group->request != NULL)
        add_op(requests, is_open ? ZK_SET : ZK_CREATE, PATH_REBALANCE_REQUESTS, group->name,
               group->request);
    else if (group->withdraw && is_open)
        add_op(requests, ZK_DELETE, PATH_REBALANCE_REQUESTS, group->name, NULL);
    for (const struct ask *ask = requests->asks; group->clear_asks && ask != NULL;
         ask = ask->hh.next)
        if (!ask->stuck && strcmp(ask->group_name, group->name) == 0 &&
            requests->ops.count < ROUND_MAX_OPS)
            add_op(requests, ZK_DELETE, PATH_REBALANCE_GROUPS, ask->name, NULL);
    turn->edits = group->edits;
    turn->ops_end = requests->ops.count;
}

static void pause_after(struct requests *requests, enum zk_status status)
{
    LOG_WARN("cannot use " PATH_REBALANCE_REQUESTS " and " PATH_REBALANCE_GROUPS ": %s",
             zk_status_text(status));
    timer_start(&requests->refusal, REFUSAL_PAUSE_MS);
}

static void on_folders_made(void *context, struct zk_outcome outcome)
{
    struct requests *requests = context;

    if (outcome.status != ZK_OK)
        pause_after(requests, outcome.status);
    end_round(requests);
}

static void write_round(struct requests *requests, const struct znode *nodes)
{
    static const char *const folders[] = {PATH_REBALANCE_REQUESTS, PATH_REBALANCE_GROUPS};

    if (nodes[LOOK_REQUESTS].status == ZK_NO_NODE || nodes[LOOK_ASKS].status == ZK_NO_NODE) {
        zk_make_paths(requests->scope, folders, ARRAY_LEN(folders), on_folders_made);
        return;
    }
    if (nodes[LOOK_REQUESTS].status != ZK_OK) {
        pause_after(requests, nodes[LOOK_REQUESTS].status);
        end_round(requests);
        return;
    }
    take_asks(requests, &nodes[LOOK_ASKS]);
    EACH(turn, requests->round)
        plan_writes(requests, turn, &nodes[LOOK_REQUESTS]);
    zk_write(requests->scope, requests->ops.items, requests->ops.count, on_written);
}

static void on_read(void *context, const struct znode *nodes)
{
    struct requests *requests = context;
    const struct znode *trigger = &nodes[LOOK_COUNT];

    if (requests->paused) {
        end_round(requests);
        return;
    }
    EACH(turn, requests->round)
        if (turn->reads_trigger)
            take_trigger(requests, turn->group, trigger++);
    write_round(requests, nodes);
}

static void start_round(struct requests *requests)
{
    struct zk_read reads[LOOK_COUNT + ROUND_MAX_GROUPS] = {
        [LOOK_REQUESTS] = {.path = PATH_REBALANCE_REQUESTS, .children = true},
        [LOOK_ASKS] = {.path = PATH_REBALANCE_GROUPS, .children = true, .watch = true},
    };
    size_t count = LOOK_COUNT;

    while (requests->line != NULL && requests->round.count < ROUND_MAX_GROUPS) {
        struct correspondent *group = requests->line;
        DL_DELETE(requests->line, group);
        VEC_PUSH(requests->round,
                 (struct turn){.group = group, .reads_trigger = group->trigger_stale});
        if (group->trigger_stale)
            reads[count++] = (struct zk_read){.path = path_trigger(&requests->arena, group->name),
                                              .watch = group->watched};
        group->in_line = group->trigger_stale = false;
    }
    requests->asks_stale = false;
    requests->busy = true;
    zk_read(requests->scope, reads, count, on_read);
}

static void on_start(struct task *task)
{
    struct requests *requests = CONTAINER_OF(task, struct requests, start);

    if (!requests->busy && !requests->paused && !timer_pending(&requests->refusal) &&
        (requests->line != NULL || requests->asks_stale))
        start_round(requests);
}

static void on_refusal_over(struct timer *timer)
{
    struct requests *requests = CONTAINER_OF(timer, struct requests, refusal);

    requests->asks_stale = true;
    start_soon(requests);
}

static void on_changed(void *context, const char *path)
{
    static const char prefix[] = PATH_CONSUMERS "/";
    struct requests *requests = context;
    struct correspondent *group = NULL;

    if (path != NULL && strcmp(path, PATH_REBALANCE_GROUPS) == 0) {
        requests->asks_stale = true;
        start_soon(requests);
    } else if (path != NULL && strncmp(path, prefix, strlen(prefix)) == 0) {
        const char *name = path + strlen(prefix);
        size_t len = strcspn(name, "/");
        HASH_FIND(hh, requests->groups, name, len, group);
    }
    if (group != NULL && group->watched) {
        group->trigger_stale = true;
        line_up(requests, group);
    }
}

void requests_pause(struct requests *requests)
{
    requests->paused = true;
    timer_stop(&requests->repeat);
}

void requests_resume(struct requests *requests)
{
    requests->paused = false;
    requests->asks_stale = true;
    for (struct correspondent *group = requests->groups; group != NULL; group = group->hh.next) {
        group->trigger_stale = group->followed;
        line_up(requests, group);
    }
    start_soon(requests);
}

struct requests *requests_new(struct zk *zk, const struct liaison_events *events, void *context)
{
    static const struct zk_listener listener = {.changed = on_changed};
    struct requests *requests = xmalloc(sizeof *requests);

    *requests = (struct requests){.loop = zk_loop(zk),
                                  .events = events,
                                  .context = context,
                                  .paused = true,
                                  .start.run = on_start};
    requests->scope = zk_scope_new(zk, &listener, requests);
    timer_init(&requests->repeat, requests->loop, on_repeat);
    timer_init(&requests->refusal, requests->loop, on_refusal_over);
    return requests;
}

void requests_free(struct requests *requests)
{
    struct correspondent *group, *next_group;
    struct ask *ask, *next_ask;

    end_round(requests);
    zk_scope_free(requests->scope);
    loop_cancel(requests->loop, &requests->start);
    timer_stop(&requests->repeat);
    timer_stop(&requests->refusal);
    HASH_ITER(hh, requests->groups, group, next_group)
        free_group(requests, group);
    HASH_ITER(hh, requests->asks, ask, next_ask)
        asks_remove(&requests->asks, ask);
    free(requests);
}

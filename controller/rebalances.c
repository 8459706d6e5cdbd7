/* A round reads some requests and the znodes that their triggers need, then writes each trigger in
 * the multi that deletes its request. So ZooKeeper alone says what is still owed, and whatever goes
 * wrong, be it a race, a lost reply or a change of controller, the remedy is to read again. */
#include "controller/rebalances.h"

#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/zk/group_znodes.h"
#include "common/zk/names.h"
#include "common/zk/paths.h"

enum {
    ROUND_MAX_REQUESTS = 64,
    ROUND_MAX_NAME_BYTES = 64 * 1024,
    BROKERS_WAIT_MS = 1000,
    REFUSAL_PAUSE_MS = 10000,
    FENCE_OP = 0,
};

/* What is read for each request. */
enum look {
    LOOK_REQUEST,
    LOOK_GROUP,
    LOOK_TRIGGER,
    LOOK_COUNT,
};

enum stage {
    STAGE_IDLE,
    STAGE_LISTING,
    STAGE_READING,
    STAGE_DECIDED,
    STAGE_WRITING,
    STAGE_FENCED, /* The election is about to end the tenure. */
};

struct request {
    int64_t due_at_ms;
    uint64_t due_at_seq; /* It is also due once the brokers have applied this, unless it is 0. */
    int64_t held_zxid;   /* The value for which the wait for the brokers has begun. */
    size_t ops_end;      /* Where its part of the round's multi ends; 0 if it has none. */
    bool changed;        /* Since its read was asked for. */
    UT_hash_handle hh;
    char name[];
};

struct rebalances {
    struct machine_spec spec;
    struct request *requests; /* Oldest first. */
    bool listing_stale;
    int64_t list_at_ms;
    int64_t wake_at_ms;

    enum stage stage;
    VEC(struct request *) round;
    VEC(struct zk_read) reads;
    VEC(struct zk_op) ops;
    struct arena arena;
};

struct rebalances *rebalances_new(const struct machine_spec *spec)
{
    struct rebalances *rebalances = xmalloc(sizeof *rebalances);

    *rebalances = (struct rebalances){.spec = *spec, .listing_stale = true, .wake_at_ms = NEVER};
    return rebalances;
}

static struct request *find(struct rebalances *rebalances, const char *name)
{
    struct request *request;

    HASH_FIND_STR(rebalances->requests, name, request);
    return request;
}

static void forget(struct rebalances *rebalances, struct request *request)
{
    INVARIANT(rebalances->requests != NULL);
    HASH_DEL(rebalances->requests, request);
    free(request);
}

static void end_round(struct rebalances *rebalances)
{
    VEC_FREE(rebalances->round);
    VEC_FREE(rebalances->reads);
    VEC_FREE(rebalances->ops);
    arena_free(&rebalances->arena);
    rebalances->stage = STAGE_IDLE;
}

void rebalances_free(struct rebalances *rebalances)
{
    struct request *request = rebalances->requests;

    end_round(rebalances);
    HASH_CLEAR(hh, rebalances->requests);
    while (request != NULL) {
        struct request *next = request->hh.next;
        free(request);
        request = next;
    }
    free(rebalances);
}

void rebalances_znode_changed(struct rebalances *rebalances, const char *path)
{
    if (path == NULL || strcmp(path, PATH_REBALANCE_REQUESTS) == 0) {
        rebalances->listing_stale = true;
        return;
    }
    const char *name = path_child_name(path, PATH_REBALANCE_REQUESTS);
    struct request *request = name != NULL ? find(rebalances, name) : NULL;
    if (request != NULL)
        request->changed = true;
}

/* A missing parent is the coordinators' to make, and the watch will tell. */
static void take_listing(struct rebalances *rebalances, const struct znode *node, int64_t now_ms)
{
    if (node->status != ZK_OK && node->status != ZK_NO_NODE) {
        rebalances->spec.log("WARN", "the controller cannot list " PATH_REBALANCE_REQUESTS ": %s",
                             zk_status_text(node->status));
        rebalances->listing_stale = true;
        rebalances->list_at_ms = now_ms + REFUSAL_PAUSE_MS;
    }
    EACH(name, node->children) {
        if (find(rebalances, *name) != NULL)
            continue;
        size_t size = strlen(*name) + 1;
        struct request *request = xcalloc(1, sizeof *request + size);
        memcpy(request->name, *name, size);
        HASH_ADD_STR(rebalances->requests, name, request);
    }
}

static void set_aside(struct rebalances *rebalances, struct request *request, enum zk_status status,
                      int64_t now_ms)
{
    rebalances->spec.log("WARN", "cannot answer " PATH_REBALANCE_REQUESTS "/%.300s: %s",
                         request->name, zk_status_text(status));
    request->due_at_ms = now_ms + REFUSAL_PAUSE_MS;
    request->due_at_seq = 0;
}

/* A member that rejoined before its broker knew of new partitions would not be given them. */
static bool hold_for_brokers(struct request *request, const struct znode *node,
                             struct moment moment)
{
    if (request->held_zxid != node->modified_zxid) {
        request->held_zxid = node->modified_zxid;
        request->due_at_seq = moment.brokers.decided_seq;
        request->due_at_ms = moment.now_ms + BROKERS_WAIT_MS;
    }
    return moment.now_ms < request->due_at_ms && moment.brokers.applied_seq < request->due_at_seq;
}

static void add_op(struct rebalances *rebalances, enum zk_op_kind kind, const char *path,
                   struct slice data, int32_t version)
{
    VEC_PUSH(rebalances->ops, (struct zk_op){kind, path, data, version});
}

static bool decode_request(const struct request *request, struct slice data, struct arena *arena,
                           struct rebalance *out, struct error *err)
{
    if (strlen(request->name) > ZNODE_NAME_MAX_BYTES)
        return fail(err, ERR_INVALID_REQUEST, "its name is too long to be a group's");
    return rebalance_decode(data, arena, out, err);
}

static void answer(struct rebalances *rebalances, struct request *request,
                   const struct zk_read *reads, const struct znode *nodes, struct moment moment)
{
    const struct znode *node = &nodes[LOOK_REQUEST];
    struct rebalance asked;
    struct error err;

    if (!decode_request(request, node->data, &rebalances->arena, &asked, &err)) {
        rebalances->spec.log("WARN", "removing " PATH_REBALANCE_REQUESTS "/%.300s: %s",
                             request->name, err.message);
    } else if (asked.cause == CAUSE_TOPIC && hold_for_brokers(request, node, moment)) {
        return;
    } else {
        if (nodes[LOOK_GROUP].status == ZK_NO_NODE)
            add_op(rebalances, ZK_CREATE, reads[LOOK_GROUP].path, SLICE_EMPTY, 0);
        add_op(rebalances, nodes[LOOK_TRIGGER].status == ZK_NO_NODE ? ZK_CREATE : ZK_SET,
               reads[LOOK_TRIGGER].path,
               rebalance_trigger_encode(&asked, rebalances->spec.broker_id, moment.wall_ms,
                                        &rebalances->arena),
               ZK_ANY_VERSION);
    }
    /* The version keeps a request that has replaced this one from going unanswered. */
    add_op(rebalances, ZK_DELETE, reads[LOOK_REQUEST].path, SLICE_EMPTY, node->version);
    request->ops_end = rebalances->ops.count;
}

static void decide(struct rebalances *rebalances, const struct znode *nodes, struct moment moment)
{
    size_t kept = 0;

    add_op(rebalances, ZK_CHECK, PATH_CONTROLLER_EPOCH, SLICE_EMPTY,
           rebalances->spec.epoch_version);
    if (nodes[rebalances->reads.count - 1].status == ZK_NO_NODE)
        add_op(rebalances, ZK_CREATE, PATH_CONSUMERS, SLICE_EMPTY, 0);
    for (size_t i = 0; i < rebalances->round.count; i++) {
        struct request *request = rebalances->round.items[i];
        size_t first = i * LOOK_COUNT;
        enum zk_status status = nodes[first + LOOK_REQUEST].status;

        if (status == ZK_NO_NODE) {
            forget(rebalances, request);
            continue;
        }
        request->ops_end = 0;
        if (status == ZK_OK)
            answer(rebalances, request, &rebalances->reads.items[first], &nodes[first], moment);
        else
            set_aside(rebalances, request, status, moment.now_ms);
        if (request->ops_end > 0)
            rebalances->round.items[kept++] = request;
    }
    rebalances->round.count = kept;
}

void rebalances_read_done(struct rebalances *rebalances, const struct znode *nodes,
                          struct moment moment)
{
    if (rebalances->stage == STAGE_LISTING)
        take_listing(rebalances, &nodes[0], moment.now_ms);
    else
        decide(rebalances, nodes, moment);
    if (rebalances->round.count > 0)
        rebalances->stage = STAGE_DECIDED;
    else
        end_round(rebalances);
}

/* Only the last request of a round can have a name long enough to make the multi too large. */
static struct request *culprit(const struct rebalances *rebalances, struct zk_outcome outcome)
{
    EACH(request, rebalances->round)
        if (outcome.status != ZK_TOO_LARGE && outcome.failed_op < (*request)->ops_end)
            return *request;
    return rebalances->round.items[rebalances->round.count - 1];
}

void rebalances_write_done(struct rebalances *rebalances, struct zk_outcome outcome,
                           struct moment moment)
{
    bool fenced = false;

    switch (outcome.status) {
    case ZK_OK:
        EACH(request, rebalances->round)
            forget(rebalances, *request);
        break;
    case ZK_NO_NODE:
    case ZK_NODE_EXISTS:
    case ZK_BAD_VERSION:
        fenced = outcome.failed_op == FENCE_OP;
        break;
    case ZK_LOST:
        break;
    default:
        set_aside(rebalances, culprit(rebalances, outcome), outcome.status, moment.now_ms);
    }
    end_round(rebalances);
    if (fenced)
        rebalances->stage = STAGE_FENCED;
}

static bool is_due(const struct request *request, struct moment moment)
{
    return request->changed || moment.now_ms >= request->due_at_ms ||
           (request->due_at_seq > 0 && moment.brokers.applied_seq >= request->due_at_seq);
}

static void add_read(struct rebalances *rebalances, const char *path, bool children, bool watch)
{
    VEC_PUSH(rebalances->reads, (struct zk_read){path, .children = children, .watch = watch});
}

static bool plan_round(struct rebalances *rebalances, struct moment moment)
{
    struct arena *arena = &rebalances->arena;
    size_t bytes = 0;

    for (struct request *request = rebalances->requests;
         request != NULL && rebalances->round.count < ROUND_MAX_REQUESTS &&
         bytes < ROUND_MAX_NAME_BYTES;
         request = request->hh.next) {
        if (!is_due(request, moment)) {
            rebalances->wake_at_ms = MIN(rebalances->wake_at_ms, request->due_at_ms);
            continue;
        }
        request->changed = false;
        bytes += strlen(request->name);
        VEC_PUSH(rebalances->round, request);
        /* Watched, since one that is held may be replaced by one that must not wait. */
        add_read(rebalances, path_child(arena, PATH_REBALANCE_REQUESTS, request->name), false,
                 true);
        add_read(rebalances, path_child(arena, PATH_CONSUMERS, request->name), false, false);
        add_read(rebalances, path_trigger(arena, request->name), false, false);
    }
    if (rebalances->round.count == 0)
        return false;
    add_read(rebalances, PATH_CONSUMERS, false, false);
    rebalances->stage = STAGE_READING;
    return true;
}

static bool plan_listing(struct rebalances *rebalances, int64_t now_ms)
{
    if (!rebalances->listing_stale)
        return false;
    if (now_ms < rebalances->list_at_ms) {
        rebalances->wake_at_ms = MIN(rebalances->wake_at_ms, rebalances->list_at_ms);
        return false;
    }
    rebalances->listing_stale = false;
    add_read(rebalances, PATH_REBALANCE_REQUESTS, true, true);
    rebalances->stage = STAGE_LISTING;
    return true;
}

bool rebalances_next_effect(struct rebalances *rebalances, struct moment moment,
                            struct effect *effect)
{
    rebalances->wake_at_ms = NEVER;
    if (rebalances->stage == STAGE_DECIDED) {
        rebalances->stage = STAGE_WRITING;
        *effect = (struct effect){
            .kind = EFFECT_WRITE, .ops = rebalances->ops.items, .count = rebalances->ops.count};
        return true;
    }
    /* Listing last means that a storm is listed once, and not once a round. */
    if (rebalances->stage != STAGE_IDLE ||
        !(plan_round(rebalances, moment) || plan_listing(rebalances, moment.now_ms)))
        return false;
    *effect = (struct effect){
        .kind = EFFECT_READ, .reads = rebalances->reads.items, .count = rebalances->reads.count};
    return true;
}

int64_t rebalances_wake_at_ms(const struct rebalances *rebalances)
{
    return rebalances->wake_at_ms;
}

/* Every step starts from a fresh look at both znodes. /controller_epoch is read first and every
 * write checks its version, so a write can only ever remove the /controller that was seen. */
#include "controller/election.h"

#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"

enum {
    REFUSAL_PAUSE_MS = 5000
};

enum look {
    LOOK_EPOCH,
    LOOK_CONTROLLER,
    LOOK_COUNT,
};

struct election {
    struct zk *zk;
    struct zk_scope *scope;
    int32_t broker_id;
    const struct election_events *events;
    void *context;

    bool in_office;
    int32_t epoch; /* The highest that was seen or won. */
    int32_t epoch_version;
    int32_t claimed_epoch; /* 0 if the write under way is no claim. */
    bool busy;
    bool look_again;
    struct timer pause;
};

static const struct zk_read looks[LOOK_COUNT] = {
    [LOOK_EPOCH] = {.path = PATH_CONTROLLER_EPOCH, .watch = true},
    [LOOK_CONTROLLER] = {.path = PATH_CONTROLLER, .watch = true},
};

static void look(struct election *election);

static bool held_by_session(const struct zk *zk, const struct znode *node)
{
    return node->owner != 0 && node->owner == zk_session_id(zk);
}

static void depose(struct election *election)
{
    if (!election->in_office)
        return;
    election->in_office = false;
    election->events->deposed(election->context);
}

static void pause_after(struct election *election, enum zk_status status)
{
    LOG_WARN("cannot stand for controller: %s", zk_status_text(status));
    election->busy = false;
    timer_start(&election->pause, REFUSAL_PAUSE_MS);
}

static void on_written(void *context, struct zk_outcome outcome)
{
    struct election *election = context;

    if (outcome.status == ZK_DENIED || outcome.status == ZK_REFUSED ||
        outcome.status == ZK_NOT_EMPTY) {
        pause_after(election, outcome.status);
        return;
    }
    election->busy = false;
    if (outcome.status == ZK_OK && election->claimed_epoch > 0) {
        election->in_office = true;
        election->epoch = election->claimed_epoch;
        election->epoch_version = outcome.version;
        election->events->elected(election->context, election->epoch, election->epoch_version);
    }
    look(election);
}

static void claim(struct election *election, const struct znode *nodes)
{
    struct arena arena = {0};
    struct zk_op ops[3];
    size_t count = 0;

    election->claimed_epoch = nodes[LOOK_EPOCH].status == ZK_OK ? election->epoch + 1 : 0;
    if (election->claimed_epoch == 0) {
        ops[count++] = (struct zk_op){.kind = ZK_CREATE,
                                      .path = PATH_CONTROLLER_EPOCH,
                                      .data = arena_printf(&arena, "%d", election->epoch)};
    } else {
        ops[count++] = (struct zk_op){ZK_SET, PATH_CONTROLLER_EPOCH,
                                      arena_printf(&arena, "%d", election->claimed_epoch),
                                      nodes[LOOK_EPOCH].version};
        if (nodes[LOOK_CONTROLLER].status == ZK_OK)
            ops[count++] = (struct zk_op){
                .kind = ZK_DELETE, .path = PATH_CONTROLLER, .version = ZK_ANY_VERSION};
        ops[count++] = (struct zk_op){
            .kind = ZK_CREATE_EPHEMERAL,
            .path = PATH_CONTROLLER,
            .data = controller_znode_encode(election->broker_id, clock_wall_ms(), &arena)};
    }
    zk_write(election->scope, ops, count, on_written);
    arena_free(&arena);
}

/* Each election writes the znode once, so its version stands in for a value that was spoilt. */
static void note_epoch(struct election *election, const struct znode *node)
{
    int64_t epoch = 0;

    if (node->status == ZK_OK &&
        (!slice_to_int64(node->data, &epoch) || epoch < 0 || epoch > INT32_MAX / 2)) {
        LOG_WARN(PATH_CONTROLLER_EPOCH " does not hold an epoch; the next controller replaces it");
        epoch = node->version;
    }
    election->epoch = MAX(election->epoch, (int32_t)epoch);
}

/* Nobody acts on a /controller that was made by hand, or on one of our own while we are out of
 * office. We are registered, so one that bears our id is ours, if only from an earlier life. */
static bool is_vacant(const struct election *election, const struct znode *node)
{
    int32_t holder;
    struct error err;

    if (node->owner == 0 || held_by_session(election->zk, node))
        return true;
    if (controller_znode_decode(node->data, &holder, &err))
        return holder == election->broker_id;
    LOG_WARN("ignoring the value of " PATH_CONTROLLER ": %s", err.message);
    return false;
}

static void on_looked(void *context, const struct znode *nodes)
{
    struct election *election = context;
    const struct znode *epoch = &nodes[LOOK_EPOCH];

    for (size_t i = 0; i < LOOK_COUNT; i++) {
        if (nodes[i].status != ZK_OK && nodes[i].status != ZK_NO_NODE) {
            pause_after(election, nodes[i].status);
            return;
        }
    }
    note_epoch(election, epoch);
    if (!held_by_session(election->zk, &nodes[LOOK_CONTROLLER]) || epoch->status != ZK_OK ||
        epoch->version != election->epoch_version)
        depose(election);
    if (!election->in_office && is_vacant(election, &nodes[LOOK_CONTROLLER])) {
        claim(election, nodes);
        return;
    }
    election->busy = false;
    if (election->look_again)
        look(election);
}

static void look(struct election *election)
{
    election->look_again = election->busy;
    if (election->busy)
        return;
    election->busy = true;
    zk_read(election->scope, looks, LOOK_COUNT, on_looked);
}

static void on_changed(void *context, const char *path)
{
    if (path == NULL || strcmp(path, PATH_CONTROLLER) == 0 ||
        strcmp(path, PATH_CONTROLLER_EPOCH) == 0)
        look(context);
}

static void on_expired(void *context)
{
    depose(context);
}

static void on_pause_over(struct timer *timer)
{
    look(CONTAINER_OF(timer, struct election, pause));
}

struct election *election_start(struct zk *zk, int32_t broker_id,
                                const struct election_events *events, void *context)
{
    static const struct zk_listener listener = {.changed = on_changed, .expired = on_expired};
    struct election *election = xmalloc(sizeof *election);

    *election =
        (struct election){.zk = zk, .broker_id = broker_id, .events = events, .context = context};
    election->scope = zk_scope_new(zk, &listener, election);
    timer_init(&election->pause, zk_loop(zk), on_pause_over);
    look(election);
    return election;
}

void election_stand_again(struct election *election)
{
    election->in_office = false;
    look(election);
}

/* What outlives an election, to give up /controller. */
struct withdrawal {
    struct zk *zk;
    struct zk_scope *scope;
    int32_t epoch_version;
};

static void withdrawal_free(void *context)
{
    struct withdrawal *withdrawal = context;

    zk_scope_free(withdrawal->scope);
    free(withdrawal);
}

static void withdraw(struct withdrawal *withdrawal);

static void on_withdrawn(void *context, struct zk_outcome outcome)
{
    if (outcome.status == ZK_LOST)
        withdraw(context);
    else
        withdrawal_free(context);
}

static void withdraw(struct withdrawal *withdrawal)
{
    const struct zk_op ops[] = {
        {.kind = ZK_CHECK, .path = PATH_CONTROLLER_EPOCH, .version = withdrawal->epoch_version},
        {.kind = ZK_DELETE, .path = PATH_CONTROLLER, .version = ZK_ANY_VERSION},
    };

    zk_write(withdrawal->scope, ops, ARRAY_LEN(ops), on_withdrawn);
}

static void on_last_look(void *context, const struct znode *nodes)
{
    struct withdrawal *withdrawal = context;

    withdrawal->epoch_version = nodes[LOOK_EPOCH].version;
    if (held_by_session(withdrawal->zk, &nodes[LOOK_CONTROLLER]))
        withdraw(withdrawal);
    else
        withdrawal_free(withdrawal);
}

void election_stop(struct election *election)
{
    static const struct zk_listener listener = {.closing = withdrawal_free};
    struct withdrawal *withdrawal = xmalloc(sizeof *withdrawal);

    /* Being out of office proves nothing: a claim may be on its way, and this read follows it. */
    *withdrawal = (struct withdrawal){.zk = election->zk};
    withdrawal->scope = zk_scope_new(election->zk, &listener, withdrawal);
    zk_read(withdrawal->scope, looks, LOOK_COUNT, on_last_look);

    zk_scope_free(election->scope);
    timer_stop(&election->pause);
    free(election);
}

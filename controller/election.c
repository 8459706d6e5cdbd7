/* Every step starts from a fresh look at the znodes. /controller_epoch is read first and every
 * write checks its version, so a write can only ever remove the /controller that was seen.
 *
 * Anyone may delete /controller_epoch or save an old value in it. So a claim also records its epoch
 * in /rookery/tenure, and replaces that znode's child with one named for the epoch. A version can
 * repeat, but that name cannot, and the controller's writes need both. An epoch that has got ahead
 * of that record is one of Kafka's, which the claim notes for the machine. */
#include "controller/election.h"

#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"
#include "controller/state_census.h"

enum {
    REFUSAL_PAUSE_MS = 5000,
    EPOCH_MAX = INT32_MAX / 2, /* Of one that is written by hand, so that there is room to rise. */
};

enum look {
    LOOK_EPOCH,
    LOOK_TENURE,
    LOOK_CONTROLLER,
    LOOK_HOLDERS,
    LOOK_KAFKA_EPOCH,
    LOOK_COUNT,
};

struct election {
    struct zk *zk;
    struct zk_scope *scope;
    int32_t broker_id;
    const struct election_events *events;
    void *context;

    bool in_office;
    int32_t epoch; /* Of the last claim. */
    int32_t epoch_version;
    int64_t claimed_at_ms;
    struct state_census *census; /* NULL unless one is under way. */
    bool census_taken;           /* For the next look only. */
    int64_t holder_session;      /* Of /controller, at the last look. */
    bool java_holds;             /* Likewise. */
    struct sighting victim;      /* The crashed holder; its session is 0 if there is none. */
    bool busy;
    bool look_again;
    struct timer pause;
};

static const struct zk_read looks[LOOK_COUNT] = {
    [LOOK_EPOCH] = {.path = PATH_CONTROLLER_EPOCH, .watch = true},
    [LOOK_TENURE] = {.path = PATH_TENURE, .watch = true},
    [LOOK_CONTROLLER] = {.path = PATH_CONTROLLER, .watch = true},
    [LOOK_HOLDERS] = {.path = PATH_TENURE, .children = true, .watch = true},
    [LOOK_KAFKA_EPOCH] = {.path = PATH_KAFKA_EPOCH},
};

/* The highest that was seen or won. An election ends with its registration, but the broker goes on
 * refusing orders of a lower epoch for as long as it runs. */
static _Thread_local int32_t highest_epoch;

static void look(struct election *election);

static const char *path_tenure(struct arena *arena, int32_t epoch)
{
    return (const char *)arena_printf(arena, PATH_TENURE "/%d", epoch).data;
}

static bool held_by_session(const struct zk *zk, const struct znode *node)
{
    return node->owner != 0 && node->owner == zk_session_id(zk);
}

/* -1 if the znode holds none. */
static int64_t number_in(const struct znode *node)
{
    int64_t number;

    return slice_to_int64(node->data, &number) && number >= 0 ? number : -1;
}

static bool last_was_kafkas(const struct znode *nodes)
{
    int64_t epoch = number_in(&nodes[LOOK_EPOCH]);

    return epoch == highest_epoch && epoch > number_in(&nodes[LOOK_TENURE]);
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
        outcome.status == ZK_NOT_EMPTY || outcome.status == ZK_TOO_LARGE) {
        pause_after(election, outcome.status);
        return;
    }
    election->busy = false;
    look(election);
}

static void on_claimed(void *context, struct zk_outcome outcome)
{
    struct election *election = context;

    if (outcome.status == ZK_OK) {
        election->in_office = true;
        election->epoch_version = outcome.version;
        highest_epoch = election->epoch;
        election->events->elected(election->context, election->epoch, election->epoch_version);
    }
    on_written(election, outcome);
}

static void claim(struct election *election, const struct znode *nodes)
{
    struct arena arena = {0};
    VEC(struct zk_op) ops = {0};

    election->epoch = highest_epoch + 1;
    election->claimed_at_ms = clock_wall_ms();
    struct slice epoch = arena_printf(&arena, "%d", election->epoch);
    struct slice self =
        controller_znode_encode(election->broker_id, election->claimed_at_ms, &arena);

    /* First, since the outcome has the version of the last znode that was set. */
    if (election->victim.session != 0) {
        struct zk_op eviction[EVICTION_OPS];

        LOG_WARN("controller %d refuses connections, so it has crashed; standing in its place",
                 election->victim.broker_id);
        eviction_ops(&election->victim, election->broker_id, &arena, eviction);
        for (size_t i = 0; i < EVICTION_OPS; i++)
            VEC_PUSH(ops, eviction[i]);
        election->victim.session = 0;
    }
    if (last_was_kafkas(nodes))
        VEC_PUSH(ops, (struct zk_op){nodes[LOOK_KAFKA_EPOCH].status == ZK_OK ? ZK_SET : ZK_CREATE,
                                     PATH_KAFKA_EPOCH, nodes[LOOK_EPOCH].data, ZK_ANY_VERSION});
    VEC_PUSH(ops, (struct zk_op){ZK_SET, PATH_TENURE, epoch, nodes[LOOK_TENURE].version});
    if (nodes[LOOK_EPOCH].status == ZK_NO_NODE)
        VEC_PUSH(ops, (struct zk_op){.kind = ZK_CREATE, .path = PATH_CONTROLLER_EPOCH});
    VEC_PUSH(ops, (struct zk_op){ZK_SET, PATH_CONTROLLER_EPOCH, epoch, nodes[LOOK_EPOCH].version});
    if (nodes[LOOK_CONTROLLER].status == ZK_OK)
        VEC_PUSH(ops, (struct zk_op){ZK_DELETE, PATH_CONTROLLER, {0}, ZK_ANY_VERSION});
    EACH(name, nodes[LOOK_HOLDERS].children) {
        int32_t held;
        if (path_number(*name, &held))
            VEC_PUSH(ops,
                     (struct zk_op){ZK_DELETE, path_tenure(&arena, held), {0}, ZK_ANY_VERSION});
    }
    VEC_PUSH(ops, (struct zk_op){ZK_CREATE_EPHEMERAL, PATH_CONTROLLER, self, 0});
    VEC_PUSH(ops, (struct zk_op){.kind = ZK_CREATE_EPHEMERAL,
                                 .path = path_tenure(&arena, election->epoch)});
    zk_write(election->scope, ops.items, ops.count, on_claimed);
    VEC_FREE(ops);
    arena_free(&arena);
}

static void on_census(void *context, int32_t epoch)
{
    struct election *election = context;

    election->census = NULL;
    election->census_taken = true;
    if (epoch <= EPOCH_MAX)
        highest_epoch = MAX(highest_epoch, epoch);
    election->busy = false;
    look(election);
}

static void note_epochs(const struct znode *nodes)
{
    int64_t epoch = number_in(&nodes[LOOK_EPOCH]);
    int64_t tenure = number_in(&nodes[LOOK_TENURE]);

    /* Elections may carry an epoch past the limit, and then the two agree. */
    if (tenure <= EPOCH_MAX || (tenure == epoch && tenure <= EPOCH_MAX + EPOCH_MAX / 2))
        highest_epoch = MAX(highest_epoch, (int32_t)tenure);
    if (epoch >= 0 && epoch <= MAX(EPOCH_MAX, highest_epoch)) {
        highest_epoch = MAX(highest_epoch, (int32_t)epoch);
    } else if (nodes[LOOK_EPOCH].status == ZK_OK) {
        LOG_WARN(PATH_CONTROLLER_EPOCH " does not hold an epoch; the next controller replaces it");
        /* Each election writes the znode once, so its version is a lower bound. */
        highest_epoch = MAX(highest_epoch, nodes[LOOK_EPOCH].version);
    }
}

static bool tenure_stands(const struct election *election, const struct znode *nodes)
{
    bool listed = false;

    EACH(name, nodes[LOOK_HOLDERS].children) {
        int32_t held;
        listed |= path_number(*name, &held) && held == election->epoch;
    }
    return listed && held_by_session(election->zk, &nodes[LOOK_CONTROLLER]) &&
           nodes[LOOK_EPOCH].version == election->epoch_version &&
           number_in(&nodes[LOOK_EPOCH]) == election->epoch &&
           number_in(&nodes[LOOK_TENURE]) == election->epoch;
}

/* Nobody acts on a /controller that was made by hand, or on one of our own while we are out of
 * office. We are registered, so one that bears our id is ours, if only from an earlier life. And
 * the broker would not obey a controller whose epoch is lower than one that it has seen. */
static bool is_vacant(const struct election *election, const struct znode *nodes)
{
    const struct znode *node = &nodes[LOOK_CONTROLLER];
    int32_t holder;
    struct error err;

    if (node->owner == 0 || node->owner == election->victim.session ||
        held_by_session(election->zk, node) || number_in(&nodes[LOOK_EPOCH]) < highest_epoch)
        return true;
    if (controller_znode_decode(node->data, &holder, &err))
        return holder == election->broker_id;
    LOG_WARN("ignoring the value of " PATH_CONTROLLER ": %s", err.message);
    return false;
}

/* Unless both records bear each other out, the states may know of a higher epoch than either. */
static void stand(struct election *election, const struct znode *nodes, bool census_taken)
{
    bool agreed = number_in(&nodes[LOOK_EPOCH]) == highest_epoch &&
                  number_in(&nodes[LOOK_TENURE]) == highest_epoch;

    if (nodes[LOOK_TENURE].status == ZK_NO_NODE)
        zk_make_paths(election->scope, (const char *[]){PATH_TENURE}, 1, on_written);
    else if (agreed || census_taken)
        claim(election, nodes);
    else
        election->census = state_census_start(election->zk, on_census, election);
}

/* Whether /controller has to be put right, in which case the write is on its way. */
static bool repair(struct election *election, const struct znode *node)
{
    struct arena arena = {0};
    const struct zk_op ops[] = {
        {ZK_CHECK, path_tenure(&arena, election->epoch), {0}, ZK_ANY_VERSION},
        {ZK_CHECK, PATH_CONTROLLER_EPOCH, {0}, election->epoch_version},
        {ZK_SET, PATH_CONTROLLER,
         controller_znode_encode(election->broker_id, election->claimed_at_ms, &arena),
         node->version},
    };
    bool changed = !slice_equal(node->data, ops[ARRAY_LEN(ops) - 1].data);

    if (changed) {
        LOG_WARN(PATH_CONTROLLER " was changed by someone else; writing it again");
        zk_write(election->scope, ops, ARRAY_LEN(ops), on_written);
    }
    arena_free(&arena);
    return changed;
}

static void note_holder(struct election *election, const struct znode *nodes)
{
    const struct znode *node = &nodes[LOOK_CONTROLLER];
    int32_t holder = -1;
    bool java = node->owner != 0 && last_was_kafkas(nodes) &&
                !controller_znode_offers_triggers(node->data) &&
                controller_znode_decode(node->data, &holder, &(struct error){0});

    if (java && !(election->java_holds && election->holder_session == node->owner))
        LOG_WARN("controller %d is a Java broker, so these are off: evicting crashed brokers, "
                 "electing from outside an ISR, recording lost data, triggering rebalances, "
                 "repairing edited znodes, /rookery/health, and alerts about topics and lost "
                 "brokers",
                 holder);
    election->java_holds = java;
    election->holder_session = node->owner;
}

static void on_looked(void *context, const struct znode *nodes)
{
    struct election *election = context;
    bool census_taken = election->census_taken;

    election->census_taken = false;
    for (size_t i = 0; i < LOOK_COUNT; i++) {
        if (nodes[i].status != ZK_OK && nodes[i].status != ZK_NO_NODE) {
            pause_after(election, nodes[i].status);
            return;
        }
    }
    note_epochs(nodes);
    note_holder(election, nodes);
    if (election->victim.session != election->holder_session)
        election->victim.session = 0;
    if (!tenure_stands(election, nodes))
        depose(election);
    if (!election->in_office && is_vacant(election, nodes)) {
        stand(election, nodes, census_taken);
    } else if (!election->in_office || !repair(election, &nodes[LOOK_CONTROLLER])) {
        election->busy = false;
        if (election->look_again)
            look(election);
    }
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
        strcmp(path, PATH_CONTROLLER_EPOCH) == 0 || strcmp(path, PATH_TENURE) == 0)
        look(context);
}

/* The evidence would be stale by the time that it could be used. */
static void on_disconnected(void *context)
{
    ((struct election *)context)->victim.session = 0;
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
    static const struct zk_listener listener = {
        .changed = on_changed, .disconnected = on_disconnected, .expired = on_expired};
    struct election *election = xmalloc(sizeof *election);

    *election =
        (struct election){.zk = zk, .broker_id = broker_id, .events = events, .context = context};
    election->scope = zk_scope_new(zk, &listener, election);
    timer_init(&election->pause, zk_loop(zk), on_pause_over);
    look(election);
    return election;
}

void election_fence(const struct election *election, struct zk_scope *scope)
{
    struct arena arena = {0};

    zk_scope_guard(scope, path_tenure(&arena, election->epoch));
    arena_free(&arena);
}

void election_take_over(struct election *election, const struct sighting *victim)
{
    if (victim->session != election->holder_session)
        return;
    election->victim = *victim;
    look(election);
}

bool election_lost_to_java(const struct election *election)
{
    return election->java_holds;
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

    state_census_cancel(election->census);
    zk_scope_free(election->scope);
    timer_stop(&election->pause);
    free(election);
}

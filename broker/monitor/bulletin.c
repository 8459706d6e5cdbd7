#include "broker/monitor/bulletin.h"

#include "common/base/containers.h"
#include "common/zk/paths.h"

enum {
    READ_GAP_MS = 400, /* However fast someone edits. */
    REFUSAL_PAUSE_MS = 30000,
    STRANGERS_MAX = 1000, /* Znodes that are read, other than those that this broker wants. */
    WRITE_MAX_OPS = 200,
    FENCE_OP = 0,
};

/* What an alert becomes if a person has put a child under it, which keeps it from being deleted. */
#define RESOLVED "{\"version\":1,\"resolved\":true}"

enum source {
    SOURCE_NONE,
    SOURCE_RAISED,
    SOURCE_PROBLEM,
    SOURCE_INCIDENT,
};

/* A znode that exists or should. */
struct entry {
    char *name;
    enum source source; /* SOURCE_NONE unless this broker wants it, as `wanted`. */
    struct alert wanted;
    struct arena wanted_arena;
    bool undated; /* Its znode has yet to be asked whether the problem is older. */
    bool renewed;

    bool listed;
    bool stored;
    bool has_children;
    struct slice data;
    bool readable; /* As `found`. */
    struct alert found;
    struct arena found_arena;

    int64_t refused_until_ms;
    UT_hash_handle hh;
};

struct bulletin {
    int32_t broker_id;
    bulletin_log *log;
    struct entry *entries;
    bool has_news;
    bool unsettled; /* What is wanted may differ from what is stored. */
    bool under_java;

    /* The controller's. */
    int32_t epoch; /* 0 on any other broker. */
    int32_t epoch_version;
    bool inheriting; /* It has yet to take over from what the last one wrote. */
    struct health health;

    struct {
        bool stored;
        char *data;
        int64_t refused_until_ms;
    } health_znode;
    bool has_parent;

    enum {
        STEP_NONE,
        STEP_LISTING,
        STEP_LISTED,
        STEP_READING,
        STEP_READ, /* A write goes next, even if something has changed again. */
        STEP_WRITING,
    } step;
    bool stale;
    int64_t read_at_ms;
    int64_t paused_until_ms;
    VEC(struct zk_read) reads;
    VEC(struct zk_op) ops;
    struct arena step_arena;
};

#define EACH_ENTRY(entry, bulletin) \
    for (struct entry *entry = (bulletin)->entries; (entry) != NULL; (entry) = (entry)->hh.next)

static struct entry *find(const struct bulletin *b, const char *name)
{
    struct entry *entry;

    HASH_FIND_STR(b->entries, name, entry);
    return entry;
}

static struct entry *get(struct bulletin *b, const char *name)
{
    struct entry *entry = find(b, name);

    if (entry == NULL) {
        entry = xcalloc(1, sizeof *entry);
        entry->name = xstrdup(name);
        HASH_ADD_KEYPTR(hh, b->entries, entry->name, strlen(name), entry);
    }
    return entry;
}

static void drop(struct bulletin *b, struct entry *entry)
{
    HASH_DEL(b->entries, entry);
    arena_free(&entry->wanted_arena);
    arena_free(&entry->found_arena);
    free(entry->name);
    free(entry);
}

static void note_change(struct bulletin *b)
{
    b->has_news = b->unsettled = true;
}

static bool is_live(const struct bulletin *b, int32_t id)
{
    EACH(live, b->health.brokers)
        if (*live == id)
            return true;
    return false;
}

/* Whether it is for this broker to write or remove. */
static bool is_ours(const struct bulletin *b, const struct entry *entry)
{
    int32_t owner = alert_name_owner(entry->name);

    return owner == b->broker_id || (b->under_java && owner == ALERT_BY_CONTROLLER) ||
           (b->epoch != 0 && (owner == ALERT_BY_CONTROLLER || !is_live(b, owner)));
}

/* What is wanted ------------------------------------------------------------------------------ */

static void want(struct bulletin *b, struct entry *entry, enum source source,
                 const struct alert *alert, struct instant now)
{
    int64_t since_ms = entry->source != SOURCE_NONE ? entry->wanted.since_ms : now.wall_ms;

    entry->undated |= entry->source == SOURCE_NONE;
    arena_free(&entry->wanted_arena);
    entry->wanted = alert_copy(alert, &entry->wanted_arena);
    entry->wanted.since_ms = since_ms;
    entry->source = source;
    entry->renewed = true;
    note_change(b);
}

static void unwant(struct bulletin *b, struct entry *entry)
{
    entry->source = SOURCE_NONE;
    note_change(b);
}

static void drop_idle(struct bulletin *b)
{
    struct entry *entry, *next;

    HASH_ITER(hh, b->entries, entry, next)
        if (entry->source == SOURCE_NONE && !entry->stored && !entry->listed)
            drop(b, entry);
}

static void want_only(struct bulletin *b, enum source source, struct alert_list alerts,
                      struct instant now)
{
    EACH_ENTRY(entry, b)
    entry->renewed = false;
    EACH(alert, alerts)
        want(b, get(b, alert->name), source, alert, now);
    EACH_ENTRY(entry, b)
    if (entry->source == source && !entry->renewed)
        unwant(b, entry);
    drop_idle(b);
}

static void want_incident(struct bulletin *b, struct alert alert, struct instant now)
{
    const struct entry *known = find(b, alert.name);
    struct arena arena = {0};
    size_t alike = 0;

    if (known != NULL && known->source == SOURCE_PROBLEM)
        return;
    EACH_ENTRY(entry, b)
    alike += entry != known && entry->source == SOURCE_INCIDENT && entry->wanted.kind == alert.kind;
    if (alike >= ALERTS_PER_KIND_MAX && (known == NULL || known->source == SOURCE_NONE))
        alert = alert_make(alert.kind, alert.by, slice_of(ALERT_SUBJECT_MORE),
                           arena_printf(&arena, "more %s alerts are only in the controller's log",
                                        alert_kind_name(alert.kind)),
                           &arena);
    alert.until_ms = now.wall_ms + INCIDENT_SHOWN_MS;

    struct entry *entry = get(b, alert.name);
    if (entry->source != SOURCE_PROBLEM)
        want(b, entry, SOURCE_INCIDENT, &alert, now);
    arena_free(&arena);
}

static struct alert departure_of(int32_t id, struct arena *arena)
{
    return alert_make(ALERT_BROKER_LOST, ALERT_BY_CONTROLLER, arena_printf(arena, "%d", id),
                      arena_printf(arena, "broker %d is down, and has no replicas", id), arena);
}

/* One with no replicas may have been retired, so its absence is shown only for a while. */
static void review_departures(struct bulletin *b, struct int32_list were_live, struct instant now)
{
    struct arena arena = {0};

    EACH(id, were_live)
        if (!is_live(b, *id))
            want_incident(b, departure_of(*id, &arena), now);
    EACH(id, b->health.brokers) {
        struct entry *entry = find(b, departure_of(*id, &arena).name);

        if (entry != NULL)
            unwant(b, entry);
    }
    arena_free(&arena);
}

void bulletin_raised(struct bulletin *b, struct alert_list raised, struct instant now)
{
    want_only(b, SOURCE_RAISED, raised, now);
}

void bulletin_deposed(struct bulletin *b)
{
    EACH_ENTRY(entry, b)
    if (entry->source != SOURCE_RAISED)
        unwant(b, entry);
    free(b->health.brokers.items);
    b->health = (struct health){0};
    b->epoch = 0;
    b->inheriting = false;
    note_change(b);
}

void bulletin_under_java(struct bulletin *b, bool under_java)
{
    if (under_java != b->under_java)
        note_change(b);
    b->under_java = under_java;
}

void bulletin_diagnosed(struct bulletin *b, const struct diagnosis *diagnosis, struct instant now)
{
    const struct int32_list *live = &diagnosis->health.brokers;

    if (diagnosis->epoch != b->epoch) {
        bulletin_deposed(b);
        b->epoch = diagnosis->epoch;
        b->epoch_version = diagnosis->epoch_version;
        b->inheriting = true;
        b->paused_until_ms = 0;
    }

    struct int32_list were_live = b->health.brokers;
    b->health = diagnosis->health;
    b->health.brokers.items = xmemdup(live->items, live->count * sizeof *live->items);
    want_only(b, SOURCE_PROBLEM, diagnosis->problems, now);
    EACH(incident, diagnosis->incidents)
        want_incident(b, *incident, now);
    review_departures(b, were_live, now);
    free(were_live.items);
    note_change(b);
}

void bulletin_expire(struct bulletin *b, struct instant now)
{
    EACH_ENTRY(entry, b)
    if (entry->source == SOURCE_INCIDENT && entry->wanted.until_ms <= now.wall_ms)
        unwant(b, entry);
}

static void inherit(struct bulletin *b, struct instant now)
{
    struct arena arena = {0};
    struct int32_list were_live = health_decode_brokers(slice_of(b->health_znode.data), &arena);

    b->inheriting = false;
    EACH_ENTRY(entry, b)
    {
        if (entry->source != SOURCE_NONE || !entry->readable ||
            entry->found.by != ALERT_BY_CONTROLLER || entry->found.until_ms <= now.wall_ms)
            continue;
        want(b, entry, SOURCE_INCIDENT, &entry->found, now);
        entry->wanted.until_ms = MIN(entry->found.until_ms, now.wall_ms + INCIDENT_SHOWN_MS);
    }
    review_departures(b, were_live, now);
    arena_free(&arena);
}

/* Reading ------------------------------------------------------------------------------------- */

static void begin_step(struct bulletin *b)
{
    VEC_FREE(b->reads);
    VEC_FREE(b->ops);
    arena_free(&b->step_arena);
}

static void plan_listing(struct bulletin *b, struct instant now)
{
    b->stale = false;
    b->read_at_ms = now.ms + READ_GAP_MS;
    b->step = STEP_LISTING;
    VEC_PUSH(b->reads, (struct zk_read){PATH_ALERTS, .children = true, .watch = true});
}

static void take_listing(struct bulletin *b, const struct znode *node)
{
    size_t strangers = 0;

    b->has_parent = node->status != ZK_NO_NODE;
    EACH(name, node->children) {
        const struct entry *known = find(b, *name);

        if ((known != NULL && known->source != SOURCE_NONE) || strangers++ < STRANGERS_MAX)
            get(b, *name)->listed = true;
    }
    b->step = STEP_LISTED;
}

static void plan_reads(struct bulletin *b)
{
    b->step = STEP_READING;
    VEC_PUSH(b->reads, (struct zk_read){PATH_HEALTH, .watch = true});
    EACH_ENTRY(entry, b)
    if (entry->listed)
        VEC_PUSH(b->reads, (struct zk_read){path_child(&b->step_arena, PATH_ALERTS, entry->name),
                                            .watch = true});
}

static void take_znode(struct entry *entry, const struct znode *node)
{
    struct error err;

    /* Deleting an incident is how a person says that it has been seen. */
    if (entry->source == SOURCE_INCIDENT && !entry->undated && entry->stored &&
        node->status == ZK_NO_NODE)
        entry->source = SOURCE_NONE;
    arena_free(&entry->found_arena);
    entry->stored = node->status != ZK_NO_NODE;
    entry->has_children = node->child_count > 0;
    entry->data = arena_copy(&entry->found_arena, node->data);
    entry->readable =
        alert_decode(entry->name, node->data, &entry->found_arena, &entry->found, &err);
}

static void take_znodes(struct bulletin *b, const struct znode *nodes)
{
    free(b->health_znode.data);
    b->health_znode.data = slice_dup(nodes[0].data);
    b->health_znode.stored = nodes[0].status != ZK_NO_NODE;

    /* No listed entry has been dropped, and the table keeps its order. */
    EACH_ENTRY(entry, b)
    {
        take_znode(entry, entry->listed ? ++nodes : &(struct znode){.status = ZK_NO_NODE});
        entry->listed = false;
    }
    drop_idle(b);
    note_change(b);
    b->step = STEP_READ;
}

void bulletin_read_done(struct bulletin *b, const struct znode *nodes, struct instant now)
{
    if (b->step == STEP_READING) {
        take_znodes(b, nodes);
    } else if (nodes->status == ZK_OK || nodes->status == ZK_NO_NODE) {
        take_listing(b, nodes);
    } else {
        b->log("WARN", "cannot list " PATH_ALERTS ": %s", zk_status_text(nodes->status));
        b->read_at_ms = now.ms + REFUSAL_PAUSE_MS;
        b->stale = true;
        b->step = STEP_NONE;
    }
}

void bulletin_znode_changed(struct bulletin *b, const char *path)
{
    b->stale |= path == NULL || strcmp(path, PATH_HEALTH) == 0 || strcmp(path, PATH_ALERTS) == 0 ||
                path_child_name(path, PATH_ALERTS) != NULL;
}

/* Showing ------------------------------------------------------------------------------------- */

/* What this broker knows at first hand outranks the znode. NULL if there is no such alert. */
static const struct alert *shown_as(const struct bulletin *b, const struct entry *entry)
{
    if (entry->source != SOURCE_NONE)
        return &entry->wanted;
    if (!entry->readable)
        return NULL;
    return !is_ours(b, entry) || (b->inheriting && entry->found.until_ms != 0) ? &entry->found
                                                                               : NULL;
}

static int compare_alerts(const void *left, const void *right)
{
    const struct alert *a = left, *b = right;

    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name, b->name);
}

bool bulletin_news(struct bulletin *b, struct arena *arena, struct alert_list *out)
{
    if (!b->has_news)
        return false;
    b->has_news = false;
    *out = (struct alert_list){arena_array(arena, HASH_COUNT(b->entries), sizeof *out->items), 0};
    EACH_ENTRY(entry, b)
    {
        const struct alert *alert = shown_as(b, entry);

        if (alert == NULL)
            continue;
        out->items[out->count] = alert_copy(alert, arena);
        if (entry->undated && entry->readable)
            out->items[out->count].since_ms = MIN(alert->since_ms, entry->found.since_ms);
        out->count++;
    }
    qsort(out->items, out->count, sizeof *out->items, compare_alerts);
    return true;
}

/* Writing ------------------------------------------------------------------------------------- */

static void plan_op(struct bulletin *b, struct zk_op op, int64_t refused_until_ms,
                    struct instant now)
{
    if (refused_until_ms > now.ms || b->ops.count >= WRITE_MAX_OPS) {
        b->unsettled = true;
        return;
    }
    op.version = ZK_ANY_VERSION;
    VEC_PUSH(b->ops, op);
}

static void plan_entry(struct bulletin *b, struct entry *entry, struct instant now)
{
    struct zk_op op = {.kind = entry->stored ? ZK_SET : ZK_CREATE,
                       .path = path_child(&b->step_arena, PATH_ALERTS, entry->name)};

    if (entry->source != SOURCE_NONE) {
        if (entry->undated && entry->readable)
            entry->wanted.since_ms = MIN(entry->wanted.since_ms, entry->found.since_ms);
        entry->undated = false;
        op.data = alert_encode(&entry->wanted, &b->step_arena);
    } else if (!entry->stored || !is_ours(b, entry)) {
        return;
    } else if (entry->has_children) {
        op.data = slice_of(RESOLVED);
    } else {
        op.kind = ZK_DELETE;
    }
    if (op.kind != ZK_SET || !slice_equal(op.data, entry->data))
        plan_op(b, op, entry->refused_until_ms, now);
}

static void plan_health(struct bulletin *b, struct instant now)
{
    enum alert_kind gravest = ALERT_KIND_COUNT;

    EACH_ENTRY(entry, b)
    {
        const struct alert *alert = shown_as(b, entry);

        if (alert != NULL)
            gravest = MIN(gravest, alert->kind);
    }

    struct slice data = health_encode(
        &b->health, gravest == ALERT_KIND_COUNT ? "ok" : alert_severity(gravest), &b->step_arena);
    if (!slice_is(data, b->health_znode.data))
        plan_op(b,
                (struct zk_op){.kind = b->health_znode.stored ? ZK_SET : ZK_CREATE,
                               .path = PATH_HEALTH,
                               .data = data},
                b->health_znode.refused_until_ms, now);
}

/* Without the fence, a broker that the controller takes for dead would keep putting back what the
 * controller removes, and so would a controller that has been replaced. */
static bool plan_write(struct bulletin *b, struct instant now)
{
    struct zk_op fence = {
        .kind = ZK_CHECK, .path = PATH_CONTROLLER_EPOCH, .version = b->epoch_version};

    if (b->epoch == 0)
        fence = (struct zk_op){.kind = ZK_CHECK,
                               .path = path_broker(&b->step_arena, b->broker_id),
                               .version = ZK_ANY_VERSION};
    if (b->inheriting)
        inherit(b, now);
    b->unsettled = false;
    VEC_PUSH(b->ops, fence);
    if (b->epoch != 0)
        plan_health(b, now);
    else if (b->under_java && b->health_znode.stored)
        plan_op(b, (struct zk_op){.kind = ZK_DELETE, .path = PATH_HEALTH},
                b->health_znode.refused_until_ms, now);
    EACH_ENTRY(entry, b)
    plan_entry(b, entry, now);
    return b->ops.count > 1 || (b->epoch != 0 && !b->has_parent);
}

bool bulletin_next_effect(struct bulletin *b, struct instant now, struct bulletin_effect *effect)
{
    if (b->step == STEP_LISTING || b->step == STEP_READING || b->step == STEP_WRITING)
        return false;
    begin_step(b);
    if (b->step == STEP_LISTED) {
        plan_reads(b);
    } else if (b->step == STEP_NONE && b->stale) {
        if (now.ms < b->read_at_ms)
            return false;
        plan_listing(b, now);
    } else if (b->unsettled && now.ms >= b->paused_until_ms && plan_write(b, now)) {
        b->step = STEP_WRITING;
        if (!b->has_parent)
            VEC_FREE(b->ops);
        *effect = (struct bulletin_effect){b->has_parent ? BULLETIN_WRITE : BULLETIN_MAKE_PARENT,
                                           .ops = b->ops.items, .count = b->ops.count};
        return true;
    } else {
        b->step = STEP_NONE;
        return false;
    }
    *effect =
        (struct bulletin_effect){BULLETIN_READ, .reads = b->reads.items, .count = b->reads.count};
    return true;
}

/* Sets aside the one znode, so that the others can still be written. */
static void take_refusal(struct bulletin *b, const char *path, enum zk_status status,
                         struct instant now)
{
    const char *name = path_child_name(path, PATH_ALERTS);
    struct entry *entry = name != NULL ? find(b, name) : NULL;

    b->log("WARN", "cannot write %s: %s", path, zk_status_text(status));
    if (entry != NULL)
        entry->refused_until_ms = now.ms + REFUSAL_PAUSE_MS;
    else if (name == NULL)
        b->health_znode.refused_until_ms = now.ms + REFUSAL_PAUSE_MS;
}

void bulletin_write_done(struct bulletin *b, struct zk_outcome outcome, struct instant now)
{
    bool refused = outcome.status == ZK_DENIED || outcome.status == ZK_REFUSED;

    b->step = STEP_NONE;
    b->stale = true;
    if (refused && b->ops.count > 0 && outcome.failed_op != FENCE_OP) {
        take_refusal(b, b->ops.items[outcome.failed_op].path, outcome.status, now);
    } else if (refused) {
        b->log("WARN", "cannot write under " PATH_ALERTS ": %s", zk_status_text(outcome.status));
        b->paused_until_ms = now.ms + REFUSAL_PAUSE_MS;
    }
}

struct bulletin *bulletin_new(int32_t broker_id, bulletin_log *log)
{
    struct bulletin *b = xmalloc(sizeof *b);

    *b = (struct bulletin){.broker_id = broker_id, .log = log, .stale = true};
    return b;
}

void bulletin_free(struct bulletin *b)
{
    while (b->entries != NULL)
        drop(b, b->entries);
    begin_step(b);
    free(b->health.brokers.items);
    free(b->health_znode.data);
    free(b);
}

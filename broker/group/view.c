/* Decides which group's turn it is. News is only noted when it arrives, and taken in between two
 * effects, so no tree changes under a batch, and an outage costs one report for each group. */
#include "broker/group/view.h"

#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/zk/group_znodes.h"
#include "common/zk/names.h"
#include "common/zk/paths.h"

enum {
    AUDIT_TICK_MS = 100,
    FAILURES_MAX = 3,    /* In a row. After that a group gets one try for each audit. */
    NEWS_PER_TURN = 200, /* The controller shares the thread. */
};

/* A group may stand in each of these lines once. */
enum line {
    LINE_MEMBERSHIP = VIEW_MEMBERSHIP, /* These two may have something to write. */
    LINE_OFFSETS = VIEW_OFFSETS,
    LINE_NEWS,
    LINE_SURVEY,
    LINE_AUDIT, /* Every group, in the order of their next audits. */
    LINE_COUNT,
};

struct place {
    struct view_group *group; /* NULL unless it is in the line. */
    struct place *prev, *next;
};

struct view_group {
    struct view_tree tree;
    struct place places[LINE_COUNT];
    struct group_report *news; /* While it is in LINE_NEWS, NULL means that it is to be erased. */
    bool released;
    bool is_ours; /* It was shown here, or its summary is Rookery's. */
    size_t entries;
    int failures;
    int64_t audit_at_ms;
    UT_hash_handle hh;
    char name[];
};

struct view {
    struct view_spec spec;
    struct view_group *groups;
    struct place *lines[LINE_COUNT];
    size_t entries;

    struct view_batch batch;
    bool busy;
    bool reconnected;
    bool parent_missing;
    bool told_of_cap;
    int64_t write_at_ms;
    int64_t audit_at_ms;
};

static void join_line(struct view *view, struct view_group *group, enum line line)
{
    struct place *place = &group->places[line];

    if (place->group == NULL)
        DL_APPEND(view->lines[line], place);
    place->group = group;
}

static void leave_line(struct view *view, struct view_group *group, enum line line)
{
    struct place *place = &group->places[line];

    if (place->group == NULL)
        return;
    INVARIANT(place != view->lines[line] || place->next != NULL || place->prev == place);
    DL_DELETE(view->lines[line], place);
    place->group = NULL;
}

static struct view_group *first_in(const struct view *view, enum line line)
{
    return view->lines[line] != NULL ? view->lines[line]->group : NULL;
}

static void drop(struct view *view, struct view_group *group)
{
    for (enum line line = 0; line < LINE_COUNT; line++)
        leave_line(view, group, line);
    view->entries -= group->entries;
    INVARIANT(view->groups != NULL);
    HASH_DEL(view->groups, group);
    view_tree_free(&group->tree);
    group_report_free(group->news);
    free(group);
}

struct view *view_new(const struct view_spec *spec)
{
    struct view *view = xmalloc(sizeof *view);

    *view = (struct view){.spec = *spec};
    return view;
}

void view_free(struct view *view)
{
    struct view_group *group, *next;

    HASH_ITER(hh, view->groups, group, next)
        drop(view, group);
    view_batch_free(&view->batch);
    free(view);
}

static void survey(struct view *view, struct view_group *group)
{
    view_tree_begin_survey(&group->tree);
    join_line(view, group, LINE_SURVEY);
}

static struct view_group *note_news(struct view *view, struct slice id, struct group_report *report)
{
    struct arena arena = {0};
    const char *name = znode_name_encode(id, &arena);
    struct view_group *group;

    HASH_FIND_STR(view->groups, name, group);
    if (group == NULL) {
        group = xcalloc(1, sizeof *group + strlen(name) + 1);
        memcpy(group->name, name, strlen(name) + 1);
        view_tree_init(&group->tree, name);
        HASH_ADD_STR(view->groups, name, group);
    }
    arena_free(&arena);
    group_report_free(group->news);
    group->news = report;
    group->released = false;
    join_line(view, group, LINE_NEWS);
    return group;
}

void view_show(struct view *view, struct group_report *report)
{
    note_news(view, report->id, report)->is_ours = true;
}

void view_erase(struct view *view, struct slice group_id)
{
    note_news(view, group_id, NULL);
}

/* It leaves every line at once, so that if it comes back before it is dropped, it is taken over
 * afresh: another broker may have written in between. */
static void release(struct view *view, struct view_group *group)
{
    join_line(view, group, LINE_NEWS);
    group->released = true;
    group->is_ours = false;
    for (enum line line = 0; line < LINE_COUNT; line++)
        if (line != LINE_NEWS)
            leave_line(view, group, line);
}

void view_release(struct view *view, struct slice group_id)
{
    release(view, note_news(view, group_id, NULL));
}

/* True from its release, or its first news, until news of it is taken in. */
static bool is_out_of_service(const struct view_group *group)
{
    return group->places[LINE_AUDIT].group == NULL;
}

void view_reconnected(struct view *view)
{
    view->reconnected = true;
}

static void want_report(struct view *view, struct view_group *group)
{
    const struct group_report *report = group->news;
    size_t entries = report->members.count + report->owners.count + report->offsets.count;
    bool summary_only =
        entries > VIEW_GROUP_MAX_ENTRIES || view->entries + entries > VIEW_BROKER_MAX_ENTRIES;

    if (summary_only && !view->told_of_cap)
        view->spec.log("INFO",
                       "%s shows only a summary, as will any group past %d members, owners and "
                       "offsets, or past %d on this broker",
                       view_tree_path(&group->tree), VIEW_GROUP_MAX_ENTRIES,
                       VIEW_BROKER_MAX_ENTRIES);
    view->told_of_cap |= summary_only;
    group->entries = summary_only ? 0 : entries;
    view->entries += group->entries;
    view_tree_want(&group->tree, report, view->spec.broker_id, summary_only);
}

static void await_audit(struct view *view, struct view_group *group, int64_t now_ms)
{
    leave_line(view, group, LINE_AUDIT);
    join_line(view, group, LINE_AUDIT);
    group->audit_at_ms = now_ms + VIEW_AUDIT_INTERVAL_MS;
}

static void take_news(struct view *view, struct view_group *group, int64_t now_ms)
{
    if (group->released) {
        drop(view, group);
        return;
    }
    leave_line(view, group, LINE_NEWS);
    view->entries -= group->entries;
    group->entries = 0;
    if (group->news != NULL)
        want_report(view, group);
    else
        view_tree_want_nothing(&group->tree);
    group_report_free(group->news);
    group->news = NULL;

    bool taken_over = is_out_of_service(group);
    if (taken_over)
        await_audit(view, group, now_ms);
    if (taken_over || view_tree_is_gone(&group->tree)) {
        group->tree.in_doubt = true;
        survey(view, group);
    }
    join_line(view, group, LINE_MEMBERSHIP);
}

static bool audit_may_begin(const struct view *view)
{
    return view->lines[LINE_AUDIT] != NULL && view->lines[LINE_SURVEY] == NULL;
}

static void begin_audits(struct view *view, int64_t now_ms)
{
    struct view_group *group;
    int64_t reads = 0;

    if (!audit_may_begin(view) || now_ms < view->audit_at_ms)
        return;
    while (reads < VIEW_AUDIT_READS_PER_S * AUDIT_TICK_MS / 1000 &&
           (group = first_in(view, LINE_AUDIT)) != NULL && group->audit_at_ms <= now_ms) {
        reads += (int64_t)view_tree_size(&group->tree);
        survey(view, group);
        await_audit(view, group, now_ms);
    }
    if (reads > 0)
        view->audit_at_ms = now_ms + MAX(reads * 1000 / VIEW_AUDIT_READS_PER_S, AUDIT_TICK_MS);
}

static bool has_news(const struct view_group *group)
{
    return group->places[LINE_NEWS].group != NULL;
}

static void plan_reads(struct view *view)
{
    struct place *place, *next;

    DL_FOREACH_SAFE(view->lines[LINE_SURVEY], place, next) {
        struct view_group *group = place->group;
        if (view_batch_full(&view->batch))
            return;
        if (view_tree_plan_reads(&group->tree, &view->batch))
            continue;
        leave_line(view, group, LINE_SURVEY);
        if (!view_tree_is_gone(&group->tree))
            join_line(view, group, LINE_MEMBERSHIP);
        else if (!has_news(group))
            drop(view, group);
    }
}

/* A group that is in doubt comes back to the line when its survey is over. */
static void plan_writes(struct view *view)
{
    struct view_group *group;

    for (enum view_part part = 0; part < VIEW_PART_COUNT; part++) {
        while ((group = first_in(view, (enum line)part)) != NULL) {
            bool writable = !group->tree.in_doubt && group->is_ours;
            if (writable && !view_tree_plan_writes(&group->tree, part, &view->batch))
                return;
            leave_line(view, group, (enum line)part);
            if (writable && part == VIEW_MEMBERSHIP)
                join_line(view, group, LINE_OFFSETS);
        }
    }
}

static struct view_group *group_of(const struct view_step *step)
{
    return CONTAINER_OF(step->tree, struct view_group, tree);
}

static void end_effect(struct view *view)
{
    view_batch_free(&view->batch);
    view->busy = false;
}

void view_read_done(struct view *view, const struct znode *nodes)
{
    view_batch_settle_reads(&view->batch, nodes);
    for (size_t i = 0; i < view->batch.steps.count; i++) {
        struct view_group *group = group_of(&view->batch.steps.items[i]);
        if (group->is_ours || is_out_of_service(group))
            continue;
        /* It is to be erased but was never shown here, and this is the read of its summary. */
        group->is_ours = group_znode_is_ours(nodes[i].data);
        if (!group->is_ours)
            release(view, group);
    }
    end_effect(view);
}

/* Only the last operation can be long enough to make a multi too large. */
static void take_failure(struct view *view, struct zk_outcome outcome)
{
    size_t failed = outcome.status == ZK_TOO_LARGE ? view->batch.ops.count - 1 : outcome.failed_op;
    struct view_group *group = group_of(&view->batch.steps.items[failed]);
    const char *path = view->batch.ops.items[failed].path;

    if (outcome.status == ZK_NO_NODE && path_child_name(path, PATH_CONSUMERS) != NULL)
        view->parent_missing = true;
    group->tree.in_doubt = true;
    if (group->failures <= FAILURES_MAX)
        group->failures++;
    if (group->failures == FAILURES_MAX)
        view->spec.log("WARN", "cannot write %.600s: %s; trying again every few seconds", path,
                       zk_status_text(outcome.status));
    if (group->failures < FAILURES_MAX && !is_out_of_service(group))
        survey(view, group);
}

void view_write_done(struct view *view, struct zk_outcome outcome)
{
    if (outcome.status == ZK_OK)
        view_batch_settle_writes(&view->batch);
    else if (outcome.status == ZK_LOST)
        view->reconnected = true;
    else if (view->batch.ops.count > 0)
        take_failure(view, outcome);

    EACH(step, view->batch.steps) {
        struct view_group *group = group_of(step);
        if (is_out_of_service(group))
            continue;
        if (outcome.status != ZK_OK) {
            join_line(view, group, LINE_MEMBERSHIP);
            continue;
        }
        group->failures = 0;
        if (view_tree_is_gone(&group->tree))
            join_line(view, group, LINE_SURVEY); /* Which finds nothing to read, and drops it. */
    }
    end_effect(view);
}

static void catch_up(struct view *view, int64_t now_ms)
{
    struct place *place;

    for (int i = 0; i < NEWS_PER_TURN && view->lines[LINE_NEWS] != NULL; i++)
        take_news(view, first_in(view, LINE_NEWS), now_ms);
    if (view->reconnected) {
        DL_FOREACH(view->lines[LINE_AUDIT], place) {
            place->group->tree.in_doubt = true;
            survey(view, place->group);
        }
    }
    view->reconnected = false;
    begin_audits(view, now_ms);
}

bool view_next_effect(struct view *view, int64_t now_ms, struct view_effect *effect)
{
    const struct view_batch *batch = &view->batch;

    if (view->busy)
        return false;
    if (view->parent_missing) {
        view->parent_missing = false;
        *effect = (struct view_effect){.kind = VIEW_MAKE_PARENT};
        view->busy = true;
        return true;
    }
    catch_up(view, now_ms);
    if (now_ms >= view->write_at_ms)
        plan_writes(view);
    if (batch->ops.count > 0)
        view->write_at_ms = now_ms + VIEW_WRITE_INTERVAL_MS;
    else
        plan_reads(view);
    *effect = (struct view_effect){.kind = batch->ops.count > 0 ? VIEW_WRITE : VIEW_READ,
                                   .reads = batch->reads.items,
                                   .ops = batch->ops.items,
                                   .count = batch->steps.count};
    view->busy = effect->count > 0;
    return view->busy;
}

int64_t view_wake_at_ms(const struct view *view)
{
    int64_t wake_at_ms = NEVER;

    if (view->busy)
        return NEVER;
    if (view->lines[LINE_NEWS] != NULL)
        return 0;
    if (view->lines[LINE_MEMBERSHIP] != NULL || view->lines[LINE_OFFSETS] != NULL)
        wake_at_ms = view->write_at_ms;
    if (audit_may_begin(view))
        wake_at_ms =
            MIN(wake_at_ms, MAX(view->audit_at_ms, first_in(view, LINE_AUDIT)->audit_at_ms));
    return wake_at_ms;
}

/* The view comes to match the groups, whatever was there, at a bounded cost. */
#include "broker/group/view.h"

#include "tests/unit/zk/model.h"

#define TEXT(...) ((const char *)arena_printf(&model.arena, __VA_ARGS__).data)

static struct view *views[2]; /* Of brokers 0 and 1. */
static int64_t now_ms;
static size_t multis, writes, reads, log_lines;
static void (*before_each_effect)(void);
static bool lose_next_reply;

static void count_line(const char *level, const char *format, ...)
{
    (void)level, (void)format;
    log_lines++;
}

static void begin(void)
{
    model_put("/consumers", "");
    for (int32_t id = 0; id < 2; id++)
        views[id] = view_new(&(struct view_spec){id, count_line});
}

static void finish(void)
{
    view_free(views[0]);
    view_free(views[1]);
    model_free();
}

TestSuite(view, .init = begin, .fini = finish, .timeout = 120);

static void carry_out(struct view *view, const struct view_effect *effect)
{
    struct zk_outcome outcome = {.status = ZK_OK};

    if (effect->kind == VIEW_READ) {
        reads += effect->count;
        view_read_done(view, model_read(effect->reads, effect->count));
        return;
    }
    if (effect->kind == VIEW_MAKE_PARENT) {
        model_put("/consumers", "");
    } else {
        multis++;
        writes += effect->count;
        outcome = model_write(effect->ops, effect->count);
    }
    view_write_done(view, lose_next_reply ? (struct zk_outcome){.status = ZK_LOST} : outcome);
    lose_next_reply = false;
}

/* A view is woken only when it asked to be. */
static void time_passes(int64_t ms)
{
    struct view_effect effect;

    for (int64_t end_ms = now_ms + ms; now_ms < end_ms;) {
        int64_t wake_at_ms = end_ms;
        for (size_t i = 0; i < ARRAY_LEN(views); i++) {
            while (view_next_effect(views[i], now_ms, &effect)) {
                if (before_each_effect != NULL)
                    before_each_effect();
                carry_out(views[i], &effect);
            }
            wake_at_ms = MIN(wake_at_ms, view_wake_at_ms(views[i]));
        }
        now_ms = MAX(wake_at_ms, now_ms + 1);
    }
}

/* Each letter of `members` is one, and they take the partitions of topic t in turn. */
static struct group_report *report_of(const char *id, const char *members, size_t partitions,
                                      int64_t offset)
{
    struct arena arena = {0};
    struct group_report *report = arena_alloc(&arena, sizeof *report);
    struct slice names = arena_copy(&arena, slice_of(members));
    struct slice *topic =
        arena_memdup(&arena, &(struct slice){(const uint8_t *)"t", 1}, sizeof *topic);

    INVARIANT(names.len > 0);
    *report = (struct group_report){
        .id = arena_copy(&arena, slice_of(id)),
        .state = "Stable",
        .generation = 1,
        .protocol_type = slice_of("consumer"),
        .protocol_name = slice_of("range"),
        .members = {arena_array(&arena, names.len, sizeof(struct reported_member)), names.len},
        .owners = {arena_array(&arena, partitions, sizeof(struct reported_owner)), partitions},
        .offsets = {arena_array(&arena, partitions, sizeof(struct reported_offset)), partitions},
    };
    for (size_t i = 0; i < names.len; i++)
        report->members.items[i] = (struct reported_member){.id = {names.data + i, 1},
                                                            .client_id = slice_of("app"),
                                                            .host = slice_of("10.0.0.7"),
                                                            .subscription = {topic, 1}};
    for (size_t i = 0; i < partitions; i++) {
        report->owners.items[i] =
            (struct reported_owner){*topic, i, report->members.items[i % names.len].id};
        report->offsets.items[i] = (struct reported_offset){*topic, i, offset};
    }
    report->arena = arena;
    return report;
}

static void show(int broker, const char *id, const char *members, int64_t offset)
{
    view_show(views[broker], report_of(id, members, 6, offset));
}

static size_t count_below(const char *path)
{
    struct model_node *child;
    size_t count = 0;

    LL_FOREACH(model_at(path)->children, child)
        count += (child->znode.status == ZK_OK) + count_below(child->path);
    return count;
}

static void assert_shows(int broker, const char *name, const char *members, int64_t offset)
{
    const char *root = TEXT("/consumers/%s", name);
    size_t count = strlen(members);

    INVARIANT(count > 0);
    assert_znode(root, TEXT("{\"version\":1,\"state\":\"Stable\",\"generation\":1,"
                            "\"protocol_type\":\"consumer\",\"protocol\":\"range\","
                            "\"coordinator\":%d,\"members\":%zu}",
                            broker, count));
    for (size_t i = 0; i < count; i++)
        assert_znode(TEXT("%s/ids/%c", root, members[i]),
                     "{\"version\":1,\"client_id\":\"app\",\"host\":\"10.0.0.7\","
                     "\"subscription\":[\"t\"]}");
    for (size_t i = 0; i < 6; i++) {
        assert_znode(TEXT("%s/owners/t/%zu", root, i), TEXT("%c", members[i % count]));
        assert_znode(TEXT("%s/offsets/t/%zu", root, i), TEXT("%lld", (long long)offset));
    }
    bool has_trigger = model_at(TEXT("%s/rebalance", root))->znode.status == ZK_OK;
    cr_assert_eq(count_below(root), 17 + count + has_trigger, "%s has strays", root);
}

Test(view, only_changes_are_written)
{
    show(0, "g", "ab", 5);
    time_passes(10);
    assert_shows(0, "g", "ab", 5);

    writes = 0;
    show(0, "g", "ab", 5);
    time_passes(30000);
    cr_assert_eq(writes, 0);
    show(0, "g", "ac", 5);
    time_passes(10);
    assert_shows(0, "g", "ac", 5);
    cr_assert_eq(writes, 5, "b goes, c comes, and three partitions change hands");
}

Test(view, a_new_coordinator_leaves_no_stale_member)
{
    show(0, "g", "ab", 5);
    time_passes(1000);
    model_put("/consumers/g/rebalance", "trigger");
    show(1, "g", "c", 9);
    time_passes(20000); /* Both think that it is theirs. */
    view_release(views[0], slice_of("g"));
    time_passes(10000);
    assert_shows(1, "g", "c", 9);
    assert_znode("/consumers/g/rebalance", "trigger");
}

Test(view, a_group_that_comes_straight_back_is_read_again)
{
    show(0, "g", "ab", 5);
    time_passes(1000);
    view_release(views[0], slice_of("g"));
    model_put("/consumers/g/ids/z", "");
    show(0, "g", "ab", 5);
    time_passes(10);
    assert_shows(0, "g", "ab", 5);
}

Test(view, edits_strays_and_deletions_are_undone_within_ten_seconds)
{
    show(0, "g", "ab", 5);
    time_passes(10);
    model_put("/consumers/g/offsets/t/3", "0");
    model_put("/consumers/g/owners/t/0/deep/er", "");
    model_put("/consumers/g/rebalance/stray", "");
    model_remove("/consumers/g/ids/a");
    model_put("/consumers/g/ids/z", "");
    time_passes(10000);
    assert_shows(0, "g", "ab", 5);
    assert_znode("/consumers/g/rebalance", "");

    model_remove("/consumers");
    time_passes(10000);
    assert_shows(0, "g", "ab", 5);
    cr_assert_eq(log_lines, 0);
}

Test(view, erasing_takes_only_trees_that_are_ours)
{
    show(0, "shown", "a", 5);
    show(1, "inherited", "a", 5);
    time_passes(1000);
    view_release(views[1], slice_of("inherited"));
    model_put("/consumers/shown", "scribble");
    model_put("/consumers/shown/rebalance", "trigger");
    model_put("/consumers/legacy/offsets/t/0", "7");

    static const char *const ids[] = {"shown", "inherited", "legacy", "unheard of"};
    for (size_t i = 0; i < ARRAY_LEN(ids); i++)
        view_erase(views[0], slice_of(ids[i]));
    time_passes(1000);
    cr_assert_eq(model_at("/consumers")->znode.child_count, 1);
    assert_znode("/consumers/legacy/offsets/t/0", "7");
    cr_assert_eq(view_wake_at_ms(views[0]), INT64_MAX, "nothing is left to audit");
}

Test(view, odd_names_stay_inside_the_groups_znode)
{
    struct group_report *report = report_of("../x", "/.", 2, 5);

    report->owners.items[0].topic = slice_of("..");
    report->owners.items[1].topic = SLICE_EMPTY;
    view_show(views[0], report);
    time_passes(10);
    assert_znode("/consumers/..%2Fx/owners/%2E%2E/0", "%2F");
    assert_znode("/consumers/..%2Fx/owners/%/1", "%2E");
    cr_assert_eq(count_below(""), count_below("/consumers/..%2Fx") + 2);
}

Test(view, a_group_past_the_cap_shows_its_summary_only)
{
    show(0, "g", "ab", 5);
    time_passes(1000);
    view_show(views[0], report_of("g", "ab", VIEW_GROUP_MAX_ENTRIES / 2, 5));
    time_passes(1000);
    cr_assert_not_null(strstr(model_text("/consumers/g"), "\"summary_only\":true"));
    cr_assert_eq(count_below("/consumers/g"), 0);
    show(0, "g", "ab", 6);
    time_passes(1000);
    assert_shows(0, "g", "ab", 6);
}

Test(view, groups_past_the_brokers_cap_show_summaries)
{
    for (int i = 0; i < 5; i++)
        view_show(views[0], report_of(TEXT("g%d", i), "a", 2400, 5));
    time_passes(5000);
    assert_znode("/consumers/g3/offsets/t/2399", "5");
    cr_assert_not_null(strstr(model_text("/consumers/g4"), "\"summary_only\":true"));
}

Test(view, a_znode_that_cannot_be_written_holds_up_no_other_group)
{
    model.read_only_path = "/consumers/locked/ids";
    show(0, "locked", "a", 5);
    show(0, "g", "a", 5);
    time_passes(1000);
    assert_shows(0, "g", "a", 5);
    time_passes(60000);
    cr_assert(multis < 15 && log_lines == 1, "%zu multis, %zu lines", multis, log_lines);

    model.read_only_path = NULL;
    time_passes(10000);
    assert_shows(0, "locked", "a", 5);
}

Test(view, a_thousand_busy_groups_keep_up_within_the_bounds)
{
    for (int offset = 0; offset < 6; offset++) {
        multis = writes = reads = 0;
        for (int i = 0; i < 1000; i++)
            show(0, TEXT("g%d", i), "ab", offset);
        if (offset == 5) {
            show(0, "g999", "ac", offset);
            time_passes(VIEW_WRITE_INTERVAL_MS + 10);
            assert_znode("/consumers/g999/owners/t/1", "c");
            assert_znode("/consumers/g999/offsets/t/1", "4");
            break;
        }
        time_passes(4000);
        cr_assert(multis <= 40 && writes <= 40 * VIEW_BATCH_MAX_OPS);
        cr_assert_leq(reads, 4 * VIEW_AUDIT_READS_PER_S + 500);
        if (offset > 0)
            assert_shows(0, "g999", "ab", offset);
    }
}

static unsigned seed;
static const char *const casts[] = {"a", "ab", "bc", "abc"};

static void meddle(void)
{
    static const char *const spots[] = {"",         "/ids",           "/ids/a",
                                        "/ids/z",   "/owners/t/1",    "/owners/u/0",
                                        "/offsets", "/offsets/t/2/x", "/rebalance"};
    const char *id = TEXT("g%d", rand_r(&seed) % 3);
    const char *path = TEXT("/consumers/%s%s", id, spots[rand_r(&seed) % ARRAY_LEN(spots)]);
    int broker = rand_r(&seed) % 2;

    switch (rand_r(&seed) % 14) {
    case 0:
        model_put(path, "scribble");
        break;
    case 1:
        model_remove(path);
        break;
    case 2:
        view_release(views[broker], slice_of(id));
        break;
    case 3:
        view_erase(views[broker], slice_of(id));
        break;
    case 4:
        lose_next_reply = true;
        break;
    case 5:
    case 6:
    case 7:
        show(broker, id, casts[rand_r(&seed) % ARRAY_LEN(casts)], rand_r(&seed) % 3);
        break;
    default:
        break;
    }
}

Test(view, it_converges_after_any_meddling)
{
    for (unsigned round = 0; round < 300; round++) {
        seed = round;
        before_each_effect = meddle;
        for (int i = 0; i < 30; i++) {
            meddle();
            time_passes(1 + rand_r(&seed) % 400);
        }
        before_each_effect = NULL;
        for (int i = 0; i < 3; i++) {
            view_release(views[1], slice_of(TEXT("g%d", i)));
            show(0, TEXT("g%d", i), casts[i], round);
        }
        view_erase(views[0], slice_of("g2"));
        time_passes(10000);
        assert_shows(0, "g0", casts[0], round);
        assert_shows(0, "g1", casts[1], round);
        assert_missing("/consumers/g2");
    }
}

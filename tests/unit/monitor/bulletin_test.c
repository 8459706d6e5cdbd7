/* The znodes come to match the problems, whoever is the controller and whatever people do. */
#include "broker/monitor/bulletin.h"

#include "common/zk/paths.h"
#include "tests/unit/zk/model.h"

#define TEXT(...) ((const char *)arena_printf(&model.arena, __VA_ARGS__).data)
#define OFFLINE PATH_ALERTS "/partition-offline:orders"
#define UNCLEAN PATH_ALERTS "/unclean-election:orders"
#define FULL PATH_ALERTS "/directory-full@1:%2Fdata"

enum {
    BROKERS = 3,
    TICK_MS = 500,
};

static struct bulletin *bulletins[BROKERS]; /* NULL for one that is dead. */
static struct instant now = {.wall_ms = 1772446504120};
static int64_t told_zxid;
static size_t reads, writes, log_lines;
static int32_t controller, epoch;

static void count_line(const char *level, const char *format, ...)
{
    (void)level, (void)format;
    log_lines++;
}

static void begin(void)
{
    for (int32_t id = 0; id < BROKERS; id++) {
        bulletins[id] = bulletin_new(id, count_line);
        model_put(path_broker(&model.arena, id), "");
    }
}

static void broker_dies(int32_t id)
{
    if (bulletins[id] != NULL)
        bulletin_free(bulletins[id]);
    bulletins[id] = NULL;
}

static void finish(void)
{
    for (int32_t id = 0; id < BROKERS; id++)
        broker_dies(id);
    model_free();
}

TestSuite(bulletin, .init = begin, .fini = finish, .timeout = 120);

static void take_turn(struct bulletin *bulletin)
{
    struct bulletin_effect effect;

    bulletin_expire(bulletin, now);
    while (bulletin_next_effect(bulletin, now, &effect)) {
        struct zk_outcome outcome = {.status = ZK_OK};

        if (effect.kind == BULLETIN_READ) {
            reads++;
            bulletin_read_done(bulletin, model_read(effect.reads, effect.count), now);
            continue;
        }
        writes++;
        if (effect.kind == BULLETIN_WRITE)
            outcome = model_write(effect.ops, effect.count);
        else
            model_put(PATH_ALERTS, "");
        bulletin_write_done(bulletin, outcome, now);
        return;
    }
}

static void time_passes(int64_t ms)
{
    for (; ms > 0; ms -= TICK_MS) {
        bool changed = told_zxid != model.zxid;

        told_zxid = model.zxid;
        for (int32_t id = 0; id < BROKERS; id++) {
            if (bulletins[id] != NULL && changed)
                bulletin_znode_changed(bulletins[id], PATH_ALERTS);
            if (bulletins[id] != NULL)
                take_turn(bulletins[id]);
        }
        now.ms += TICK_MS;
        now.wall_ms += TICK_MS;
    }
}

static void settle(void)
{
    time_passes(3000);
}

static void person_deletes(const char *path)
{
    model_remove(path);
    model.zxid++;
}

static void elect(int32_t id)
{
    model_put(PATH_CONTROLLER_EPOCH, "");
    controller = id;
    epoch++;
}

static const struct alert_list none;

/* An alert of that kind about each of `count` topics, the first of which is "orders". */
static struct alert_list about_topics(enum alert_kind kind, size_t count)
{
    struct alert_pile pile = {.by = ALERT_BY_CONTROLLER, .arena = &model.arena};

    for (size_t i = 0; i < count; i++)
        if (alert_pile_admits(&pile, kind))
            alert_pile_add(&pile, kind, slice_of(i == 0 ? "orders" : TEXT("t%zu", i)),
                           slice_of("it ails"));
    return alert_pile_finish(&pile);
}

static void diagnose(struct alert_list problems, struct alert_list incidents)
{
    int32_t live[BROKERS];
    struct diagnosis diagnosis = {.epoch = epoch,
                                  .epoch_version = model_at(PATH_CONTROLLER_EPOCH)->znode.version,
                                  .health = {.controller_id = controller, .brokers.items = live},
                                  .problems = problems,
                                  .incidents = incidents};

    for (int32_t id = 0; id < BROKERS; id++)
        if (bulletins[id] != NULL)
            live[diagnosis.health.brokers.count++] = id;
    bulletin_diagnosed(bulletins[controller], &diagnosis, now);
    settle();
}

static void raise_full_directory(void)
{
    struct alert alert =
        alert_make(ALERT_DIRECTORY_FULL, 1, slice_of("/data"), slice_of("no room"), &model.arena);

    bulletin_raised(bulletins[1], (struct alert_list){&alert, 1}, now);
    settle();
}

static const char *news_of(int32_t id)
{
    struct alert_list alerts;
    const char *names = "";

    cr_assert(bulletin_news(bulletins[id], &model.arena, &alerts));
    EACH(alert, alerts)
        names = TEXT("%s%s%s", names, *names != '\0' ? " " : "", alert->name);
    return names;
}

static int32_t alert_count(void)
{
    return model_at(PATH_ALERTS)->znode.child_count;
}

Test(bulletin, a_problem_is_written_once_is_known_to_every_broker_and_goes_when_it_does)
{
    elect(0);
    diagnose(about_topics(ALERT_OFFLINE, 1), none);
    raise_full_directory();
    assert_znode(OFFLINE, "{\"version\":1,\"kind\":\"partition-offline\",\"severity\":\"critical\","
                          "\"subject\":\"orders\",\"message\":\"it ails\","
                          "\"since\":\"2026-03-02T10:15:04.120Z\"}");
    cr_assert_not_null(strstr(model_text(PATH_HEALTH), "\"status\":\"critical\""));
    cr_assert_str_eq(news_of(2), "partition-offline:orders directory-full@1:%2Fdata");

    reads = writes = 0;
    diagnose(about_topics(ALERT_OFFLINE, 1), none);
    time_passes(60000);
    cr_assert_eq(reads + writes, 0);

    bulletin_raised(bulletins[1], none, now);
    diagnose(none, none);
    cr_assert_eq(alert_count(), 0);
    cr_assert_str_eq(news_of(2), "");
    assert_znode(PATH_HEALTH,
                 "{\"version\":1,\"status\":\"ok\",\"controller\":0,\"brokers\":[0,1,2],"
                 "\"topics\":0,\"partitions\":0,\"offline\":0,\"below_min_isr\":0,"
                 "\"under_replicated\":0}");
}

Test(bulletin, a_new_controller_keeps_the_times_and_drops_what_no_longer_holds)
{
    elect(1);
    diagnose(about_topics(ALERT_OFFLINE, 2), about_topics(ALERT_UNCLEAN_ELECTION, 1));
    raise_full_directory();
    const char *offline = model_text(OFFLINE), *unclean = model_text(UNCLEAN);

    broker_dies(1);
    elect(2);
    diagnose(about_topics(ALERT_OFFLINE, 1), none);
    assert_znode(OFFLINE, offline);
    assert_znode(UNCLEAN, unclean);
    cr_assert_str_eq(news_of(0), "partition-offline:orders unclean-election:orders broker-lost:1");

    bulletins[1] = bulletin_new(1, count_line);
    diagnose(none, none);
    cr_assert_str_eq(news_of(1), "unclean-election:orders");
    time_passes(INCIDENT_SHOWN_MS);
    cr_assert_eq(alert_count(), 0);
}

Test(bulletin, under_kafkas_controller_only_the_brokers_own_alerts_stay)
{
    elect(0);
    diagnose(about_topics(ALERT_OFFLINE, 1), none);
    raise_full_directory();
    broker_dies(0);

    bulletin_under_java(bulletins[1], true);
    bulletin_under_java(bulletins[2], true);
    settle();
    assert_missing(OFFLINE);
    assert_missing(PATH_HEALTH);
    cr_assert_str_eq(news_of(2), "directory-full@1:%2Fdata");
}

Test(bulletin, a_controller_that_has_been_replaced_changes_nothing)
{
    elect(0);
    diagnose(about_topics(ALERT_OFFLINE, 1), none);
    elect(1);
    diagnose(none, none);
    int64_t zxid = model.zxid;

    settle();
    assert_missing(OFFLINE);
    cr_assert_eq(model.zxid, zxid);
}

Test(bulletin, edits_are_undone_but_deleting_an_incident_dismisses_it)
{
    elect(0);
    diagnose(about_topics(ALERT_OFFLINE, 1), about_topics(ALERT_UNCLEAN_ELECTION, 1));
    raise_full_directory();
    const char *offline = model_text(OFFLINE), *full = model_text(FULL);
    const char *health = model_text(PATH_HEALTH);

    model_put(OFFLINE, "{\"since\":7}");
    model_put(FULL, "\xff");
    model_put(PATH_HEALTH, "{\"brokers\":[9]}");
    model_put(PATH_ALERTS "/mine", offline);
    model_put(PATH_ALERTS "/odd@1:x", "");
    model_put(PATH_ALERTS "/odd@99999999999999999999:x", "");
    settle();
    assert_znode(OFFLINE, offline);
    assert_znode(FULL, full);
    assert_znode(PATH_HEALTH, health);
    cr_assert_eq(alert_count(), 3);

    person_deletes("/rookery");
    settle();
    assert_znode(OFFLINE, offline);
    assert_znode(FULL, full);
    assert_znode(PATH_HEALTH, health);
    assert_missing(UNCLEAN);
}

Test(bulletin, a_znode_that_cannot_be_written_or_removed_holds_up_no_other)
{
    elect(0);
    model.read_only_path = OFFLINE;
    diagnose(about_topics(ALERT_OFFLINE, 2), none);
    cr_assert_eq(alert_count(), 1);
    cr_assert_eq(log_lines, 1);
    model.read_only_path = NULL;
    time_passes(60000);
    cr_assert_eq(alert_count(), 2);

    model_put(OFFLINE "/note", "");
    diagnose(none, none);
    assert_znode(OFFLINE, "{\"version\":1,\"resolved\":true}");
    cr_assert_eq(alert_count(), 1);
    cr_assert_str_eq(news_of(1), "");
}

Test(bulletin, the_znodes_are_capped_and_a_flood_of_strangers_is_cleared)
{
    elect(0);
    for (int i = 0; i < 1500; i++)
        model_put(TEXT(PATH_ALERTS "/junk%d", i), "");
    diagnose(about_topics(ALERT_OFFLINE, 10000), about_topics(ALERT_UNCLEAN_ELECTION, 10000));
    time_passes(10000);
    cr_assert_eq(alert_count(), 2 * (ALERTS_PER_KIND_MAX + 1));
    cr_assert_not_null(strstr(model_text(PATH_ALERTS "/partition-offline:(more)"), "9980 more"));
}

/* Every request gets its trigger, from the rightful controller, in small rounds. */
#include "controller/rebalances.h"

#include "common/zk/group_znodes.h"
#include "common/zk/paths.h"
#include "tests/unit/zk/model.h"

#define REQUEST PATH_REBALANCE_REQUESTS "/g"
#define TRIGGER "/consumers/g/rebalance"

static struct rebalances *rebalances;
static struct moment moment;
static size_t log_lines, largest_effect;

static void count_line(const char *level, const char *format, ...)
{
    (void)level, (void)format;
    log_lines++;
}

static void take_office(void)
{
    if (rebalances != NULL)
        rebalances_free(rebalances);
    model_put(PATH_CONTROLLER_EPOCH, "1");
    rebalances = rebalances_new(
        &(struct machine_spec){.broker_id = 2,
                               .epoch_version = model_at(PATH_CONTROLLER_EPOCH)->znode.version,
                               .log = count_line});
}

static void finish(void)
{
    rebalances_free(rebalances);
    model_free();
}

TestSuite(rebalances, .init = take_office, .fini = finish, .timeout = 60);

static void put(const char *path, const char *data)
{
    bool is_new = model_at(path)->znode.status != ZK_OK;

    model_put(path, data);
    rebalances_znode_changed(rebalances, is_new ? PATH_REBALANCE_REQUESTS : path);
}

static void post(const char *path, int32_t generation, enum rebalance_cause cause)
{
    struct rebalance request = {generation, cause, slice_of("why")};

    put(path, (const char *)rebalance_request_encode(&request, &model.arena).data);
}

/* Returns the first write without carrying it out, or an effect with no count. */
static struct effect run_until_write(void)
{
    struct effect effect;

    while (rebalances_next_effect(rebalances, moment, &effect)) {
        largest_effect = MAX(largest_effect, effect.count);
        if (effect.kind == EFFECT_WRITE)
            return effect;
        rebalances_read_done(rebalances, model_read(effect.reads, effect.count), moment);
    }
    return (struct effect){0};
}

static void complete(struct effect write)
{
    rebalances_write_done(rebalances, model_write(write.ops, write.count), moment);
}

static void run(void)
{
    for (struct effect write; (write = run_until_write()).count > 0;)
        complete(write);
}

/* -1 if there is no trigger. */
static int32_t triggered_generation(void)
{
    struct rebalance trigger;
    struct error err;

    return rebalance_decode(model_at(TRIGGER)->znode.data, &model.arena, &trigger, &err)
               ? trigger.generation
               : -1;
}

Test(rebalances, a_request_becomes_a_trigger_with_its_missing_parents)
{
    run();
    moment.wall_ms = 1700000000123;
    post(REQUEST, 3, CAUSE_MEMBER);
    run();
    assert_znode(TRIGGER, "{\"version\":1,\"generation\":3,\"cause\":\"member\",\"reason\":\"why\","
                          "\"when\":\"2023-11-14T22:13:20.123Z\",\"controller\":2}");
    assert_missing(REQUEST);
    cr_assert_eq(rebalances_wake_at_ms(rebalances), INT64_MAX);
}

Test(rebalances, a_topics_trigger_waits_for_the_brokers_but_not_for_later_changes)
{
    moment.brokers = (struct progress){.decided_seq = 9, .applied_seq = 8};
    post(REQUEST, 3, CAUSE_TOPIC);
    run();
    assert_missing(TRIGGER);

    moment.brokers = (struct progress){.decided_seq = 12, .applied_seq = 9};
    run();
    cr_assert_eq(triggered_generation(), 3);
}

Test(rebalances, a_hung_broker_delays_a_topics_trigger_by_a_second)
{
    moment.brokers.decided_seq = 9;
    post(REQUEST, 3, CAUSE_TOPIC);
    run();
    cr_assert_eq(rebalances_wake_at_ms(rebalances), 1000);
    moment.now_ms = 1000;
    run();
    cr_assert_eq(triggered_generation(), 3);
}

Test(rebalances, a_member_does_not_wait_behind_a_held_request)
{
    moment.brokers.decided_seq = 9;
    post(REQUEST, 3, CAUSE_TOPIC);
    run();
    post(REQUEST, 3, CAUSE_MEMBER);
    run();
    cr_assert_eq(triggered_generation(), 3);
}

Test(rebalances, a_request_replaced_in_mid_round_is_not_lost)
{
    post(REQUEST, 3, CAUSE_MEMBER);
    struct effect write = run_until_write();
    post(REQUEST, 4, CAUSE_MEMBER);
    complete(write);
    run();
    cr_assert_eq(triggered_generation(), 4);
    assert_missing(REQUEST);
}

Test(rebalances, a_lost_write_leads_to_one_trigger_whether_or_not_it_happened)
{
    for (int happened = 0; happened <= 1; happened++) {
        post(REQUEST, happened, CAUSE_OPERATOR);
        struct effect write = run_until_write();
        if (happened)
            model_write(write.ops, write.count);
        rebalances_write_done(rebalances, (struct zk_outcome){.status = ZK_LOST}, moment);
        run();
        cr_assert_eq(triggered_generation(), happened);
        cr_assert_eq(model_at(TRIGGER)->znode.version, happened);
    }
}

Test(rebalances, a_deposed_controller_leaves_the_request_to_its_successor)
{
    post(REQUEST, 3, CAUSE_MEMBER);
    model_put(PATH_CONTROLLER_EPOCH, "2");
    run();
    assert_missing(TRIGGER);
    take_office();
    run();
    cr_assert_eq(triggered_generation(), 3);
}

Test(rebalances, garbage_is_logged_and_removed)
{
    put(REQUEST, "{\"generation\":1,\"cause\":\"whim\"}");
    put(PATH_REBALANCE_REQUESTS "/h", "");
    run();
    cr_assert_eq(model_at(PATH_REBALANCE_REQUESTS)->znode.child_count, 0);
    assert_missing("/consumers/g");
    cr_assert_eq(log_lines, 2);
}

Test(rebalances, a_request_that_cannot_be_deleted_holds_up_no_other)
{
    post(REQUEST, 3, CAUSE_MEMBER);
    post(PATH_REBALANCE_REQUESTS "/h", 1, CAUSE_MEMBER);
    model_put(PATH_REBALANCE_REQUESTS "/h/stray", "");
    run();
    cr_assert_eq(triggered_generation(), 3);
    cr_assert_eq(log_lines, 1);

    model_remove(PATH_REBALANCE_REQUESTS "/h/stray");
    moment.now_ms = rebalances_wake_at_ms(rebalances);
    run();
    assert_missing(PATH_REBALANCE_REQUESTS "/h");
}

Test(rebalances, a_storm_is_answered_in_small_rounds)
{
    for (int i = 0; i < 2000; i++)
        post((const char *)arena_printf(&model.arena, REQUEST "%d", i).data, i, CAUSE_MEMBER);
    run();
    cr_assert_eq(model_at(PATH_REBALANCE_REQUESTS)->znode.child_count, 0);
    cr_assert_eq(model_at(PATH_CONSUMERS)->znode.child_count, 2000);
    cr_assert_leq(largest_effect, 200);
}

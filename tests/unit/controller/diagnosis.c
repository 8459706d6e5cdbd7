/* What the controller says is wrong, and that it stops saying so. */
#include "controller/diagnosis.h"

#include "tests/unit/controller/world.h"

static struct diagnosis diagnosis;

static void finish(void)
{
    arena_free(&diagnosis.arena);
    world_stop();
}

TestSuite(diagnosis, .init = world_start, .fini = finish, .timeout = 60);

static const char *names(struct alert_list alerts)
{
    struct slice text = SLICE_EMPTY;

    EACH(alert, alerts)
        text = arena_printf(&world.arena, "%.*s%s%s", SLICE_ARGS(text), text.len > 0 ? " " : "",
                            alert->name);
    return (const char *)text.data;
}

#define assert_diagnosis(expected_problems, expected_incidents)                           \
    do {                                                                                  \
        settle();                                                                         \
        cr_assert(machine_diagnose(world.machine, &diagnosis));                           \
        cr_assert_str_eq(names(diagnosis.problems), expected_problems, "problems: %s",    \
                         names(diagnosis.problems));                                      \
        cr_assert_str_eq(names(diagnosis.incidents), expected_incidents, "incidents: %s", \
                         names(diagnosis.incidents));                                     \
    } while (0)

Test(diagnosis, a_partition_worsens_as_its_brokers_die_and_nothing_is_scanned_meanwhile)
{
    given_partition("1,2,3", 2);
    assert_diagnosis("", "");
    time_passes(60000);
    cr_assert_not(machine_diagnose(world.machine, &diagnosis));

    broker_dies(3);
    assert_diagnosis("broker-lost:3 under-replicated:t", "");
    cr_assert_str_eq(diagnosis.problems.items[1].message,
                     "topic t has a replica out of sync in partition 0; waiting for broker 3");
    broker_dies(2);
    assert_diagnosis("broker-lost:2 broker-lost:3 below-min-isr:t under-replicated:t", "");
    broker_dies(1);
    assert_diagnosis("broker-lost:1 broker-lost:2 broker-lost:3 partition-offline:t", "");
    cr_assert_eq(diagnosis.health.offline, 1);

    znode_put("/config/topics/t", "{\"config\":{\"unclean.leader.election.enable\":\"true\"}}");
    broker_registers(3, false);
    assert_diagnosis("broker-lost:1 broker-lost:2 under-replicated:t", "unclean-election:t");

    znode_put("/admin/delete_topics/t", "");
    assert_diagnosis("", "");
}

Test(diagnosis, a_rejected_edit_stands_until_it_is_mended_also_for_the_next_controller)
{
    static const struct {
        const char *path, *alert, *mended;
    } rows[] = {
        {"/config/topics/t", "rejected-edit:%2Fconfig%2Ftopics%2Ft", "{\"config\":{}}"},
        {"/config/brokers/<default>", "rejected-edit:%2Fconfig%2Fbrokers%2F<default>", NULL},
        {"/brokers/topics/u", "rejected-edit:%2Fbrokers%2Ftopics%2Fu", NULL},
        {"/brokers/topics/v", "rejected-edit:%2Fbrokers%2Ftopics%2Fv",
         "{\"partitions\":{\"0\":[1]}}"},
        {"/brokers/topics/no good", "rejected-edit:%2Fbrokers%2Ftopics", NULL},
        {"/brokers/ids/one", "rejected-edit:%2Fbrokers%2Fids", NULL},
    };

    given_partition("1,2", 1);
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        znode_put(rows[i].path, "oops");
        time_passes(100);
        assert_diagnosis(rows[i].alert, "");
        controller_dies();
        controller_takes_over();
        assert_diagnosis(rows[i].alert, "");
        if (rows[i].mended != NULL)
            znode_put(rows[i].path, rows[i].mended);
        else
            znode_remove(rows[i].path);
        time_passes(100);
        assert_diagnosis("", "");
    }
}

Test(diagnosis, an_edit_that_is_undone_is_told_once)
{
    given_partition("1,2", 1);
    znode_put("/admin/reassign_partitions", "oops");
    assert_diagnosis("", "rejected-edit:%2Fadmin%2Freassign_partitions");
    znode_put("/brokers/topics/t", "oops");
    assert_diagnosis("", "rejected-edit:%2Fbrokers%2Ftopics%2Ft");
    znode_put(STATE_PATH, "oops");
    time_passes(10000);
    assert_diagnosis("", "rejected-edit:%2Fbrokers%2Ftopics%2Ft%2Fpartitions%2F0%2Fstate");
}

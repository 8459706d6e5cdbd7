#include "controller/vigil.h"

#include <criterion/criterion.h>

static const struct sighting first_life = {.broker_id = 1, .epoch = 10, .incarnation = 1};
static const struct sighting second_life = {.broker_id = 1, .epoch = 20, .incarnation = 2};

static struct vigil given_a_broken_connection(void)
{
    struct vigil vigil = {0};

    cr_assert(vigil_read(&vigil, &first_life).probe);
    cr_assert(vigil_answered(&vigil, 0));
    struct vigil_effects fx = vigil_ended(&vigil, false, 5000);
    cr_assert(!fx.crashed && fx.read && fx.pause_ms == 0);
    return vigil;
}

static struct vigil_effects probe_fails(struct vigil *vigil, const struct sighting *sighting,
                                        bool refused)
{
    cr_assert(vigil_read(vigil, sighting).probe);
    return vigil_ended(vigil, refused, 5000);
}

Test(vigil, a_refusal_after_a_break_is_a_crash_also_after_a_reset)
{
    struct vigil vigil = given_a_broken_connection();

    cr_assert_not(probe_fails(&vigil, &first_life, false).crashed);
    cr_assert(probe_fails(&vigil, &first_life, true).crashed);
}

Test(vigil, an_answer_in_one_life_is_no_evidence_against_the_next)
{
    struct vigil vigil = given_a_broken_connection();

    cr_assert_not(probe_fails(&vigil, &second_life, true).crashed);
}

Test(vigil, evidence_is_forgotten_while_the_broker_opts_out)
{
    struct vigil vigil = given_a_broken_connection();
    struct vigil_effects fx = vigil_read(&vigil, NULL);

    cr_assert(fx.hang_up && !fx.probe && !fx.read);
    cr_assert_not(probe_fails(&vigil, &first_life, true).crashed);
}

Test(vigil, the_verdict_names_the_version_that_was_read_before_the_probe)
{
    struct vigil vigil = given_a_broken_connection();
    struct sighting later = first_life;

    cr_assert(vigil_read(&vigil, &first_life).probe);
    later.incarnation++;
    cr_assert_not(vigil_read(&vigil, &later).probe);
    cr_assert(vigil_ended(&vigil, true, 5000).crashed);
    cr_assert_eq(vigil.probed.incarnation, first_life.incarnation);
}

Test(vigil, connections_that_do_not_last_are_made_less_and_less_often)
{
    struct vigil vigil = given_a_broken_connection();
    int64_t pause_ms = 0;

    for (int i = 0; i < 100; i++) {
        cr_assert(vigil_read(&vigil, &first_life).probe);
        cr_assert_not(vigil_answered(&vigil, 5000));
        struct vigil_effects fx = vigil_ended(&vigil, false, 5001);
        cr_assert(fx.pause_ms > 0 && fx.pause_ms >= pause_ms);
        pause_ms = fx.pause_ms;
    }
    cr_assert_eq(pause_ms, 1024);

    vigil_read(&vigil, &first_life);
    vigil_answered(&vigil, 6000);
    cr_assert_eq(vigil_ended(&vigil, false, 600000).pause_ms, 0);
}

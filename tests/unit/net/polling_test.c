#include "common/net/polling.h"

#include <criterion/criterion.h>

TestSuite(polling, .timeout = 60);

static struct polling after_work_at(int64_t window_us, int64_t first_us, int64_t second_us)
{
    struct polling polling = {.window_us = window_us};

    polling_worked(&polling, first_us);
    polling_worked(&polling, second_us);
    return polling;
}

Test(polling, lasts_one_window_after_work_that_came_in_quick_succession)
{
    struct polling polling = after_work_at(50, 1000, 1100);

    cr_assert(polling_wanted(&polling, 1100));
    cr_assert(polling_wanted(&polling, 1149));
    cr_assert_not(polling_wanted(&polling, 1150));
}

Test(polling, sparse_work_or_no_window_gets_none)
{
    struct polling sparse = after_work_at(50, 1000, 2000), off = after_work_at(0, 1000, 1000);

    cr_assert_not(polling_wanted(&sparse, 2000));
    cr_assert_not(polling_wanted(&off, 1000));
}

/* Loses the core for `away_us`, and returns how long steady work then goes without polling. */
static int64_t bar_after(struct polling *polling, int64_t away_us)
{
    int64_t back_us = polling->worked_at_us + away_us, now_us = back_us;

    polling_yielded(polling, polling->worked_at_us, back_us);
    for (polling_worked(polling, now_us); !polling_wanted(polling, now_us); now_us += 100)
        polling_worked(polling, now_us + 100);
    return now_us - back_us;
}

Test(polling, a_busy_neighbour_bars_it_for_longer_and_longer_until_there_is_calm)
{
    struct polling polling = after_work_at(50, 1000, 1100);

    cr_assert_eq(bar_after(&polling, 20), 0);
    cr_assert_eq(bar_after(&polling, 3000), 3000);
    cr_assert_eq(bar_after(&polling, 3000), 6000);
    for (int i = 0; i < 10; i++)
        bar_after(&polling, 3000);
    cr_assert_eq(bar_after(&polling, 3000), 1000000);

    for (int i = 0; i < 100; i++)
        bar_after(&polling, 20);
    cr_assert_eq(bar_after(&polling, 3000), 3000);
}

/* budget_test.c - Who gets memory for a large frame, and in what order. */
#include "common/net/budget.h"

#include <criterion/criterion.h>

enum {
    MIB = 1 << 20,
    HUGE_BYTES = 90 * MIB,
};

static struct loop *loop;
static struct budget budget;
static struct frame {
    struct claim claim;
    struct task task;
    int wakings;
} frames[4];

static void on_granted(struct task *task)
{
    CONTAINER_OF(task, struct frame, task)->wakings++;
}

static void set_up(void)
{
    loop = loop_new("test", LOOP_EVENTS);
    budget_init(&budget, 6 * MIB);
    for (size_t i = 0; i < ARRAY_LEN(frames); i++)
        frames[i] = (struct frame){.claim = {loop, &frames[i].task}, .task.run = on_granted};
}

static void tear_down(void)
{
    for (size_t i = 0; i < ARRAY_LEN(frames); i++)
        budget_release(&budget, &frames[i].claim);
    loop_free(loop);
}

TestSuite(budget, .init = set_up, .fini = tear_down, .timeout = 60);

static bool ask(int frame, size_t frame_bytes, size_t mib)
{
    return budget_claim(&budget, &frames[frame].claim, frame_bytes, mib * MIB);
}

static void release(int frame)
{
    budget_release(&budget, &frames[frame].claim);
    loops_drain(&loop, 1);
}

Test(budget, a_newcomer_that_would_fit_does_not_pass_one_that_waits)
{
    cr_assert(ask(0, 4 * MIB, 4));
    cr_assert_not(ask(1, 4 * MIB, 4));
    cr_assert_not(ask(2, MIB, 1));
    cr_assert(budget_is_wanted(&budget, &frames[0].claim));

    release(0);
    cr_assert(frames[1].wakings == 1 && frames[2].wakings == 1);
    cr_assert(ask(1, 4 * MIB, 4) && ask(2, MIB, 1));
    cr_assert_not(budget_is_wanted(&budget, &frames[1].claim));
}

Test(budget, the_oldest_overdraws_and_passes_that_right_on)
{
    cr_assert(ask(0, HUGE_BYTES, 2) && ask(1, HUGE_BYTES, 2));
    cr_assert_not(ask(1, HUGE_BYTES, 16));
    cr_assert(ask(0, HUGE_BYTES, 90));

    release(0);
    cr_assert_eq(frames[1].wakings, 1);
    cr_assert(ask(1, HUGE_BYTES, 90));
}

Test(budget, huge_frames_leave_a_third_to_ordinary_ones)
{
    cr_assert(ask(0, HUGE_BYTES, 90));
    cr_assert_not(ask(1, HUGE_BYTES, 1));
    cr_assert(ask(2, MIB, 1) && ask(3, MIB, 1));
    cr_assert_not(budget_is_wanted(&budget, &frames[2].claim));
}

Test(budget, one_that_leaves_the_line_lets_the_next_in_and_is_not_woken)
{
    cr_assert(ask(0, 4 * MIB, 4));
    cr_assert_not(ask(1, 4 * MIB, 4) || ask(2, MIB, 1));

    release(1);
    cr_assert(frames[1].wakings == 0 && frames[2].wakings == 1);
    cr_assert_eq(budget.ordinary.held_bytes, 5 * MIB);
}

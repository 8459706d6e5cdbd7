#include "common/net/loop.h"

#include <criterion/criterion.h>

static struct loop *loops[2];

static void start_loops(void)
{
    loops[0] = loop_new("events", LOOP_EVENTS);
    loops[1] = loop_new("blocking", LOOP_BLOCKING);
}

static void stop_loops(void)
{
    loop_free(loops[0]);
    loop_free(loops[1]);
}

TestSuite(loop, .init = start_loops, .fini = stop_loops, .timeout = 60);

struct counted {
    struct task task;
    int runs;
};

static void count(struct task *task)
{
    CONTAINER_OF(task, struct counted, task)->runs++;
}

static void post_twice_and_cancel(void *argument)
{
    struct counted *tasks = argument;

    loop_post(loops[0], &tasks[0].task);
    loop_post(loops[0], &tasks[1].task);
    loop_post(loops[0], &tasks[0].task);
    loop_cancel(loops[0], &tasks[1].task);
}

Test(loop, a_queued_task_runs_once_and_a_cancelled_one_never)
{
    struct counted tasks[] = {{.task.run = count}, {.task.run = count}};

    loop_call(loops[0], post_twice_and_cancel, tasks);
    loops_drain(loops, 2);
    cr_assert_eq(tasks[0].runs, 1);
    cr_assert_eq(tasks[1].runs, 0);
}

enum {
    BOUNCES = 20000
};

static void bounce(struct task *task)
{
    struct counted *ball = CONTAINER_OF(task, struct counted, task);

    if (++ball->runs < BOUNCES)
        loop_post(loops[ball->runs % 2], task);
}

Test(loop, draining_waits_for_a_task_that_is_passed_back_and_forth)
{
    struct counted ball = {.task.run = bounce};

    loop_post(loops[0], &ball.task);
    loops_drain(loops, 2);
    cr_assert_eq(ball.runs, BOUNCES);
}

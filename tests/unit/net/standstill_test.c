#include "common/net/loop.h"

#include <criterion/criterion.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

TestSuite(standstill, .timeout = 60);

struct job {
    struct task task;
    struct loop *loop;
    bool excused;
    sem_t begun, released;
    _Atomic bool over;
};

static void wait_for_release(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);

    loop_excuse(job->excused);
    sem_post(&job->begun);
    sem_wait(&job->released);
    loop_excuse(false);
}

static void work_on(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);

    sem_post(&job->begun);
    while (!job->over)
        continue;
}

static void begin(struct job *job, enum loop_kind kind, void (*run)(struct task *task))
{
    job->task.run = run;
    job->loop = loop_new("suspect", kind);
    sem_init(&job->begun, 0, 0);
    sem_init(&job->released, 0, 0);
    loop_post(job->loop, &job->task);
    sem_wait(&job->begun);
}

static void end(struct job *job)
{
    job->over = true;
    sem_post(&job->released);
    loop_free(job->loop);
}

static void await_standstill(void)
{
    while (loops_check().checks < 3)
        usleep(1000);
    cr_assert_str_eq(loops_check().name, "suspect");
}

/* The first check only takes note, and so counts for nothing. */
static void await_movement(void)
{
    for (int moves = 0; moves < 5; usleep(1000))
        moves += loops_check().checks == 0;
}

Test(standstill, a_blocked_thread_stands_still_until_it_is_released)
{
    struct job job = {0};

    begin(&job, LOOP_BLOCKING, wait_for_release);
    await_standstill();
    sem_post(&job.released);
    await_movement();
    end(&job);
}

Test(standstill, an_excused_wait_is_none)
{
    struct job job = {.excused = true};

    begin(&job, LOOP_BLOCKING, wait_for_release);
    for (int i = 0; i < 10; i++)
        cr_assert_eq(loops_check().checks, 0);
    end(&job);
}

static pthread_mutex_t disk_mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock_and_wait(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);

    sem_post(&job->begun);
    loop_lock_excused(&disk_mutex);
    sem_wait(&job->released);
    pthread_mutex_unlock(&disk_mutex);
}

Test(standstill, the_wait_for_a_mutex_is_excused_but_not_what_follows)
{
    struct job job = {0};

    pthread_mutex_lock(&disk_mutex);
    begin(&job, LOOP_BLOCKING, lock_and_wait);
    for (int in_a_row = 0; in_a_row < 20; usleep(1000))
        in_a_row = loops_check().checks == 0 ? in_a_row + 1 : 0;
    pthread_mutex_unlock(&disk_mutex);
    await_standstill();
    end(&job);
}

Test(standstill, one_long_job_is_movement_for_a_disk_thread_but_not_for_a_worker)
{
    struct job disk = {0}, worker = {0};

    begin(&disk, LOOP_BLOCKING, work_on);
    await_movement();
    end(&disk);

    begin(&worker, LOOP_EVENTS, work_on);
    await_standstill();
    end(&worker);
}

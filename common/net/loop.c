#include "common/net/loop.h"

#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/base/logging.h"
#include "common/net/polling.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    TASKS_PER_TURN = 1024, /* So that a busy mailbox cannot starve the sockets. */
    OWED_MAX = 16,
};

struct loop {
    char name[LOOP_NAME_BYTES];
    enum loop_kind kind;
    pthread_t thread;
    struct event_base *base;
    struct event doorbell;
    int doorbell_fd;

    pthread_mutex_t mutex;
    struct task *mailbox;
    bool needs_ring; /* It may be asleep, and nobody has promised to wake it. */

    /* Under the roll's mutex. */
    struct loop *prev, *next;
    struct task prod;
    uint64_t checked_progress;
    int32_t still_checks;

    /* The rest is the thread's own to write. */
    struct loop *owed[OWED_MAX]; /* To be rung when this turn ends. */
    size_t owed_count;
    _Atomic uint64_t tasks_run;
    _Atomic bool excused;
    struct polling polling;
    bool stopping;
};

static _Thread_local struct loop *current;

/* Every loop of the process. */
static struct loop *roll;
static pthread_mutex_t roll_mutex = PTHREAD_MUTEX_INITIALIZER;

static void ring(struct loop *loop)
{
    INVARIANT(eventfd_write(loop->doorbell_fd, 1) == 0);
}

/* Ringing late means that all the appends of one read cause one wake-up, and that the woken thread
 * does not run straight into a mutex that the poster still holds. */
static void ring_owed(struct loop *loop)
{
    while (loop->owed_count > 0)
        ring(loop->owed[--loop->owed_count]);
}

void loop_post(struct loop *loop, struct task *task)
{
    pthread_mutex_lock(&loop->mutex);
    if (task->prev == NULL)
        DL_APPEND(loop->mailbox, task);
    bool must_ring = loop->needs_ring && loop != current;
    loop->needs_ring = false;
    pthread_mutex_unlock(&loop->mutex);

    if (!must_ring)
        return;
    if (current != NULL && current->kind == LOOP_EVENTS && current->owed_count < OWED_MAX)
        current->owed[current->owed_count++] = loop;
    else
        ring(loop);
}

static void unqueue(struct loop *loop, struct task *task)
{
    DL_DELETE(loop->mailbox, task);
    task->prev = NULL;
}

void loop_cancel(struct loop *loop, struct task *task)
{
    pthread_mutex_lock(&loop->mutex);
    if (task->prev != NULL)
        unqueue(loop, task);
    pthread_mutex_unlock(&loop->mutex);
}

/* Returns whether the mailbox ran empty. Tasks are taken one at a time, so that each may cancel
 * those behind it. */
static bool run_tasks(struct loop *loop)
{
    for (int i = 0; i < TASKS_PER_TURN; i++) {
        pthread_mutex_lock(&loop->mutex);
        struct task *task = loop->mailbox;
        if (task != NULL)
            unqueue(loop, task);
        loop->needs_ring = task == NULL;
        pthread_mutex_unlock(&loop->mutex);

        if (task == NULL)
            return true;
        /* With one writer, this need not be a locked instruction. */
        atomic_store_explicit(&loop->tasks_run, loop->tasks_run + 1, memory_order_relaxed);
        task->run(task);
    }
    return false;
}

/* Returns whether an idle loop is to look again without sleeping. Nearly every event leads to a
 * task, so those serve as the sign of work. */
static bool poll_on(struct loop *loop, bool worked)
{
    if (loop->polling.window_us == 0)
        return false;

    int64_t now_us = clock_monotonic_us();
    if (worked)
        polling_worked(&loop->polling, now_us);
    if (!polling_wanted(&loop->polling, now_us))
        return false;
    sched_yield();
    polling_yielded(&loop->polling, now_us, clock_monotonic_us());
    return true;
}

static void *run(void *argument)
{
    struct loop *loop = current = argument;

    pthread_setname_np(pthread_self(), loop->name);
    for (;;) {
        uint64_t earlier_tasks = loop->tasks_run;
        bool idle = run_tasks(loop);

        ring_owed(loop);
        if (idle && loop->stopping)
            return NULL;
        bool sleeps = idle && !poll_on(loop, loop->tasks_run != earlier_tasks);
        INVARIANT(event_base_loop(loop->base, EVLOOP_ONCE | (sleeps ? 0 : EVLOOP_NONBLOCK)) == 0);
    }
}

/* The doorbell is edge-triggered, so it need not be read: ending the wait is all that it does. */
static void on_doorbell(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what, (void)argument;
}

static struct event_base *new_base(void)
{
    struct event_config *config = event_config_new();

    INVARIANT(config != NULL);
    event_config_require_features(config, EV_FEATURE_ET);
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

static void on_prod(struct task *task)
{
    (void)task;
}

struct loop *loop_new(const char *name, enum loop_kind kind)
{
    struct loop *loop = xcalloc(1, sizeof *loop);

    snprintf(loop->name, sizeof loop->name, "%s", name);
    loop->kind = kind;
    loop->prod.run = on_prod;
    loop->base = new_base();
    loop->doorbell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&loop->mutex, NULL);

    if (loop->base == NULL || loop->doorbell_fd < 0 ||
        event_assign(&loop->doorbell, loop->base, loop->doorbell_fd, EV_READ | EV_ET | EV_PERSIST,
                     on_doorbell, NULL) != 0 ||
        event_add(&loop->doorbell, NULL) != 0 ||
        (errno = pthread_create(&loop->thread, NULL, run, loop)) != 0) {
        LOG_ERROR("cannot start thread %s: %s; raise the limits on descriptors and processes", name,
                  strerror(errno));
        _exit(EXIT_FAILURE);
    }
    pthread_mutex_lock(&roll_mutex);
    DL_APPEND(roll, loop);
    pthread_mutex_unlock(&roll_mutex);
    return loop;
}

static void set_polling(void *window_us)
{
    current->polling = (struct polling){.window_us = *(int64_t *)window_us};
}

void loop_allow_polling(struct loop *loop, int64_t window_us)
{
    loop_call(loop, set_polling, &window_us);
}

static void begin_stopping(void *argument)
{
    ((struct loop *)argument)->stopping = true;
}

void loop_free(struct loop *loop)
{
    if (loop == NULL)
        return;
    pthread_mutex_lock(&roll_mutex);
    DL_DELETE(roll, loop);
    pthread_mutex_unlock(&roll_mutex);
    loop_call(loop, begin_stopping, loop);
    pthread_join(loop->thread, NULL);
    event_del(&loop->doorbell);
    event_base_free(loop->base);
    close(loop->doorbell_fd);
    pthread_mutex_destroy(&loop->mutex);
    free(loop);
}

struct event_base *loop_base(struct loop *loop)
{
    return loop->base;
}

bool loop_is_current(const struct loop *loop)
{
    return loop == current;
}

struct call {
    struct task task;
    void (*function)(void *argument);
    void *argument;
    sem_t done;
};

static void run_call(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);

    call->function(call->argument);
    ring_owed(current); /* The caller may go on to free one of those loops. */
    sem_post(&call->done);
}

void loop_call(struct loop *loop, void (*function)(void *argument), void *argument)
{
    struct call call = {.task.run = run_call, .function = function, .argument = argument};

    INVARIANT(current == NULL || (current != loop && current->kind == LOOP_BLOCKING));
    sem_init(&call.done, 0, 0);
    loop_post(loop, &call.task);
    loop_excuse(true);
    while (sem_wait(&call.done) != 0)
        INVARIANT(errno == EINTR);
    loop_excuse(false);
    sem_destroy(&call.done);
}

static void count_tasks(void *total)
{
    *(uint64_t *)total += --current->tasks_run; /* This one does not count. */
}

void loops_drain(struct loop *const *loops, size_t count)
{
    uint64_t before, after = UINT64_MAX;

    do {
        before = after;
        after = 0;
        for (size_t i = 0; i < count; i++)
            loop_call(loops[i], count_tasks, &after);
    } while (after != before);
}

void loop_excuse(bool excused)
{
    if (current != NULL)
        current->excused = excused;
}

void loop_lock_excused(pthread_mutex_t *mutex)
{
    loop_excuse(true);
    pthread_mutex_lock(mutex);
    loop_excuse(false);
}

/* A number that rises whenever the loop moves. */
static uint64_t progress_of(const struct loop *loop)
{
    struct timespec used = {0};
    clockid_t clock;

    if (loop->kind == LOOP_BLOCKING && pthread_getcpuclockid(loop->thread, &clock) == 0)
        clock_gettime(clock, &used);
    return loop->tasks_run + (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

struct standstill loops_check(void)
{
    struct standstill worst = {0};
    struct loop *loop;

    pthread_mutex_lock(&roll_mutex);
    DL_FOREACH(roll, loop) {
        if (loop == current)
            continue;
        uint64_t progress = progress_of(loop);
        bool still = progress == loop->checked_progress && !loop->excused;

        loop->checked_progress = progress;
        loop->still_checks = still ? MIN(loop->still_checks, INT32_MAX - 1) + 1 : 0;
        if (loop->still_checks > worst.checks) {
            worst.checks = loop->still_checks;
            memcpy(worst.name, loop->name, sizeof worst.name);
        }
        loop_post(loop, &loop->prod);
    }
    if (current != NULL)
        ring_owed(current); /* While none of them can be freed. */
    pthread_mutex_unlock(&roll_mutex);
    return worst;
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
    struct timer *timer = argument;

    (void)fd, (void)what;
    timer->run(timer);
}

void timer_init(struct timer *timer, struct loop *loop, void (*run_timer)(struct timer *timer))
{
    timer->run = run_timer;
    evtimer_assign(&timer->event, loop->base, on_timer, timer);
}

void timer_start(struct timer *timer, int64_t delay_ms)
{
    delay_ms = MIN(MAX(delay_ms, 0), INT32_MAX);
    evtimer_add(&timer->event, &((struct timeval){delay_ms / 1000, delay_ms % 1000 * 1000}));
}

void timer_stop(struct timer *timer)
{
    evtimer_del(&timer->event);
}

bool timer_pending(const struct timer *timer)
{
    return evtimer_pending(&timer->event, NULL) != 0;
}

/* loop.h - A thread with an event loop, a mailbox and timers. Every thread but main is one.
 *
 * Thread: posting is for any thread; everything else is for the loop's own, unless it says so.
 */
#pragma once

#include "common/base/macros.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <pthread.h>

struct loop;

enum {
    LOOP_NAME_BYTES = 16
};

/* Embed it, set `run`, and find the owner with CONTAINER_OF. `run` may free or post it again. */
struct task {
    void (*run)(struct task *task);
    struct task *prev, *next; /* The mailbox's; `prev` is NULL unless the task is queued. */
};

enum loop_kind {
    LOOP_EVENTS,   /* Never blocks, and wakes the loops that it posted to once a turn. */
    LOOP_BLOCKING, /* May wait for a disk, so it wakes them at once. */
};

/* Starts the thread. */
struct loop *loop_new(const char *name, enum loop_kind kind);

/* From a thread that may block: lets a busy loop poll for this long before it sleeps. */
void loop_allow_polling(struct loop *loop, int64_t window_us);

/* From another thread: runs what is queued, ends the thread and frees the loop. */
void loop_free(struct loop *loop);

struct event_base *loop_base(struct loop *loop);

/* Any thread: whether it is this loop's. */
bool loop_is_current(const struct loop *loop);

/* Runs the task later, never within this call, in the order of posting. Posting a task that is
 * already queued on this loop does nothing, which coalesces wake-ups. */
void loop_post(struct loop *loop, struct task *task);

/* Takes a task back if it is queued. */
void loop_cancel(struct loop *loop, struct task *task);

/* From a thread that may block: runs `function` on the loop and waits for it. */
void loop_call(struct loop *loop, void (*function)(void *argument), void *argument);

/* From another thread: waits until the tasks that these loops pass around have run out. */
void loops_drain(struct loop *const *loops, size_t count);

struct standstill {
    int32_t checks; /* In a row, that found it where it was. 0 if every loop has moved. */
    char name[LOOP_NAME_BYTES];
};

/* From one thread, at intervals: prods every other loop, and names the one that has stood still the
 * longest. A loop moves by starting a task; a blocking one also by using any processor time, as a
 * long job does between its reads, and a long sync between the pages that it waits for. */
struct standstill loops_check(void);

/* Brackets a wait for another thread or for ZooKeeper, which is no standstill of the caller's. */
void loop_excuse(bool excused);

/* For a mutex that is held across long work. If its holder is stuck, that thread shows it. */
void loop_lock_excused(pthread_mutex_t *mutex);

/* One-shot. Stop it before freeing it. */
struct timer {
    void (*run)(struct timer *timer);
    struct event event;
};

void timer_init(struct timer *timer, struct loop *loop, void (*run)(struct timer *timer));

/* Replaces any earlier deadline. */
void timer_start(struct timer *timer, int64_t delay_ms);
void timer_stop(struct timer *timer);
bool timer_pending(const struct timer *timer);

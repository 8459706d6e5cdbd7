/* history.h - What clients have written to this broker, and read from it, in the last minutes.
 *
 * Every broker keeps it, since any other may be asked for the status page.
 *
 * Thread: made and freed on a thread that may block; read on any.
 */
#pragma once

#include "common/base/arena.h"
#include "common/net/loop.h"
#include "common/protocol/messages.h"

enum {
    HISTORY_STEP_MS = 5000,
    HISTORY_STEPS = 60,
};

struct history;

/* It takes its samples on `loop`, when the wall clock reaches a multiple of the step. */
struct history *history_new(struct loop *loop);
void history_free(struct history *history); /* Takes NULL. */

struct status_sample_list history_read(struct history *history, struct arena *arena);

/* The number of the step that ends nearest to this time. */
static inline int64_t history_step_at(int64_t wall_ms)
{
    return (wall_ms + HISTORY_STEP_MS / 2) / HISTORY_STEP_MS;
}

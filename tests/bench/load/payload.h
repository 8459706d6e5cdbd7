/* payload.h - Records that compress about as well as an application's events do.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/arena.h"
#include "common/record/batch.h"

/* One batch of JSON text. The values are the same on every call, so for every system. */
struct slice payload_batch(size_t record_count, size_t value_bytes, enum compression codec,
                           struct arena *arena);

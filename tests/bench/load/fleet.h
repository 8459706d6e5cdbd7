/* fleet.h - Waits for, and writes to, every partition of a cluster that has very many.
 *
 * Both keep trying for `max_ms`, and then fail with what stood in the way last.
 *
 * Thread: the main one.
 */
#pragma once

#include "tests/bench/load/options.h"

/* Waits until each broker but `dead` lists `partitions` partitions, each with a leader other than
 * `dead` and an ISR of `min_isr`. */
bool fleet_await(const struct options *options, struct error *err);

/* Has each partition's leader acknowledge one record with acks=all, at an offset of `ends[0]` or,
 * since a retry may write twice, a later one. */
bool fleet_touch(const struct options *options, struct error *err);

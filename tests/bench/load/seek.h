/* seek.h - Fetches single batches from random places in a topic's first partition.
 *
 * Thread: the main one.
 */
#pragma once

#include "tests/bench/load/options.h"
#include "tests/bench/load/timing.h"

/* Makes `max_requests` fetches, one at a time. Fails unless each brings the offset asked for. */
bool seek_run(const struct options *options, struct delays *delays, struct error *err);

/* transact.h - Producers that commit one transaction after another, a thread each.
 *
 * A transaction adds two partitions, writes a batch to both at once, and commits. Its delay runs
 * from its first request to the answer to its last. Told to wait for the last one's markers, a
 * producer asks again after a millisecond; real clients wait 20.
 *
 * Thread: the main one.
 */
#pragma once

#include "tests/bench/load/replay.h"

/* As replay_run, with `connections` producers and a transaction for each of the result's requests.
 */
bool transact_run(const struct options *options, struct replay_result *result, struct arena *arena,
                  struct error *err);

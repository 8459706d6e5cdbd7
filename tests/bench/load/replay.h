/* replay.h - Sends the same few acks=all requests over and over, and checks every reply.
 *
 * Encoding and checksums are done before the clock starts, to leave the cores to the brokers.
 *
 * Thread: the main one.
 */
#pragma once

#include "tests/bench/load/readers.h"

/* Start with it zeroed. The caller frees the delays, also after a failure. */
struct replay_result {
    int64_t *ends; /* Of the logs, by partition. In the arena. */
    size_t requests;
    size_t batch_bytes;
    int64_t elapsed_ns; /* Until the last reply. */
    int64_t cpu_ns;     /* Our own, with the readers'. */
    struct delays acks;
    struct readers_result read;
};

/* Fails unless every request succeeds, and the offsets given to each partition's batches continue
 * its log with no gap or overlap and rise on each connection. */
bool replay_run(const struct options *options, struct replay_result *result, struct arena *arena,
                struct error *err);

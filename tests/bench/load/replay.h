/* replay.h - Sends the same few acks=all requests over and over, and checks every reply.
 *
 * Encoding and checksums are done before the clock starts, to leave the cores to the brokers.
 *
 * Thread: the only one.
 */
#pragma once

#include "tests/bench/load/topic.h"

struct replay_plan {
    size_t connection_count; /* They take the partitions in turn. */
    size_t in_flight;        /* On each connection. */
    size_t batch_records;
    size_t value_bytes;

    /* Sending stops at whichever comes first. */
    size_t max_requests;
    size_t max_ms;
};

struct replay_result {
    int64_t *acknowledged; /* Records, by partition. In the arena. */
    size_t requests;
    int64_t elapsed_ns; /* Until the last reply. */
    int64_t cpu_ns;     /* Our own. */
    int64_t p50_ns;
    int64_t p99_ns;
};

/* Fails unless every request succeeds, and the offsets given to each partition's batches continue
 * its log with no gap or overlap and rise on each connection. */
bool replay_run(const struct topic *topic, const struct replay_plan *plan,
                struct replay_result *result, struct arena *arena, struct error *err);

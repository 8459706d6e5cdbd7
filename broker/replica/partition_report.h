/* partition_report.h - A partition as it stood at one moment, for those who watch the broker.
 *
 * Thread: one that may block.
 */
#pragma once

#include "common/base/arena.h"
#include "common/protocol/schema.h"

struct partition;

struct traffic {
    int64_t bytes_in, records_in; /* Appended as leader. */
    int64_t bytes_out;            /* Sent to consumers. */
};

struct reported_replica {
    int32_t id;
    bool in_sync;
    int64_t end_offset; /* -1 if it has not fetched from this leader. */
};

struct partition_report {
    struct slice topic;
    int32_t index;
    int64_t size_bytes;
    struct traffic traffic; /* Since the last report. */
    bool leads;

    /* The rest is a leader's. */
    int32_t leader_epoch;
    int64_t start_offset, end_offset, high_watermark;
    int64_t stable_offset;
    int64_t transaction_opened_at_ms; /* Of the oldest that is open, by the wall clock; or NEVER. */
    int32_t min_isr;
    bool under_replicated; /* A replica that a reassignment is still adding does not count. */
    bool below_minimum;
    SCHEMA_LIST(reported_replica, struct reported_replica) replicas; /* As assigned. */
};

/* `topic` is borrowed from the partition. False if the log has been removed. */
bool partition_report(struct partition *partition, struct arena *arena,
                      struct partition_report *out);

/* Any thread. Records have been put into a response for this reader. */
void partition_count_sent(struct partition *partition, int32_t replica_id, size_t bytes);

/* For qsort: by topic, and then by index. */
int partition_report_order(const void *left, const void *right);

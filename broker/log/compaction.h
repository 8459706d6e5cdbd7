/* compaction.h - Drops from a log's rolled segments the records that newer ones have replaced,
 * and those of aborted transactions.
 *
 * Thread: as log.h says, except for log_compact, which takes the locks that it needs.
 */
#pragma once

#include "broker/log/retention.h"

/* How much a round would gain, above 0 and at most 1; or 0 if the settings ask for none yet. */
double log_compaction_need(const struct log *log, int64_t high_watermark, int64_t wall_ms);

/* Rolls the active segment of a compacted log if max.compaction.lag.ms has passed for it. */
bool log_roll_overdue(struct log *log, int64_t wall_ms, struct error *err);

/* How a round shares the log with everyone else. Retention must keep away throughout. */
struct log_guard {
    /* Takes the partition's mutex. Gives the high watermark, or -1 if the round must end, as when
     * the log is gone or being cut. */
    int64_t (*lock)(struct log_guard *guard);
    void (*unlock)(struct log_guard *guard);
    /* Keeps away flushes, truncations and the log's removal. It is taken before the mutex. */
    void (*claim)(struct log_guard *guard);
    void (*unclaim)(struct log_guard *guard);
    /* Under the claim: a write has failed, or a swap has stopped midway. Only loading the log again
     * can finish that, and nothing may change its files until then. */
    void (*broken)(struct log_guard *guard, const struct error *why);
};

struct compaction {
    int64_t wall_ms;
    size_t key_map_bytes;

    int64_t bytes_before; /* Of the segments that were replaced. */
    int64_t bytes_after;
    deleted_files deleted;
};

enum compaction_result {
    COMPACTION_DONE,
    COMPACTION_ABANDONED, /* The guard said so, the log was truncated, or its policy changed. */
    COMPACTION_FAILED,    /* The log is compacted in part or not at all. */
};

/* Blocks, but holds a lock only for moments. One round: it reads as many new keys as fit, then
 * rewrites the log up to there. Spans and searches that are out stay whole. */
enum compaction_result log_compact(struct log *log, struct log_guard *guard,
                                   struct compaction *round, struct error *err);

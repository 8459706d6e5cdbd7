/* compaction_plan.h - What one round of compaction needs to know of its log, copied out.
 *
 * Thread: it is made under the partition's mutex, and is then the round's own.
 */
#pragma once

#include "broker/log/compaction.h"
#include "broker/log/log_state.h"
#include "broker/log/outcomes.h"

struct source {
    struct cached_file *file; /* Valid under the mutex, unless the log has been cut since. */
    int64_t base_offset;
    int64_t end_offset;
    int64_t size;
    int64_t written_at_ms;
    size_t offset_index_bytes;
    size_t time_index_bytes;
};

struct producer_epoch {
    int64_t id;
    int16_t epoch;
};

struct compaction_plan {
    char *dir;
    struct topic_config config;
    uint64_t cuts;
    VEC(struct source) sources; /* The log's first segments, as far as it may be compacted. */
    int64_t dirty_offset;       /* Below it, no key occurs twice. */
    int64_t limit_offset;       /* The base of the segment after them. */
    offset_list last_batches;   /* The last offset of each producer's last batch, sorted. */
    VEC(struct producer_epoch) fenced; /* Those that only a marker gives their epoch, by id. */
    struct outcomes outcomes;
    /* An old message has no room for a horizon of its own. As in Kafka, its tombstones go if their
     * segment was written by this time, which trails that of the last clean one. */
    int64_t legacy_horizon_ms;
};

struct compaction_plan compaction_plan_new(struct log *log, int64_t high_watermark,
                                           int64_t wall_ms);
void compaction_plan_free(struct compaction_plan *plan);

/* How many sources, from number `first` on, make one segment. */
size_t compaction_plan_group(const struct compaction_plan *plan, size_t first);

/* Whether a replay needs this batch's header, for its producer's sequence or epoch. */
bool compaction_plan_ends_producer(const struct compaction_plan *plan, const struct batch *batch);

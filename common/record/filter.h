/* filter.h - Rewrites a stored batch with fewer records, as compaction does.
 *
 * Thread: any.
 */
#pragma once

#include "common/record/records.h"

enum {
    NO_DELETE_HORIZON = -1
};

struct batch_filter {
    bool (*keeps)(void *context, const struct record *record);
    void *context;
    bool keep_empty;           /* With no record left, the header stays. */
    int64_t delete_horizon_ms; /* For a batch that keeps a tombstone or marker, and has none yet. */
};

/* When the batch's tombstones may go. */
static inline int64_t batch_delete_horizon_ms(const struct batch *batch)
{
    return batch->attributes & BATCH_DELETE_HORIZON ? batch->base_timestamp : NO_DELETE_HORIZON;
}

/* Appends to `out` what is left of a whole batch: itself, a rewritten one or nothing. Offsets,
 * timestamps, the producer's sequences and the codec hold. `keeps` may be asked twice.
 * An old message stays in its format, which has neither an empty form nor a delete horizon. */
bool batch_filter(const struct batch *batch, const struct batch_filter *filter, struct buffer *out,
                  struct error *err);

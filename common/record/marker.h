/* marker.h - The control batch with which a transaction ends in a partition.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/record/batch.h"

struct marker {
    int64_t producer_id;
    int16_t producer_epoch;
    int32_t coordinator_epoch;
    bool commit;
};

/* Appends its batch to `out`. */
void marker_build(const struct marker *marker, int64_t timestamp, struct buffer *out);

/* False for a batch of records, for a marker that compaction has emptied, for any other kind of
 * control batch, and if only the header is at hand. */
bool marker_read(const struct batch *batch, struct marker *out);

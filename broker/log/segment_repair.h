/* segment_repair.h - Learns a segment's state from its files: cheaply, or by reading it all.
 *
 * Thread: its log's. Everything here blocks.
 */
#pragma once

#include "broker/log/segment.h"

/* Takes the sizes of the files and the first timestamp. A missing or ragged index sets
 * `index_damaged`. Changes nothing on disk. */
bool segment_open(struct segment *segment, struct error *err);

/* Finds the end offset and the greatest timestamp from the indexes' last entries and the batches
 * after them. Sets `index_damaged` if these disagree. Changes nothing on disk. */
bool segment_read_tail(struct segment *segment, int32_t index_interval_bytes, struct error *err);

/* Whether its offset index ends in zeros. */
bool segment_is_padded(const struct segment *segment, bool *padded, struct error *err);

/* Fails if its batches are in order up to `limit_offset`, but lie further apart than an index can
 * say. Old Kafkas compacted segments into such, and a rebuild would take that for damage. */
bool segment_refuse_overflow(struct segment *segment, int64_t limit_offset, struct error *err);

/* Checks every batch, and rebuilds the indexes in memory. The segment then ends before the first
 * batch that is damaged or reaches past `limit_offset`, and `damage` says what was wrong with it;
 * its code is ERR_NONE if there was none. Changes nothing on disk. */
bool segment_rebuild(struct segment *segment, int64_t limit_offset, int32_t index_interval_bytes,
                     struct error *damage, struct error *err);

/* Durably drops the batches from `position` on, the first of which starts at `offset`. */
bool segment_cut(struct segment *segment, int64_t position, int64_t offset,
                 int32_t index_interval_bytes, struct error *err);

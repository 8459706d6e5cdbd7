/* legacy_stored.h - A message of format 0 or 1 that lies in a log, and so counts as a batch.
 *
 * Thread: any.
 */
#pragma once

#include "common/record/filter.h"

/* 0 or 1. Like the rest, it needs the whole message. */
int legacy_format_of(const struct batch *batch);

/* What batch_each_record and batch_filter do for such a batch. */
bool legacy_each_record(const struct batch *batch,
                        bool (*visit)(void *context, const struct record *record), void *context,
                        struct error *err);
bool legacy_filter(const struct batch *batch, const struct batch_filter *filter, struct buffer *out,
                   struct error *err);

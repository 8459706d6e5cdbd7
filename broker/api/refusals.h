/* refusals.h - The idempotent batches that one connection has just had refused.
 *
 * A log lets a producer that it does not know start at any sequence. If that producer's first batch
 * is refused a moment before the second would be taken, as when this broker is about to become the
 * leader, the second is stored alone, and librdkafka reads its success as that of both. So the
 * second must be refused as well.
 *
 * Thread: the connection's worker. Zeroed, it is empty.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/slice.h"

struct refusals {
    struct refusal *table;
};

/* One partition's part of a Produce. */
struct offer {
    struct slice topic;
    int32_t partition;
    struct slice records;
};

void refusals_note(struct refusals *refusals, const struct offer *offer, enum error_code code);

/* Whether an earlier batch of the same producer was refused here and has not been offered again. */
bool refusals_precede(struct refusals *refusals, const struct offer *offer);

void refusals_free(struct refusals *refusals);

/* outcomes.h - How the transactions in a log have ended, as a round of compaction must know it.
 *
 * A marker must outlast the batches of its transaction, or a reader would take them for part of the
 * producer's next. So the round, which goes through the log from its start, tells of each batch.
 *
 * Thread: the round's.
 */
#pragma once

#include "broker/log/log.h"

struct outcomes {
    abort_list aborts; /* By producer, and then by offset. */
    struct unmarked *unmarked;
};

/* Takes over the list. */
struct outcomes outcomes_new(abort_list aborts);
void outcomes_free(struct outcomes *outcomes);

/* The abort that this batch is part of, or is the marker of; otherwise NULL. */
const struct abort *outcomes_find_abort(const struct outcomes *outcomes, const struct batch *batch);

void outcomes_pass_records(struct outcomes *outcomes, const struct batch *batch);

/* Returns whether any batch of its transaction was passed. */
bool outcomes_pass_marker(struct outcomes *outcomes, const struct batch *batch);

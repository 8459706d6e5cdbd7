/* group_ledger.h - What coordinators have promised the group, and the two rules that follow.
 *
 * Commits: a fetch never gives less than was acknowledged by its coordinator or an earlier one.
 * Owners:  in one generation, no partition is given to two members.
 *
 * Where ledger.h excuses a loss in the offsets partition, earlier promises are void.
 */
#pragma once

#include "tests/sim/broker.h"

void group_ledger_begin(void);
void group_ledger_end(void);

/* A coordinator is about to see it. A commit gets its offset here, so that later means higher. */
void group_ledger_taken(struct group_request *request);

/* Without an error, by the coordinator of this log. */
void group_ledger_answered(const struct group_request *request, const cells *log);

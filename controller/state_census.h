/* state_census.h - Finds the highest controller epoch that any partition's state records.
 *
 * Thread: control.
 */
#pragma once

#include "common/zk/session.h"

struct state_census;

/* The census is gone when this is called. The epoch is 0 if no state could be read. */
typedef void state_census_done(void *context, int32_t epoch);

struct state_census *state_census_start(struct zk *zk, state_census_done *done, void *context);

/* Takes NULL. */
void state_census_cancel(struct state_census *census);

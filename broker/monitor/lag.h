/* lag.h - Works out how far a census's groups trail, asking other leaders for high watermarks.
 *
 * Owns:   a link to each broker that it has had to ask.
 * Thread: the loop's.
 */
#pragma once

#include "broker/metadata/node.h"
#include "broker/monitor/census.h"

struct lag_meter;

struct lag_meter *lag_meter_new(struct node *node, struct loop *loop, void (*done)(void *context),
                                void *context);

/* Drops a measurement that is under way. */
void lag_meter_free(struct lag_meter *meter);

/* Gives each group its offsets and its lag, and calls `done`, perhaps before returning. One
 * measurement at a time. */
void lag_meter_measure(struct lag_meter *meter, struct census *census);

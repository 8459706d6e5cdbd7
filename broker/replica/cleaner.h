/* cleaner.h - Compacts the logs that ask for it, one at a time and the dirtiest first.
 *
 * Owns:   its thread. There is one for the whole broker, so one map of keys exists at a time.
 * Thread: starting and stopping block.
 */
#pragma once

#include "broker/replica/janitor.h"

struct cleaner;

/* The janitor must outlive it. */
struct cleaner *cleaner_start(struct replicas *replicas, struct janitor *janitor);

/* Abandons the round that is under way. */
void cleaner_stop(struct cleaner *cleaner);

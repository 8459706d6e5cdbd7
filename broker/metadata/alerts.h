/* alerts.h - The alerts that this broker raises about itself, and its copy of the whole cluster's.
 *
 * The monitor carries them to and from ZooKeeper, within about a second.
 *
 * Thread: any. Each call takes a mutex, so none belongs on the data path.
 */
#pragma once

#include "common/zk/alert_znodes.h"

struct alerts;

struct alerts *alerts_new(void);
void alerts_free(struct alerts *alerts);

/* It stands until it is cleared or the broker stops. Raising it again changes only the message.
 * These two take a NULL `alerts`. */
void alerts_raise(struct alerts *alerts, enum alert_kind kind, struct slice subject,
                  const char *format, ...) PRINTF_LIKE(4);
void alerts_clear(struct alerts *alerts, enum alert_kind kind, struct slice subject);

/* Every alert of the cluster, the gravest kind first. While ZooKeeper is away, those of other
 * brokers are as they were last read. */
struct alert_list alerts_current(struct alerts *alerts, struct arena *arena);

/* The monitor's side -------------------------------------------------------------------------- */

/* Rises with every change to what has been raised. */
uint64_t alerts_raised_version(struct alerts *alerts);
struct alert_list alerts_raised(struct alerts *alerts, int32_t broker_id, struct arena *arena);
void alerts_set_current(struct alerts *alerts, struct alert_list current);

/* alerts.h - The cluster's alerts, as ZooKeeper shows them.
 *
 * Thread: the test's.
 */
#pragma once

#define HEALTH "/rookery/health"

/* The names of all of them, sorted, as in "broker-lost:2 under-replicated:orders". */
const char *alert_names(void);

/* The path of the one whose name starts so, or NULL. */
const char *alert_path(const char *start);

/* A member of its JSON, or MISSING. */
const char *alert_field(const char *start, const char *key);

/* monitor.h - Looks at the running broker: takes a census when asked, and keeps the alerts.
 *
 * Owns:   the monitor thread, and its links to other brokers.
 * Thread: as each call says.
 */
#pragma once

#include "broker/monitor/census.h"
#include "broker/replica/replicas.h"

struct controller;
struct groups;
struct monitor;

struct monitor_spec {
    struct node *node;
    struct replicas *replicas;
    struct groups *groups;
    struct controller *const *controller; /* Read on the control thread; it may point to NULL. */
};

/* Both block. Stop it before the groups, and cancel every order first; a task that is already
 * queued on a worker may still do that. Stopping takes NULL. */
struct monitor *monitor_start(const struct monitor_spec *spec);
void monitor_stop(struct monitor *monitor);

/* Embed it, zeroed but for the first two members. The task runs on that loop with `census` set. */
struct census_order {
    struct task task;
    struct loop *loop;
    struct census *census; /* The caller releases it. */
    struct census_order *prev, *next;
};

/* Any thread. The census is begun after this call, and shared by all who are waiting by then. At
 * most four are begun in a second. Neither a worker nor another broker is awaited for long. */
void monitor_order_census(struct monitor *monitor, struct census_order *order);

/* On the order's loop, if its task has yet to run. Afterwards it will not. */
void monitor_cancel(struct monitor *monitor, struct census_order *order);

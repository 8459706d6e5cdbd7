/* herald.h - The shell around the bulletin: it gathers this broker's alerts and, on the controller,
 * the cluster's, and carries them to and from ZooKeeper through the views' session.
 *
 * Thread: control.
 */
#pragma once

#include "broker/monitor/monitor.h"

struct herald;

struct standing {
    bool zookeeper_connected;
    bool is_controller;
    size_t offline_partitions;
};

/* `spec` must outlive it. */
struct herald *herald_new(const struct monitor_spec *spec);
void herald_free(struct herald *herald);

/* Brings the node's current alerts up to date now, rather than at the next tick. */
struct standing herald_look(struct herald *herald);

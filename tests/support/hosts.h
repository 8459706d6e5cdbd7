/* hosts.h - Network namespaces that stand in for other hosts.
 *
 * They are joined by veth pairs to a namespace of the test's own, so the machine's network never
 * changes. A process with threads cannot enter a user namespace, so the test is run anew in there,
 * with a ZooKeeper of its own.
 *
 * Owns:   a process for each host, which keeps its namespace in being.
 * Thread: the test's.
 */
#pragma once

/* The address at which every host reaches the test's namespace. */
#define HUB_ADDRESS "10.77.0.1"

/* Makes `story` the whole of the test. It is skipped where the kernel allows no such network. */
void in_own_network(void (*story)(void));

struct host {
    const char *address;
    const char *enter; /* A command that runs its arguments on the host. */
};

struct host host_add(void);

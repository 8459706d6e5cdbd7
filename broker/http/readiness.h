/* readiness.h - Whether this broker is alive, and whether it is ready: for /live, /ready and the
 * service manager.
 *
 * Thread: any. The server keeps all but the last member up to date.
 */
#pragma once

#include "broker/replica/replicas.h"

enum phase {
    PHASE_CONNECTING, /* To ZooKeeper, to learn who it is. */
    PHASE_LOADING,
    PHASE_REGISTERING,
    PHASE_SERVING,
    PHASE_STOPPING,
};

struct readiness {
    struct node *node;
    struct replicas *replicas;
    _Atomic enum phase phase;
    _Atomic bool registered; /* Under the node's epoch. */
    _Atomic bool stalled;    /* As the watchdog has it. */

    _Atomic int64_t caught_up_epoch; /* The last registration under which it was in sync. */
};

struct verdict {
    bool yes;
    char reason[400]; /* One line, either way. */
};

/* No only if a restart might help. A long recovery or an absent ZooKeeper is no reason for one. */
struct verdict readiness_live(const struct readiness *readiness);

/* Yes once it serves and has rejoined the ISR of each of its partitions that has a leader, so that
 * the next broker may be restarted. It stays so until the registration is lost or it stops. */
struct verdict readiness_ready(struct readiness *readiness);

/* protection.h - Gives znodes that exist already the permissions that the session gives new ones.
 *
 * It does the leaves first and the root last, so a protected root says that a walk was finished.
 *
 * Thread: the session's.
 */
#pragma once

#include "common/zk/session.h"

enum protection_extent {
    /* For a broker that starts: the znodes that hold secrets, where anyone may read them. If the
     * tree is open and no broker is registered, whom that could lock out, then all of it. */
    PROTECT_WHAT_IS_SAFE,
    PROTECT_ALL,
};

struct protection_report {
    size_t changed;
    bool tree_left_open; /* Only after PROTECT_WHAT_IS_SAFE. */
    bool root_left_open; /* There is no chroot, and "/" is not known to be this cluster's alone. */
};

/* Gets either a report or an error. */
typedef void protection_done(void *context, const struct protection_report *report,
                             const struct error *err);

/* `done` runs exactly once, and never within this call. `progress`, which may be NULL, runs at each
 * answer from ZooKeeper before that. */
void protection_apply(struct zk *zk, enum protection_extent extent, protection_done *done,
                      void (*progress)(void *context), void *context);

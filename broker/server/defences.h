/* defences.h - What must be in place before a broker serves anyone: ZooKeeper's permissions on the
 * znodes that hold secrets, and the ACLs.
 *
 * Thread: the control thread.
 */
#pragma once

#include "broker/metadata/authorizer.h"

struct defences {
    struct node *node;
    void (*ready)(struct defences *defences);
    struct acl_waiter acls;
};

/* Sets node->authorizer if there is to be one. `ready` may run within this call. A failure halts
 * the node instead. */
void defences_raise(struct defences *defences);

/* notifier.h - Tells the controller, through ZooKeeper, to ask this broker about its replicas
 * again.
 *
 * Owns:   a scope of the node's session.
 * Thread: any. It works on the control thread, and freeing it blocks.
 */
#pragma once

#include "broker/metadata/node.h"

struct notifier;

struct notifier *notifier_new(struct node *node);
void notifier_free(struct notifier *notifier);

/* A notice is stored after this call, however long ZooKeeper is away. One may serve many calls. */
void notifier_post(struct notifier *notifier);

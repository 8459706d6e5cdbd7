/* roll.h - Finds out which brokers run Kafka, so that they are not asked what only Rookery knows.
 *
 * Owns:   the node's `kafka_ids`, and itself: it ends with the node's session.
 * Thread: control.
 */
#pragma once

#include "broker/metadata/node.h"

void roll_start(struct node *node);

/* extents.h - Reads how many partitions the internal topics have, into the node's first snapshot.
 *
 * That number decides where each group and transaction lives. A new controller of Kafka's names the
 * partitions that have no live replica later than the rest. A broker that counted only those named
 * would look for a group in the wrong one meanwhile, and answer that it has no offsets.
 *
 * Thread: control.
 */
#pragma once

#include "broker/metadata/node.h"

/* Call it before registering. The session keeps order, so it is done before a controller speaks. */
void extents_read(struct node *node);

/* producer_ids.h - Hands out producer ids from blocks that the controller allocates.
 *
 * Thread: the home loop.
 */
#pragma once

#include "broker/metadata/node.h"

struct producer_ids;

struct producer_ids *producer_ids_new(struct node *node);

/* Tells the requests that still wait to try again. */
void producer_ids_free(struct producer_ids *ids);

/* producer_ids.h - Hands out producer ids from blocks that the controller allocates.
 *
 * Thread: the home loop, but for producer_ids_take.
 */
#pragma once

#include "broker/api/request.h"

struct producer_ids;

struct producer_ids *producer_ids_new(struct node *node);

/* The requests that still wait get none. */
void producer_ids_free(struct producer_ids *ids);

struct id_order {
    void (*granted)(struct request *request, int64_t id); /* -1 if none can be had now. */
};

/* Wherever the request is. Its `state` begins with a struct id_order. */
void producer_ids_take(struct request *request);

/* link.h - Requests to a broker, or to whichever is the controller, wherever the snapshot puts it.
 *
 * Thread: the loop's.
 */
#pragma once

#include "broker/metadata/node.h"
#include "common/net/peer.h"

enum {
    LINK_TO_CONTROLLER = -1
};

struct link;

/* The client id becomes rookery-PURPOSE-ID. */
struct link *link_new(struct node *node, struct loop *loop, const char *purpose, int32_t target);
void link_free(struct link *link);

/* Closes the connection, dropping the request in flight without calling its `done`. */
void link_reset(struct link *link);

bool link_busy(const struct link *link);

/* As peer_send, at the API's latest version. It also fails if the target is not known to be alive,
 * or ceases to be the controller meanwhile. */
void link_send(struct link *link, enum api_key api, const void *request, int64_t timeout_ms,
               peer_done *done, void *context);
void link_nudge(struct link *link);

/* gather.h - Asks every broker for its status, and makes a picture of the answers.
 *
 * It asks only when a picture is wanted, once a second at most, and keeps neither connections nor
 * memory for long after that.
 *
 * Owns:   the latest picture, and a link to each broker.
 * Thread: the HTTP thread.
 */
#pragma once

#include "broker/http/picture.h"
#include "broker/metadata/node.h"

struct gatherer;

/* The picture lasts for the call. It is NULL if too many are waiting, or the gatherer is freed. */
typedef void gather_done(void *context, const struct picture *picture);

struct gatherer *gatherer_new(struct node *node, struct loop *loop);
void gatherer_free(struct gatherer *gatherer); /* Takes NULL. */

/* `done` runs once, at once or within a few seconds. Unless `group_key` is NULL, the picture has
 * the details of the group whose znode has that name. */
void gather(struct gatherer *gatherer, const char *group_key, gather_done *done, void *context);

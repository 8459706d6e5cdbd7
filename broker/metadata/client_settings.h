/* client_settings.h - Keeps the node's SCRAM credentials and quotas in step with /config/users and
 * /config/clients.
 *
 * It watches the znodes themselves, so an edit needs no notification. What cannot be read lets
 * nobody log in, and leaves the last good quotas in force.
 *
 * Owns:   itself, until the session is freed.
 * Thread: control.
 */
#pragma once

#include "broker/metadata/node.h"
#include "common/zk/znode.h"

/* `loaded` runs once, when everything has been read for the first time. */
struct client_settings *client_settings_follow(struct node *node, void (*loaded)(void *context),
                                               void *context);

/* Takes in someone else's read of a user's or a client's znode. */
void client_settings_note(struct client_settings *settings, const char *path,
                          const struct znode *node);

/* keyring.h - Gives the TLS listeners their certificates, and replaces those when their files or
 * this broker's dynamic settings change. One that is unfit leaves the old in use.
 *
 * The inter-broker listener's also serve this broker's own connections.
 *
 * Owns:   a thread, since reading a store takes long. It exists only if a listener has TLS.
 * Thread: as each section says.
 */
#pragma once

#include "broker/api/gate.h"
#include "broker/metadata/node.h"
#include "common/config/dynamic.h"

struct keyring;

/* The one that starts and stops the broker. All take NULL ------------------------------------- */

/* NULL if none of the gates has TLS. They must outlive it. */
struct keyring *keyring_new(struct node *node, struct gate *const *gates, size_t count);

/* Once the broker knows its id, and before any connection in or out. Unless it halts the node or
 * the session is closed first, it calls `loaded`, from any thread. */
void keyring_load(struct keyring *keyring, void (*loaded)(void *context), void *context);

/* It looks for changes between these two, which takes node->settings. */
void keyring_start(struct keyring *keyring);
void keyring_stop(struct keyring *keyring);

void keyring_free(struct keyring *keyring);

/* With no keyring: whether a listener's certificates would load under these dynamic settings. */
bool keyring_try(const struct config *config, const struct endpoint *listener,
                 const struct overrides *dynamic, struct error *err);

/* Its own ------------------------------------------------------------------------------------- */

struct loop *keyring_loop(const struct keyring *keyring);

/* Whether these edits of this broker's settings would leave their listeners with certificates that
 * are fit. With `replaces`, they start from nothing. Fails with ERR_INVALID_REQUEST. */
bool keyring_check_edits(struct keyring *keyring, const struct edit *edits, size_t count,
                         bool replaces, struct error *err);

/* Looks for changes now. */
void keyring_refresh(struct keyring *keyring);

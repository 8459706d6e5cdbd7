/* listeners.h - The configured listeners, dealing their connections out to the workers.
 *
 * Thread: the one that starts and stops the broker. Accepting happens on the home loop.
 */
#pragma once

#include "broker/api/service.h"

struct listeners;

/* Binds them all. Connections queue up until listeners_start. */
struct listeners *listeners_open(struct service *service, struct error *err);

/* The advertised listeners, with a port of 0 replaced by the one that was bound. */
const struct endpoint *listeners_advertised(const struct listeners *listeners, size_t *count);

void listeners_start(struct listeners *listeners);

/* Takes NULL. */
void listeners_close(struct listeners *listeners);

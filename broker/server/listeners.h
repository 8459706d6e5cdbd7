/* listeners.h - The configured listeners, dealing their connections out to the workers.
 *
 * Thread: the one that starts and stops the broker. Accepting happens on the home loop.
 */
#pragma once

#include "broker/api/service.h"

struct listeners;

/* Binds them all, so that a busy port is found before a long recovery rather than after it. */
struct listeners *listeners_open(struct service *service, struct error *err);

/* The advertised listeners, with a port of 0 replaced by the one that was bound. */
const struct endpoint *listeners_advertised(const struct listeners *listeners, size_t *count);

/* Until this, clients are refused and go to another broker. After it, they queue until the start.
 */
bool listeners_listen(struct listeners *listeners, struct error *err);
void listeners_start(struct listeners *listeners);

/* Takes NULL. */
void listeners_close(struct listeners *listeners);

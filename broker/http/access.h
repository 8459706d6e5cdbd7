/* access.h - Who may see more than /live and /ready.
 *
 * Thread: made on one that may block; then the HTTP thread's.
 */
#pragma once

#include "broker/http/front.h"
#include "common/config/config.h"

struct access;

/* `address` is the one that was bound, as in 127.0.0.1:8080. It fails if the credentials cannot be
 * read, or if there are none and anyone on the network could see what the ACLs hide. */
struct access *access_new(const struct config *config, const char *address, struct error *err);
void access_free(struct access *access); /* Takes NULL. */

/* If not, it has replied. */
bool access_admits(const struct access *access, struct evhttp_request *request);

/* resolver.h - Host names to addresses, without making a loop wait for DNS.
 *
 * Thread: the loop's.
 */
#pragma once

#include "common/base/error.h"
#include "common/net/loop.h"

#include <netdb.h>

struct lookup;

/* Gets either addresses, which last for the call, or an error. */
typedef void lookup_done(void *context, const struct addrinfo *addresses, const struct error *err);

/* `done` runs later, on the loop. The lookup is gone once it has run or been cancelled. */
struct lookup *lookup_start(struct loop *loop, const char *host, int32_t port, lookup_done *done,
                            void *context);
void lookup_cancel(struct lookup *lookup);

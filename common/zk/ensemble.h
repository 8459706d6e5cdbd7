/* ensemble.h - The servers that zookeeper.connect names, and their current addresses.
 *
 * The client library would resolve names on the loop, and give up on all of them if one failed, so
 * it is only ever given one numeric address.
 *
 * Thread: the loop's.
 */
#pragma once

#include "common/base/error.h"
#include "common/net/loop.h"

struct ensemble;

/* `resolved` runs each time a name has been given addresses. */
struct ensemble *ensemble_new(struct loop *loop, const char *connect,
                              void (*resolved)(void *context), void *context, struct error *err);
void ensemble_free(struct ensemble *ensemble);

/* Empty if there is none. */
const char *ensemble_chroot(const struct ensemble *ensemble);

/* Looks each name up again. Until that succeeds, a name keeps the addresses that it had. */
void ensemble_resolve(struct ensemble *ensemble);

size_t ensemble_address_count(const struct ensemble *ensemble);

/* Address number `turn`, going round, as "address:port". There must be one. */
const char *ensemble_address(const struct ensemble *ensemble, size_t turn);

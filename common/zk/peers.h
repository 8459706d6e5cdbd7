/* peers.h - Reading the registrations of all brokers but one's own. */
#pragma once

#include "common/base/containers.h"
#include "common/zk/session.h"

typedef VEC(int32_t) peer_ids;

/* `listing` has the children of PATH_BROKERS. `done` gets a znode for each of `ids`, which this
 * fills afresh. */
void peers_read(struct zk_scope *scope, const struct znode *listing, int32_t own_id, peer_ids *ids,
                zk_read_done *done);

/* fetcher.h - Copies from one leader all the partitions that this broker follows there.
 *
 * One request is in flight at a time, in a fetch session, so it costs by the partitions that moved.
 *
 * Owns:   a connection to the leader.
 * Thread: its worker; these calls are for threads that may block.
 */
#pragma once

#include "broker/metadata/node.h"

struct fetcher;
struct partition;

struct fetcher *fetcher_new(struct node *node, struct loop *loop, int32_t leader);

/* Once it follows no partition, and the loops have drained. */
void fetcher_free(struct fetcher *fetcher);

int32_t fetcher_leader(const struct fetcher *fetcher);

/* The partition's role may have changed: the fetcher takes it on, or drops it, accordingly. Nothing
 * happens before fetcher_commit, so that many changes make one request. */
void fetcher_review(struct fetcher *fetcher, struct partition *partition);
void fetcher_commit(struct fetcher *fetcher);

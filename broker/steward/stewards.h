/* stewards.h - A steward for each partition of an internal topic that this broker leads, each on a
 * fixed worker.
 *
 * Owns:   the stewards.
 * Thread: as each call says.
 */
#pragma once

#include "broker/replica/replicas.h"
#include "broker/steward/steward.h"

struct stewards;

SCHEMA_LIST(steward, struct steward *);

/* Stopping blocks. Drain the loops between that and freeing, which takes NULL. */
struct stewards *stewards_new(struct node *node, struct replicas *replicas,
                              const struct steward_kind *kind, void *owner);
void stewards_stop(struct stewards *stewards);
void stewards_free(struct stewards *stewards);

/* Any thread. Leaderships or the snapshot may have changed. */
void stewards_review(struct stewards *stewards);

/* Any thread. The partition of `topic` that stores this name, or -1 while there is no such topic.
 */
int32_t stewards_partition_of(const struct cluster *cluster, const char *topic, struct slice name);

/* Any thread. Its number among the node's workers. */
size_t stewards_worker_of(const struct node *node, int32_t partition);

/* On that partition's worker. NULL unless this broker leads it. */
struct steward *stewards_find(const struct stewards *stewards, int32_t partition);

/* On worker number `worker`: those that are there, with NULL where another broker leads. */
struct steward_list stewards_on(const struct stewards *stewards, size_t worker);

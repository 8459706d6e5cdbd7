/* groups.h - This broker's coordinators: one shard for each partition of __consumer_offsets that it
 * leads, each on a fixed worker.
 *
 * Owns:   the shards and the liaison.
 * Thread: as each call says.
 */
#pragma once

#include "broker/group/shard.h"
#include "broker/replica/replicas.h"

struct groups;

/* These three block. Drain the loops between stopping and freeing. */
struct groups *groups_new(struct node *node, struct replicas *replicas);
void groups_stop(struct groups *groups);
void groups_free(struct groups *groups);

/* Any thread. Leaderships or the snapshot may have changed. */
void groups_review(struct groups *groups);

/* Any thread. The controller has said so; a topic that is merely missing keeps its offsets. */
void groups_topic_deleted(struct groups *groups, struct slice topic);

/* Any thread. The partition that stores this group, or -1 while there is no such topic. */
int32_t groups_partition_of(const struct cluster *cluster, struct slice group_id);
struct loop *groups_worker(const struct groups *groups, int32_t partition);

/* On that partition's worker. NULL unless this broker leads it. */
struct steward *groups_shard(const struct groups *groups, int32_t partition);

/* On worker number `worker`: lists the groups there. False if some are still being loaded. */
bool groups_list(const struct groups *groups, size_t worker,
                 const struct list_groups_request *request, struct arena *arena,
                 group_listing *out);

/* Zeroed at first. */
struct groups_cursor {
    size_t place;
    bool more;
    bool met_loading;
};

/* On worker number `worker`: reports on some more of the groups there, as coordinator_report. */
void groups_report(const struct groups *groups, size_t worker, struct groups_cursor *cursor,
                   struct arena *arena, group_reports *out);

/* Any thread, until the groups are stopped. */
struct liaison *groups_liaison(const struct groups *groups);

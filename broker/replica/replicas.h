/* replicas.h - Every partition that this broker stores, across its log directories.
 *
 * Owns:   the directories, the partitions, the fetchers, the proposer, the janitor and the cleaner.
 * Thread: look-ups are for any. The rest blocks, and is for the thread that starts and stops the
 *         broker or, in between, the orders thread.
 */
#pragma once

#include "broker/log/log_dir.h"
#include "broker/metadata/node.h"
#include "broker/replica/partition.h"

struct replicas;

/* Opens and locks log.dirs, and looks no further. One whose disk fails, here or while it is loaded,
 * is left offline and unread, provided that another works and says who this broker is. */
struct replicas *replicas_open(struct node *node, struct error *err);

size_t replicas_dir_count(const struct replicas *replicas);
struct log_dir *replicas_dir(const struct replicas *replicas, size_t index);
bool replicas_dir_failed(const struct replicas *replicas, size_t index);
bool replicas_dir_full(const struct replicas *replicas, size_t index);

/* Those that are not among the above. A log that is not found may be in one of them. */
size_t replicas_unread_count(const struct replicas *replicas);
const char *replicas_unread_path(const struct replicas *replicas, size_t index);

/* Loads and recovers every log, once the node has its identity. */
bool replicas_load(struct replicas *replicas, struct error *err);

/* Whether a directory may have lost records, and the controller has yet to act on that. */
bool replicas_lossy(const struct replicas *replicas);
bool replicas_forget_loss(struct replicas *replicas);

/* Once no order can come any more: stops every partition, and waits for all threads to go quiet. */
void replicas_stop(struct replicas *replicas);

/* After that: flushes and closes everything, and frees it even if that fails. */
bool replicas_close(struct replicas *replicas, struct error *err);

/* Both give a reference, or NULL. */
struct partition *replicas_find(struct replicas *replicas, struct slice topic, int32_t index);
struct partition *replicas_find_by_id(struct replicas *replicas, struct uuid topic_id,
                                      int32_t index);

typedef VEC(struct partition *) partition_list;

/* A reference to each of them. */
partition_list replicas_list(struct replicas *replicas);
void partition_list_free(partition_list *list);

/* Where work that is about no one partition may wait for a disk. */
struct loop *replicas_disk(const struct replicas *replicas);

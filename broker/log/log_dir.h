/* log_dir.h - One of log.dirs: its lock, its identity, its checkpoints and the logs in it.
 *
 * Owns:   the lock. The logs that it opens are the caller's, to be closed before it is.
 * Thread: any but a worker, since everything here blocks. The caller serializes the calls on one
 *         directory, except that log_dir_create_log and log_dir_checkpoint may overlap each other.
 */
#pragma once

#include "broker/log/log.h"
#include "broker/log/siblings.h"

#include <limits.h>

struct log_dir;

struct log_dir_meta {
    int32_t broker_id; /* -1 until it is stamped. */
    char *cluster_id;  /* NULL until it is stamped. */
    struct uuid directory_id;
};

/* Bounds the descriptors that all logs together keep open while nothing pins them. Call it once. */
void log_files_set_limit(size_t count);

/* Splits a log's directory name, "topic-partition". False if it is not one. */
bool log_name_parse(const char *name, char topic[NAME_MAX + 1], int32_t *partition);

/* The caller frees the result. */
char *log_dir_make_absolute(const char *path);

/* Creates the directory if need be, locks it and reads meta.properties. A lock that is taken is
 * ERR_INVALID_CONFIG, since the disk is not to blame. */
struct log_dir *log_dir_open(const char *path, struct error *err);

const char *log_dir_path(const struct log_dir *dir);
const char *log_dir_absolute_path(const struct log_dir *dir);
const struct log_dir_meta *log_dir_meta(const struct log_dir *dir);

/* The size of its file system, and what is left of that. It may overlap any other call. */
bool log_dir_space(const struct log_dir *dir, int64_t *total_bytes, int64_t *usable_bytes);

/* Fills in what meta.properties lacks, and fails if it names another broker or cluster. */
bool log_dir_stamp(struct log_dir *dir, int32_t broker_id, const char *cluster_id,
                   struct error *err);

/* Opens every log, recovering it unless the last stop was clean, and hands each to `adopt` with its
 * checkpointed high watermark, clamped into the log. If that fails, it has not taken the log. */
bool log_dir_load(struct log_dir *dir, const struct topic_config *defaults,
                  bool (*adopt)(void *context, struct log *log, int64_t high_watermark,
                                struct error *err),
                  void *context, struct error *err);

/* After loading: records the broker's other directories. One that has gone counts as a loss. */
bool log_dir_meet_siblings(struct log_dir *dir, struct siblings siblings, struct error *err);

/* After loading: why this directory may have lost records that it once held, or NULL. The reason is
 * kept on disk, from before any repair, until log_dir_forget_loss. */
const char *log_dir_loss(const struct log_dir *dir);
bool log_dir_forget_loss(struct log_dir *dir, struct error *err);

/* The topic's name has passed topic_name_check. */
struct log *log_dir_create_log(struct log_dir *dir, const struct log_identity *identity,
                               const struct topic_config *config, struct error *err);

/* Gives a topic id to a log that has none. It needs no partition mutex, only the caller's word that
 * nobody is reading the log's identity. */
bool log_dir_assign_topic_id(struct log_dir *dir, struct log *log, struct uuid topic_id,
                             struct error *err);

/* Erases a log's files and frees it. Write the checkpoints without it first, or a crash in between
 * looks like a loss. It needs no room. If the log keeps its name, the error is a storage error. */
bool log_dir_delete_log(struct log_dir *dir, struct log *log, struct error *err);

enum checkpoint_kind {
    CHECKPOINT_HIGH_WATERMARK,
    CHECKPOINT_RECOVERY_POINT,
};

struct checkpoint_entry {
    const char *topic;
    int32_t partition;
    int64_t offset;
};

/* Replaces one of the checkpoint files, atomically and durably. */
bool log_dir_checkpoint(struct log_dir *dir, enum checkpoint_kind kind,
                        const struct checkpoint_entry *entries, size_t count, struct error *err);

/* Durably writes where the logs start and how far they are compacted, if that has changed. It may
 * overlap any other call. */
bool log_dir_write_marks(struct log_dir *dir, struct error *err);

/* As log_close on each of these logs, but with thousands it takes a fraction of the time. It frees
 * them all even if it fails. */
bool log_dir_close_logs(struct log_dir *dir, struct log *const *logs, size_t count,
                        struct error *err);

/* Leaves the mark that spares the next start its recovery. Every log must have closed without
 * error, and the checkpoints be written. */
bool log_dir_mark_clean(struct log_dir *dir, int64_t broker_epoch, struct error *err);

/* After a failed write or sync: has the next start count it as possibly lossy, even under this
 * kernel. It may overlap any other call. */
bool log_dir_mark_failed(const struct log_dir *dir, struct error *err);

void log_dir_close(struct log_dir *dir);

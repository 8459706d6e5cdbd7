/* restore.h - Works out a tree that is safe for disks newer than anything it is made from, and
 * writes it. */
#pragma once

#include "broker/cli/backup.h"

/* restore_plan.c. Each step turns the backup that was loaded further into what is to be written.
 * `warnings` is an array of sentences. */

/* Adds what the server knows: its topics, replicas and deletions, and whatever it changed later. */
void restore_merge_server(struct backup *plan, const struct backup *server, json_t *warnings,
                          struct arena *arena);

/* Adds the logs that `rookery check --json` found on the brokers' disks. */
bool restore_merge_disks(struct backup *plan, const char *const *paths, size_t count,
                         json_t *warnings, struct arena *arena, struct error *err);

/* Raises the epochs and the ids past any that can be in use, and has the last word on the rest. */
bool restore_conclude(struct backup *plan, int64_t now_ms, json_t *warnings, struct arena *arena,
                      struct error *err);

/* restore_write.c. No broker can start until it has finished, so it can be run again. */
bool restore_write(const struct backup *plan, const struct backup *server,
                   struct zookeeper *zookeeper, struct arena *arena, struct error *err);

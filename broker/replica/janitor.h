/* janitor.h - Applies retention to every partition once an interval, and unlinks deleted files.
 *
 * Owns:   its thread, and the files that are waiting for file.delete.delay.ms.
 * Thread: any. Starting and stopping block.
 */
#pragma once

#include "broker/log/retention.h"

struct janitor;
struct partition;
struct replicas;

struct janitor *janitor_start(struct replicas *replicas);

/* Files that are still waiting are left for the next start to remove. */
void janitor_stop(struct janitor *janitor);

/* Blocks. Applies retention to one partition now, unless that is being compacted. */
void janitor_check(struct janitor *janitor, struct partition *partition);

/* Soon unlinks every file that is waiting, and applies retention in the directories that are full.
 */
void janitor_hurry(struct janitor *janitor);

/* Takes over the list. */
void janitor_unlink_later(struct janitor *janitor, deleted_files files, int64_t delay_ms);

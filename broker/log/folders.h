/* folders.h - The folders in a log directory that are no replica's: "TOPIC-PARTITION.TAG-KIND".
 *
 * Thread: any. Whatever touches the disk blocks.
 */
#pragma once

#include "broker/log/disk.h"
#include "broker/log/log.h"

enum folder_kind {
    FOLDER_DOOMED, /* A deleted log. */
    FOLDER_FUTURE, /* The copy that Kafka makes to move a replica between its disks. */
    FOLDER_STRAY,  /* Set aside. Kafka keeps it, and does not serve it. */
    FOLDER_UNKNOWN,
};

enum folder_kind folder_kind_of(const char *name);

/* A new name, with the topic cut short if need be. */
struct path folder_doomed_path(const char *dir, const struct log_identity *identity);

/* Whether `dir` has a future of that partition. Kafka's checkpoints list it like a replica. */
bool folder_has_future(const char *dir, const char *topic, int32_t partition);

/* Makes it a stray, or Kafka would go on with the move whatever had become of the replica. */
bool folder_abandon_future(const char *path, struct error *err);

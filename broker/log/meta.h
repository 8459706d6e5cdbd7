/* meta.h - The files that say whose a directory is: meta.properties and partition.metadata.
 *
 * Thread: any. Everything here blocks.
 */
#pragma once

#include "broker/log/log_dir.h"

#define META_PROPERTIES_FILE "meta.properties"
#define PARTITION_METADATA_FILE "partition.metadata"

/* Leaves alone the fields of `out` that the file lacks. */
bool meta_read(const char *dir, struct log_dir_meta *out, bool *found, struct error *err);
bool meta_write(const char *dir, const struct log_dir_meta *meta, struct error *err);

/* Zero if the file is missing or garbled. */
bool topic_id_read(const char *dir, struct uuid *out, struct error *err);

/* For a new log, whose first flush syncs the file. */
bool topic_id_create(const char *dir, struct uuid id, struct error *err);
bool topic_id_publish(const char *dir, struct uuid id, struct error *err);

/* snapshot.h - Producer state on disk, as of an offset.
 *
 * Kafka's .snapshot keeps each producer's last batch. Our .recent beside it, in the same layout,
 * keeps the last five and when the producer was last seen. Its CRC goes on from the snapshot's,
 * with which it ends, so it counts only beside the very snapshot that it was written with.
 *
 * A snapshot is written only once the log below it is synced, and goes before any of that is cut.
 * Recovery relies on this.
 *
 * Thread: any.
 */
#pragma once

#include "broker/log/disk.h"
#include "broker/log/producers.h"

#define SNAPSHOT_SUFFIX ".snapshot"
#define SNAPSHOT_RECENT_SUFFIX ".recent"

/* The two files' contents, waiting for a flush. */
struct snapshot {
    int64_t offset;
    struct buffer last;
    struct buffer recent; /* Empty if there are no producers. */
};

struct snapshot snapshot_take(const struct producers *producers, int64_t offset);
void snapshot_free(struct snapshot *snapshot);

/* These block, and do not sync the directory. A damaged snapshot leaves `out` empty. */
bool snapshot_write(const struct snapshot *snapshot, const char *dir,
                    enum disk_durability durability, struct error *err);
bool snapshot_load(const char *dir, int64_t offset, struct producers *out, bool *sound,
                   struct error *err);
bool snapshot_remove(const char *dir, int64_t offset, struct error *err);

/* bookmark.h - How far the scrub of a log directory has come, kept across restarts.
 *
 * Thread: any. Both calls block.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/topic_name.h"

struct bookmark {
    int64_t began_at_ms; /* Wall clock, of the latest pass; 0 if there has been none. */
    bool under_way;      /* If so, the rest says where. A pass goes by topic, partition, offset. */
    char topic[TOPIC_NAME_MAX + 1];
    int32_t partition;
    int64_t offset;
};

/* A file that is missing or unusable reads as no pass. */
struct bookmark bookmark_read(const char *dir);
bool bookmark_write(const char *dir, const struct bookmark *bookmark, struct error *err);

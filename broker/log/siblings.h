/* siblings.h - What a log directory remembers of the broker's other ones.
 *
 * A directory that leaves log.dirs takes its checkpoints along, so only the others can miss it.
 * Every record is an empty file, which cannot be torn and takes no room on a full disk.
 *
 * Thread: its directory's. Everything here blocks.
 */
#pragma once

#include "broker/log/log.h"
#include "broker/log/loss.h"

struct siblings {
    const struct uuid *ids; /* Of every directory that has been read. */
    size_t count;
    bool all_read; /* If not, one that is not among them may only be offline. */
};

/* Brings the records in `dir` up to date, after noting a loss for any sibling that has gone. */
bool siblings_update(const char *dir, struct uuid own_id, struct siblings now, struct loss *loss,
                     struct error *err);

/* Notes that `dir` may have been used without any of them. */
bool siblings_doubt(const char *dir, struct error *err);

/* Whether `dir` has met that sibling, and has not been used without it since they last met. */
bool siblings_include(const char *dir, struct uuid id);

/* A log that is made while a sibling is unread is marked as newer than any namesake there. */
bool log_mark_newest(const struct log *log, struct error *err);
bool log_unmark_newest(const struct log *log, struct error *err);
bool log_is_marked_newest(const struct log *log);

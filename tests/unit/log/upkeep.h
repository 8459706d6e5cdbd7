/* upkeep.h - Retention and compaction of the fixture's log, driven as the broker's threads do. */
#pragma once

#include "broker/log/compaction.h"
#include "tests/unit/log/fixture.h"

/* -1, as at first, stands for the log's end. */
extern int64_t high_watermark;
extern size_t key_map_bytes;
extern bool disk_was_blamed; /* By a round of compaction. */

/* Runs each time that a round asks for the mutex while it holds no claim. */
extern void (*between_steps)(void);

/* Both leave the *.deleted files where they are. */
bool try_expire(void);
enum compaction_result try_compact(void);

void expire(void);
double compaction_need(void);

/* Rolls and flushes first, so that the round takes in all that is committed. */
void compact_all(void);

/* Segments of 1000 bytes, tombstones that last a second, and no limit on the lag. */
void use_compaction(void);

/* One batch, stamped `wall_ms`. "a=1 b=" is a value for a and a tombstone for b. */
struct buffer build_pairs(const char *pairs, enum compression codec,
                          const struct batch_producer *producer);

/* These append such a batch. */
enum error_code offer_pairs(const char *pairs, enum compression codec,
                            const struct batch_producer *producer);
void put(const char *pairs);

/* Every batch from the log's start on. */
struct buffer read_all(void);
struct batch next_batch(struct slice *batches);

/* As in "0:a=1 3:b=". It lasts until the next call. */
const char *pairs_in_log(void);

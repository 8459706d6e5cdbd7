/* disk.h - A replica as its files show it, read without the broker's own log code.
 *
 * Thread: the test's.
 */
#pragma once

#include "tests/support/topics.h"

/* Searches every log directory in the broker's home. NULL if none has it. */
const char *replica_dir(int broker, struct topic_partition partition);

/* Its files that end in `suffix`, oldest first, and then NULL. */
char **replica_files(int broker, struct topic_partition partition, const char *suffix);

/* All its segments, end to end. */
struct slice replica_bytes(int broker, struct topic_partition partition);
const char *replica_words(int broker, struct topic_partition partition);

/* Whether these brokers, as in "1,2,3", hold the very same bytes. */
bool replicas_identical(struct topic_partition partition, const char *brokers);

/* Cuts a stopped broker's only segment in the middle of the batch after the first `batches`. */
void replica_tear(int broker, struct topic_partition partition, size_t batches);

/* Its entry in one of the log directory's checkpoint files; 0 if it has none. */
int64_t replica_checkpoint(int broker, struct topic_partition partition, const char *file);

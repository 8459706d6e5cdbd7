/* consumers.h - librdkafka's consumers, in groups. Settings are written as for a broker.
 *
 * They read from the start of the log, and commit what they have read several times a second. They
 * read, and answer a rebalance, only inside the functions below that are said to poll, each of
 * which polls them all. A callback that gives a partition a second owner in its group fails the
 * test.
 *
 * Owns:   the consumers. Those still open when the test ends are closed.
 * Thread: the test's.
 */
#pragma once

#include "tests/support/librdkafka.h"
#include "tests/support/process.h"

struct consumer;

struct consumer *consumer_start(const char *group, const char *topics, const char *settings);

/* The first only begins to close it. The second polls until that is done. */
void consumer_dismiss(struct consumer *consumer);
void consumer_close(struct consumer *consumer);

/* When it next reads this word, it seeks back to it. */
void consumer_fail_once(struct consumer *consumer, const char *word);

const char *consumer_id(const struct consumer *consumer);
int consumer_rebalances(const struct consumer *consumer); /* Its callbacks so far. */

/* NULL if the partition has no owner among these consumers. */
struct consumer *consumer_owning(const char *group, struct topic_partition partition);

void consumers_poll(void);

/* Polls. All that it has read, in order. */
const char *consumer_words(const struct consumer *consumer);

/* Polls. How many partitions each open consumer has, most first, as in "2 1 0". One that is between
 * assignments counts as "?". */
const char *consumers_shares(const char *group);

/* Polls. How many different numbers the group has read, in records made by write_numbers. */
int consumers_progress(const char *group);

/* Deals the numbers from `from`, stopping before `to`, to the first `partitions` of "orders". */
void write_numbers(struct producer *producer, int partitions, int from, int to);

/* A consumer of "orders" in a process of its own, whose client id is `name` and whose log has each
 * record as "<word>". `prefix` is a command to run it under, or "". */
struct process *kcat_start(const char *prefix, const char *name, const char *group,
                           const char *settings);

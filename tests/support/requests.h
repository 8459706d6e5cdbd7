/* requests.h - Produce, Fetch and ListOffsets for one partition, sent to the broker that is named.
 *
 * Each API has a `new_` function, whose request a test may alter and send as it likes; a `_result`
 * function, which picks the one partition out of a response; and a call that does both.
 *
 * Thread: the test's.
 */
#pragma once

#include "tests/support/batches.h"
#include "tests/support/topics.h"

enum acks {
    ACKS_ALL = -1,
    ACKS_NONE = 0,
    ACKS_LEADER = 1,
};

struct produce_request *new_produce(struct topic_partition partition, enum acks acks,
                                    struct slice batch);
struct produce_partition_result *produce_result(const struct produce_response *response);
struct produce_partition_result *produce(int broker, struct topic_partition partition,
                                         enum acks acks, struct slice batch);

/* Writes each word as a batch of its own, and fails the test unless all are acknowledged. */
void write_words(int broker, struct topic_partition partition, enum acks acks, const char *words);

/* A fresh producer id, at sequence 0. */
struct batch_producer new_idempotent_producer(int broker);

/* A consumer's fetch that does not wait and has no session. */
struct fetch_request *new_fetch(struct topic_partition partition, int64_t offset);
struct fetch_request *new_fetch_of_many(size_t count); /* The first partitions of ORDERS' topic. */
struct fetch_partition_result *fetch_result(const struct fetch_response *response);
struct fetch_partition_result *fetch(int broker, struct topic_partition partition, int64_t offset);

/* Everything that the broker lets a consumer read. */
const char *read_words(int broker, struct topic_partition partition);

struct list_offsets_request *new_list_offsets(struct topic_partition partition, int64_t timestamp);
struct list_offsets_partition_result *
list_offsets_result(const struct list_offsets_response *response);
struct list_offsets_partition_result *list_offsets(int broker, struct topic_partition partition,
                                                   int64_t timestamp);

/* Both are -1 if the broker answers with an error. Only a leader tells its high watermark. */
int64_t log_end(int broker, struct topic_partition partition);
int64_t high_watermark(int broker, struct topic_partition partition);

struct offset_for_leader_epoch_request *new_epoch_end(struct topic_partition partition,
                                                      int32_t leader_epoch);
struct epoch_end_partition_result *
epoch_end_result(const struct offset_for_leader_epoch_response *response);

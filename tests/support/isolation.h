/* isolation.h - A transaction's requests to partitions and groups, and what read_committed shows.
 *
 * Thread: the test's.
 */
#pragma once

#include "tests/support/coordinators.h"
#include "tests/support/requests.h"

struct produce_request *new_txn_produce(struct transactor transactor,
                                        struct topic_partition partition, int32_t sequence,
                                        const char *words);
int16_t txn_produce(int broker, struct transactor transactor, struct topic_partition partition,
                    int32_t sequence, const char *words);

void txn_add_group(struct transactor transactor, const char *group);

/* From outside the group. */
struct txn_offset_commit_request *new_txn_commit(struct transactor transactor, const char *group,
                                                 struct topic_partition partition, int64_t offset);
int16_t txn_commit_result(const struct txn_offset_commit_response *response);

/* An abort, as an operator sends it. */
struct write_txn_markers_request *new_abort_marker(struct transactor transactor,
                                                   struct topic_partition partition);
int16_t marker_result(const struct write_txn_markers_response *response);

struct described_producer_list producers_of(int broker, struct topic_partition partition,
                                            int version);

struct fetch_request *new_committed_fetch(struct topic_partition partition, int64_t offset);

/* What a consumer keeps of one answer, and of a fetch from the start. */
const char *committed_words_in(const struct fetch_partition_result *result);
const char *committed_words(int broker, struct topic_partition partition);

/* -1 if the broker answers with an error. */
int64_t stable_offset(int broker, struct topic_partition partition);

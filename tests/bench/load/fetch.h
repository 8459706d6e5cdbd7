/* fetch.h - A consumer's Fetch of one topic from one broker, and the checks on its reply.
 *
 * Thread: any.
 */
#pragma once

#include "tests/bench/load/link.h"

static inline struct fetch_partition fetch_from(size_t partition, int64_t offset, int32_t max_bytes)
{
    return (struct fetch_partition){
        .index = (int32_t)partition,
        .current_leader_epoch = NO_EPOCH,
        .fetch_offset = offset,
        .last_fetched_epoch = NO_EPOCH,
        .log_start_offset = -1,
        .max_bytes = max_bytes,
    };
}

bool fetch_send(struct link *link, struct slice topic, struct fetch_partition_list wanted,
                struct error *err);

/* Fails unless the reply answers for just what was wanted, in order and with no error, and every
 * batch has a good checksum. The records are whole batches, and point into `frame`. */
bool fetch_decode(struct slice frame, struct slice topic, struct fetch_partition_list wanted,
                  struct fetch_partition_result_list *out, struct arena *arena, struct error *err);

/* marker_guard.h - Which of a coordinator's markers have come too late.
 *
 * A coordinator that gets no answer sends its marker again, and the first may still arrive: after
 * the second, and after the producer has begun its next transaction in the same epoch, which it
 * would then end. So a marker names the leader epoch that it is meant for, and within that epoch a
 * leader remembers the serial number of each producer's last repeated marker.
 *
 * Pure. Zeroed, a guard is empty. Check and append under one hold of the partition's mutex.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/error.h"
#include "common/protocol/messages.h"

/* Zeroed, as for Kafka's coordinators and an operator's abort, it always passes. */
struct marker_stamp {
    int64_t producer_id;
    int64_t serial; /* From 1. It rises with each marker that one coordinator sends. */
    int32_t coordinator_epoch;
    int32_t leader_epoch;
    bool repeated;
};

struct marker_guard {
    int32_t leader_epoch;
    VEC(struct marker_stamp) repeats;
};

/* For the marker's partition at `position`, counting from 0 through all its topics. */
struct marker_stamp marker_stamp_of(const struct txn_marker *marker, size_t position);

/* `leader_epoch` is the partition's. Unless the result is ERR_NONE, do not append. */
enum error_code marker_guard_admit(struct marker_guard *guard, int32_t leader_epoch,
                                   const struct marker_stamp *stamp);

void marker_guard_free(struct marker_guard *guard);

/* quota_meter.h - Counts what clients use, and says how long each must wait to be within its quota.
 *
 * Use drains away at the limit's rate. A client may be ahead by all but one of Kafka's windows,
 * 10 s worth by default, and is told to wait off the rest. That is Kafka's throttle time for a
 * burst; where Kafka then lets another through as its windows roll over, here the pace is even.
 *
 * Put the largest wait of a request's charges in throttle_time_ms, answer at once, and read nothing
 * from the connection for that long. Replication and other ClusterAction requests go uncharged.
 *
 * Owns:   a table of fixed size. When crowded, it forgets whoever is least ahead.
 * Thread: any; one meter serves the broker. A charge without a limit takes no lock.
 */
#pragma once

#include "broker/metadata/quota_set.h"

/* A zero stands for the default. */
struct quota_meter_options {
    int32_t window_count;   /* quota.window.num, 11. */
    int32_t window_seconds; /* quota.window.size.seconds, 1. */
    size_t accounts_max;    /* 16384, at 32 bytes each. */
};

struct quota_meter *quota_meter_new(const struct quota_meter_options *options) ALLOCATES;

/* Takes NULL. */
void quota_meter_free(struct quota_meter *meter);

/* Adds `amount`, and returns the wait in milliseconds. It is bytes, or for QUOTA_REQUEST the
 * nanoseconds that a thread worked; that kind's wait is at most one window. An amount of 0 only
 * asks. `now_ms` is monotonic. */
int32_t quota_meter_charge(struct quota_meter *meter, const struct quota_terms *terms,
                           enum quota_kind kind, uint64_t amount, int64_t now_ms);

/* Hold a fetch's max_bytes to this, so that one response does not earn a wait that outlasts the
 * client's timeouts. INT32_MAX without a limit. */
int32_t quota_meter_fetch_max_bytes(const struct quota_meter *meter,
                                    const struct quota_terms *terms);

/* metering.h - Holds a connection to its quotas, as Kafka does: a client that is ahead is answered
 * at once, is told in throttle_time_ms how long to wait, and is not read from for that long.
 *
 * While the cluster has no quota, each call here only tests a word.
 *
 * Thread: the client's worker.
 */
#pragma once

#include "broker/api/request.h"
#include "broker/metadata/quotas.h"

/* One connection's. It starts zeroed. */
struct metering {
    bool active;    /* The latest request is under some quota. */
    bool withholds; /* It is a Fetch that came while its client should have been waiting. */
    int64_t working_since_us; /* 0 unless that request's time is being counted. */
    int64_t muted_until_ms;

    /* What binds it, as of this version of the quotas and this client id. */
    struct quota_terms terms;
    uint64_t version;
    struct buffer client_id;
};

/* Between decoding a request and handling it. It may lower a Fetch's limits. */
void metering_begin(struct request *request, size_t frame_bytes);

/* When the handler has returned, whether or not it has answered. */
void metering_pause(struct client *client);

/* Counts the time of more work on the latest request, until the next pause. */
void metering_resume(struct client *client);

/* What to send in place of `response`, which may be NULL. */
const void *metering_end(struct request *request, const void *response);

/* Whether this Fetch must go without records, even a first batch. */
bool metering_withholds(const struct request *request);

void metering_free(struct metering *metering);

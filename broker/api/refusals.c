#include "broker/api/refusals.h"

#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/base/topic_name.h"
#include "common/record/batch.h"

enum {
    /* What was pipelined behind a batch comes within moments. Later, the producer may have gone on
     * at another broker, and must be let in even if the topic has been made anew since. */
    MEMORY_MS = 5000,
    REFUSALS_MAX = 10000,
};

/* A key is this, which has no padding, and then the topic's name. */
struct key_head {
    int64_t producer_id;
    int32_t producer_epoch;
    int32_t partition;
};

struct refusal {
    int32_t sequence;
    int64_t expires_at_ms;
    UT_hash_handle hh;
    uint8_t key[];
};

struct probe {
    uint8_t key[sizeof(struct key_head) + TOPIC_NAME_MAX];
    unsigned key_len;
    int32_t sequence;
    struct refusal *found;
};

static void forget(struct refusals *refusals, struct refusal *refusal)
{
    HASH_DEL(refusals->table, refusal);
    free(refusal);
}

/* False if the batch is not an idempotent producer's. */
static bool look_up(struct refusals *refusals, const struct offer *offer, struct probe *out)
{
    int64_t now_ms = clock_monotonic_ms();
    struct batch batch;

    while (refusals->table != NULL && refusals->table->expires_at_ms <= now_ms)
        forget(refusals, refusals->table);
    if (offer->topic.len > TOPIC_NAME_MAX ||
        !batch_read_header(offer->records, &batch, &(struct error){0}) || batch.producer_id < 0)
        return false;

    struct key_head head = {batch.producer_id, batch.producer_epoch, offer->partition};
    memcpy(out->key, &head, sizeof head);
    memcpy(out->key + sizeof head, offer->topic.data, offer->topic.len);
    out->key_len = (unsigned)(sizeof head + offer->topic.len);
    out->sequence = batch.base_sequence;
    HASH_FIND(hh, refusals->table, out->key, out->key_len, out->found);
    return true;
}

static bool will_be_retried(enum error_code code)
{
    return code == ERR_NOT_LEADER_OR_FOLLOWER || code == ERR_UNKNOWN_TOPIC_OR_PARTITION ||
           code == ERR_NOT_ENOUGH_REPLICAS || code == ERR_REPLICA_NOT_AVAILABLE ||
           code == ERR_KAFKA_STORAGE_ERROR || code == ERR_CORRUPT_MESSAGE ||
           code == ERR_REQUEST_TIMED_OUT;
}

void refusals_note(struct refusals *refusals, const struct offer *offer, enum error_code code)
{
    struct probe probe;

    if (!will_be_retried(code) || !look_up(refusals, offer, &probe) || probe.found != NULL ||
        HASH_COUNT(refusals->table) == REFUSALS_MAX)
        return;

    struct refusal *refusal = xmalloc(sizeof *refusal + probe.key_len);
    refusal->sequence = probe.sequence;
    refusal->expires_at_ms = clock_monotonic_ms() + MEMORY_MS;
    memcpy(refusal->key, probe.key, probe.key_len);
    HASH_ADD_KEYPTR(hh, refusals->table, refusal->key, probe.key_len, refusal);
}

bool refusals_precede(struct refusals *refusals, const struct offer *offer)
{
    struct probe probe;

    if (refusals->table == NULL || !look_up(refusals, offer, &probe) || probe.found == NULL)
        return false;
    if (probe.sequence > probe.found->sequence)
        return true;
    forget(refusals, probe.found);
    return false;
}

void refusals_free(struct refusals *refusals)
{
    while (refusals->table != NULL)
        forget(refusals, refusals->table);
}

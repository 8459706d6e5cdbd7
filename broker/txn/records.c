/* records.c - Ids as Kafka's records in __transaction_state, in both directions. */
#include "broker/txn/state.h"
#include "common/protocol/versioned.h"

enum {
    KEY_VERSION = 0,
    VALUE_VERSION = 0,
    VALUE_FLEXIBLE_SINCE = 1,
};

static struct slice encode_value(const struct standing *standing, struct places places,
                                 struct arena *arena)
{
    struct txn_record value = {
        .producer_id = standing->producer.id,
        .producer_epoch = standing->producer.epoch,
        .timeout_ms = standing->timeout_ms,
        .state = (int8_t)standing->state,
        .update_timestamp = standing->updated_wall_ms,
        .start_timestamp = standing->started_wall_ms,
    };

    /* Kafka reads a null array in this state alone. */
    if (standing->state != TXN_STATE_EMPTY)
        value.topics = places_by_topic(places.items, places.count, arena);
    return versioned_encode(txn_record_schema(), VALUE_VERSION, &value, arena);
}

void txn_add_record(struct txn_coordinator *c, struct txn_write *write, struct slice id,
                    const struct standing *standing, struct places places)
{
    struct record record = {
        .timestamp = c->now.wall_ms,
        .key = versioned_encode(txn_record_key_schema(), KEY_VERSION, &(struct txn_record_key){id},
                                &write->arena),
    };

    if (standing->state != TXN_STATE_DEAD)
        record.value = encode_value(standing, places, &write->arena);
    INVARIANT(write->record_count < ARRAY_LEN(write->records));
    write->records[write->record_count++] = record;
}

static void restore(struct txn *txn, const struct txn_record *stored)
{
    VEC(struct place) all = {0};

    txn->standing = (struct standing){
        .state = (enum txn_state)stored->state,
        .timeout_ms = stored->timeout_ms,
        .started_wall_ms = stored->start_timestamp,
        .updated_wall_ms = stored->update_timestamp,
        .producer = {stored->producer_id, stored->producer_epoch},
        .asker = NO_IDENTITY,
    };
    if (txn_is_open(txn))
        EACH(topic, stored->topics)
            EACH(index, topic->partitions)
                VEC_PUSH(all, (struct place){topic->name, .index = *index});
    places_free(&txn->places);
    txn->places = places_new((struct place_list){all.items, all.count});
    VEC_FREE(all);
}

static bool replay(struct txn_coordinator *c, const struct record *record, struct arena *arena,
                   struct error *err)
{
    const struct txn_record_key *key =
        versioned_decode(txn_record_key_schema(), NEVER_FLEXIBLE, record->key, arena, err);

    if (key == NULL)
        return false;
    if (record->value.data == NULL) {
        txn_forget(c, txn_get(c, key->transactional_id));
        return true;
    }

    const struct txn_record *value =
        versioned_decode(txn_record_schema(), VALUE_FLEXIBLE_SINCE, record->value, arena, err);
    if (value == NULL)
        return false;
    if (value->state < 0 || value->state >= TXN_STATE_DEAD || value->producer_id < 0 ||
        value->producer_epoch < 0)
        return fail(err, ERR_CORRUPT_MESSAGE, "the record of %.*s has no valid state or producer",
                    SLICE_ARGS(key->transactional_id));
    restore(txn_get(c, key->transactional_id), value);
    return true;
}

bool txn_replay(struct txn_coordinator *c, const struct record *record, struct error *err)
{
    struct arena arena = {0};
    /* A later version of the key is a kind of record that is not ours. */
    bool ok = versioned_version(record->key) > KEY_VERSION || replay(c, record, &arena, err);

    arena_free(&arena);
    return ok;
}

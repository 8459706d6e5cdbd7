#include "common/record/marker.h"

#include "common/base/endian.h"
#include "common/record/records.h"

/* The key and the value each begin with a version, which is 0. A later one may add fields. */
enum {
    TYPE_AT = 2,
    KEY_BYTES = 4,
    COORDINATOR_EPOCH_AT = 2,
    VALUE_BYTES = 6,

    TYPE_ABORT = 0,
    TYPE_COMMIT = 1,
    MARKER_ATTRIBUTES = BATCH_TRANSACTIONAL | BATCH_CONTROL,
};

void marker_build(const struct marker *marker, int64_t timestamp, struct buffer *out)
{
    uint8_t key[KEY_BYTES] = {0};
    uint8_t value[VALUE_BYTES] = {0};
    struct record record = {
        .timestamp = timestamp, .key = {key, sizeof key}, .value = {value, sizeof value}};
    struct batch_producer producer = {marker->producer_id, marker->producer_epoch, -1};

    store_be16(key + TYPE_AT, marker->commit ? TYPE_COMMIT : TYPE_ABORT);
    store_be32(value + COORDINATOR_EPOCH_AT, marker->coordinator_epoch);
    batch_build_with(MARKER_ATTRIBUTES, &record, 1, &producer, out);
}

struct parsing {
    struct marker *marker;
    bool found;
};

static bool parse_record(void *context, const struct record *record)
{
    struct parsing *parsing = context;

    if (record->key.len < KEY_BYTES || record->value.len < VALUE_BYTES)
        return false;

    int16_t type = load_be16(record->key.data + TYPE_AT);
    parsing->found = type == TYPE_ABORT || type == TYPE_COMMIT;
    parsing->marker->commit = type == TYPE_COMMIT;
    parsing->marker->coordinator_epoch = load_be32(record->value.data + COORDINATOR_EPOCH_AT);
    return false;
}

bool marker_read(const struct batch *batch, struct marker *out)
{
    struct parsing parsing = {.marker = out};
    struct error ignored;

    *out =
        (struct marker){.producer_id = batch->producer_id, .producer_epoch = batch->producer_epoch};
    return (batch->attributes & MARKER_ATTRIBUTES) == MARKER_ATTRIBUTES &&
           batch->producer_id >= 0 && batch->data != NULL &&
           batch_each_record(batch, parse_record, &parsing, &ignored) && parsing.found;
}

/* protocol.c - Requests and responses of every API and version, and what coordinators store.
 *
 * Whatever decodes must encode, and then decode to the same message.
 */
#include "broker/group/coordinator.h"
#include "broker/txn/coordinator.h"
#include "common/base/endian.h"
#include "common/base/logging.h"
#include "common/protocol/fields.h"
#include "common/protocol/frame.h"
#include "common/protocol/versioned.h"
#include "tests/fuzz/harness.h"

#define PART_END "\n--\n" /* After a key, and after a value. */

enum mode {
    MODE_REQUEST,
    MODE_RESPONSE,  /* After the header of the request that it answers. */
    MODE_REPLAY,    /* Records of either internal topic. */
    MODE_VERSIONED, /* Plus a row of `versioned`. */
};

enum {
    VERSIONED_SEED_MAX = 4
};

static const struct versioned {
    const struct schema *(*schema)(void);
    int16_t flexible_since;
} versioned[] = {
    {consumer_subscription_schema, NEVER_FLEXIBLE},
    {consumer_assignment_schema, NEVER_FLEXIBLE},
    {group_record_key_schema, NEVER_FLEXIBLE},
    {offset_record_schema, 4},
    {group_record_schema, 4},
    {txn_record_key_schema, NEVER_FLEXIBLE},
    {txn_record_schema, 1},
};

static struct any_list values_of(const struct field *field, const void *message)
{
    struct any_list list = {(uint8_t *)message + field->offset, 1};

    if (field->array)
        memcpy(&list, (const uint8_t *)message + field->offset, sizeof list);
    return list;
}

/* Null counts as empty, since records and tagged fields do not keep the difference. */
static void check_same(const struct schema *schema, const void *left, const void *right)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        struct any_list lefts = values_of(field, left), rights = values_of(field, right);
        size_t size = field_value_size(field);

        INVARIANT(lefts.count == rights.count);
        for (size_t j = 0; j < lefts.count; j++) {
            const void *a = (uint8_t *)lefts.items + j * size;
            const void *b = (uint8_t *)rights.items + j * size;

            if (field->type == FIELD_struct)
                check_same(field->schema(), a, b);
            else if (field->type >= FIELD_string)
                INVARIANT(slice_equal(*(const struct slice *)a, *(const struct slice *)b));
            else
                INVARIANT(memcmp(a, b, size) == 0);
        }
    }
}

static struct slice without_prefix(const struct encoded *frame)
{
    struct slice rest = buffer_slice(&frame->bytes), prefix;

    INVARIANT(slice_take(&rest, FRAME_PREFIX_BYTES, &prefix));
    INVARIANT((size_t)load_be32(prefix.data) == rest.len);
    return rest;
}

static void run_request(const struct request_header *header, struct slice rest, struct arena *arena)
{
    struct error err = {0};
    struct encoded frame = {0};
    const void *request = frame_decode_request(header, rest, arena, &err);

    if (!fuzz_verdict(request != NULL, &err))
        return;
    frame_encode_request(header, request, &frame);
    rest = without_prefix(&frame);

    const struct request_header *header_again = frame_decode_header(&rest, arena, &err);
    REQUIRE_OK(header_again != NULL, &err);
    check_same(request_header_schema(), header, header_again);

    const void *again = frame_decode_request(header_again, rest, arena, &err);
    REQUIRE_OK(again != NULL, &err);
    check_same(api_find(header->api_key)->request(), request, again);
    encoded_free(&frame);
}

static void run_response(const struct request_header *header, struct slice rest,
                         struct arena *arena)
{
    const struct api *api = api_find(header->api_key);
    struct error err = {0};
    struct encoded frame = {0};

    if (api == NULL || header->api_version < 0 || header->api_version > api->version_max)
        return;

    const void *response = frame_decode_response(header, rest, arena, &err);
    if (!fuzz_verdict(response != NULL, &err))
        return;
    frame_encode_response(header, response, &frame);

    const void *again = frame_decode_response(header, without_prefix(&frame), arena, &err);
    REQUIRE_OK(again != NULL, &err);
    check_same(api->response(), response, again);
    encoded_free(&frame);
}

static void run_frame(uint8_t mode, struct slice frame, struct arena *arena)
{
    struct error err = {0};
    const struct request_header *header = frame_decode_header(&frame, arena, &err);

    if (fuzz_verdict(header != NULL, &err))
        (mode == MODE_REQUEST ? run_request : run_response)(header, frame, arena);
}

static void run_versioned(const struct versioned *kind, struct slice bytes, struct arena *arena)
{
    const struct schema *schema = kind->schema();
    struct error err = {0};
    const void *message = versioned_decode(schema, kind->flexible_since, bytes, arena, &err);

    if (kind->schema == consumer_subscription_schema)
        INVARIANT((consumer_subscribed_topics(bytes, arena).items == NULL) == (message == NULL));
    if (kind->schema == consumer_assignment_schema)
        INVARIANT((consumer_assigned_partitions(bytes, arena).items == NULL) == (message == NULL));
    if (!fuzz_verdict(message != NULL, &err))
        return;
    bytes = versioned_encode(schema, versioned_version(bytes), message, arena);

    const void *again = versioned_decode(schema, NEVER_FLEXIBLE, bytes, arena, &err);
    REQUIRE_OK(again != NULL, &err);
    check_same(schema, message, again);
}

static void run_replay(struct slice records)
{
    static const struct config config;
    struct coordinator *coordinator = coordinator_new(&(struct coordinator_spec){
        .config = &config, .random_id = uuid_random, .log = logging_write});
    struct txn_coordinator *transactions =
        txn_coordinator_new(&(struct txn_coordinator_spec){.config = &config});
    struct error err = {0};

    while (records.len > 0) {
        struct record record = {.key = fuzz_take_until(&records, PART_END)};
        struct slice value = fuzz_take_until(&records, PART_END);

        record.value = value.len > 0 ? value : (struct slice){0};
        fuzz_verdict(coordinator_replay(coordinator, &record, &err), &err);
        fuzz_verdict(txn_replay(transactions, &record, &err), &err);
    }
    txn_coordinator_free(transactions);
    coordinator_free(coordinator);
}

void fuzz_run(uint8_t mode, struct slice input, struct arena *arena)
{
    mode %= MODE_VERSIONED + ARRAY_LEN(versioned);
    if (mode >= MODE_VERSIONED)
        run_versioned(&versioned[mode - MODE_VERSIONED], input, arena);
    else if (mode == MODE_REPLAY)
        run_replay(input);
    else
        run_frame(mode, input, arena);
}

/* Seeds --------------------------------------------------------------------------------------- */

/* One element in each array and no field at its default, so that every tag is written. */
static void *fill(const struct schema *schema, uint8_t *message, struct arena *arena)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        void *value = message + field->offset;

        if (field->array) {
            struct any_list list = {arena_alloc(arena, field_value_size(field)), 1};

            memcpy(value, &list, sizeof list);
            value = list.items;
        }
        if (field->type == FIELD_struct)
            fill(field->schema(), value, arena);
        else if (field->type >= FIELD_string)
            *(struct slice *)value = slice_of("text");
        else
            memset(value, 1, field_value_size(field));
    }
    return message;
}

static void *sample_of(const struct schema *schema, struct arena *arena)
{
    return fill(schema, codec_new(schema, 1, arena), arena);
}

static void seed_exchange(const struct api *api, int16_t version, struct arena *arena)
{
    struct request_header header = {(int16_t)api->key, version, 7, slice_of("client")};
    struct encoded request = {0}, response = {0};
    struct buffer both = {0};
    struct error err;

    frame_encode_request(&header, sample_of(api->request(), arena), &request);
    frame_encode_response(&header, sample_of(api->response(), arena), &response);

    struct slice frame = without_prefix(&request), body = frame, answer = without_prefix(&response);
    fuzz_add_seed(MODE_REQUEST, frame);
    REQUIRE_OK(frame_decode_header(&body, arena, &err) != NULL, &err);
    buffer_append(&both, frame.data, frame.len - body.len);
    buffer_append(&both, answer.data, answer.len);
    fuzz_add_seed(MODE_RESPONSE, buffer_slice(&both));
    buffer_free(&both);
    encoded_free(&request);
    encoded_free(&response);
}

static void seed_versioned(size_t row, int16_t version, struct arena *arena)
{
    const struct schema *schema = versioned[row].schema();
    struct layout layout = {version, version >= versioned[row].flexible_since};
    struct encoded out = {0};

    store_be16(buffer_extend(&out.bytes, sizeof version), version);
    codec_encode(schema, layout, sample_of(schema, arena), &out);
    fuzz_add_seed((uint8_t)(MODE_VERSIONED + row), buffer_slice(&out.bytes));
    encoded_free(&out);
}

/* An offset and a group, and then the tombstone of each. */
static void seed_replay(struct arena *arena)
{
    const struct schema *key = group_record_key_schema();
    const struct schema *values[] = {offset_record_schema(), group_record_schema(), NULL, NULL};
    struct buffer records = {0};

    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        struct slice parts[] = {
            versioned_encode(key, (int16_t)(1 + i % 2), sample_of(key, arena), arena),
            values[i] ? versioned_encode(values[i], 3, sample_of(values[i], arena), arena)
                      : SLICE_EMPTY,
        };

        for (size_t j = 0; j < ARRAY_LEN(parts); j++) {
            buffer_append(&records, parts[j].data, parts[j].len);
            buffer_printf(&records, PART_END);
        }
        fuzz_add_seed(MODE_REPLAY, buffer_slice(&records));
    }
    buffer_free(&records);
}

static void seed_open_transaction(struct arena *arena)
{
    struct topic_partitions topic = {slice_of("t"), {(int32_t[]){1, 0}, 2}};
    struct txn_record open = {.state = 1, .topics = {&topic, 1}};
    struct slice parts[] = {
        versioned_encode(txn_record_key_schema(), 0, &(struct txn_record_key){topic.name}, arena),
        versioned_encode(txn_record_schema(), 0, &open, arena),
    };
    struct buffer records = {0};

    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        buffer_append(&records, parts[i].data, parts[i].len);
        buffer_printf(&records, PART_END);
    }
    fuzz_add_seed(MODE_REPLAY, buffer_slice(&records));
    buffer_free(&records);
}

void fuzz_make_seeds(struct arena *arena)
{
    for (int key = 0; key <= INT16_MAX; key++) {
        const struct api *api = api_find(key);

        for (int16_t version = 0; api != NULL && version <= api->version_max; version++)
            seed_exchange(api, version, arena);
    }
    for (size_t row = 0; row < ARRAY_LEN(versioned); row++)
        for (int version = 0; version <= VERSIONED_SEED_MAX; version++)
            seed_versioned(row, (int16_t)version, arena);
    seed_replay(arena);
    seed_open_transaction(arena);
}

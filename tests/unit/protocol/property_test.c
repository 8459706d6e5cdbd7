/* property_test.c - Seeded random messages of every API and version, whole, cut and mutated. */
#include "common/protocol/fields.h"
#include "common/protocol/frame.h"

#include <criterion/criterion.h>

/* A message and its frame. It follows from `name`, which every failure prints. */
struct sample {
    const char *name;
    struct request_header header;
    bool is_response;
    const struct schema *schema;
    void *message;
    struct slice frame; /* Without the length. */
    unsigned random;
    struct arena arena;
};

static unsigned below(struct sample *s, size_t limit)
{
    return (unsigned)rand_r(&s->random) % limit;
}

static void *fill_bytes(struct sample *s, uint8_t *out, size_t len)
{
    for (size_t i = 0; i < len; i++)
        out[i] = below(s, 256);
    return out;
}

static void fill_struct(struct sample *s, const struct schema *schema, uint8_t *out);

static void fill_value(struct sample *s, const struct field *field, bool nullable, void *out)
{
    if (field->type == FIELD_struct) {
        fill_struct(s, field->schema(), out);
    } else if (field->type == FIELD_boolean) {
        *(bool *)out = below(s, 2);
    } else if (field->type < FIELD_string) {
        fill_bytes(s, out, field_value_size(field));
    } else if (!nullable || field->type == FIELD_records || below(s, 4) != 0) {
        /* Now and then around 127, where a compact length gains a byte. An empty tagged one is not
         * sent, so it would come back as null. */
        size_t len = below(s, 16) == 0 ? 126 + below(s, 3) : field->tagged + below(s, 4);
        *(struct slice *)out = (struct slice){fill_bytes(s, arena_alloc(&s->arena, len), len), len};
    }
}

static void fill_struct(struct sample *s, const struct schema *schema, uint8_t *out)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        bool nullable = field_nullable(field, s->header.api_version);

        if (!field_in_version(field, s->header.api_version) || (field->tagged && below(s, 2)))
            continue;
        if (!field->array) {
            fill_value(s, field, nullable, out + field->offset);
        } else if (!nullable || below(s, 4) != 0) {
            /* An empty tagged array is not sent, so it would come back as null. */
            size_t count = field->tagged + below(s, 3), size = field_value_size(field);
            uint8_t *items = field->type == FIELD_struct
                                 ? codec_new(field->schema(), count, &s->arena)
                                 : arena_array(&s->arena, count, size);

            for (size_t j = 0; j < count; j++)
                fill_value(s, field, false, items + j * size);
            memcpy(out + field->offset, &(struct any_list){items, count}, sizeof(struct any_list));
        }
    }
}

static bool same_struct(const struct schema *schema, const uint8_t *a, const uint8_t *b);

static bool same_value(const struct field *field, const void *a, const void *b)
{
    if (field->type == FIELD_struct)
        return same_struct(field->schema(), a, b);
    if (field->type < FIELD_string)
        return memcmp(a, b, field_value_size(field)) == 0;

    const struct slice *x = a, *y = b;
    return x->data && y->data ? slice_equal(*x, *y) : x->data == y->data;
}

static bool same_array(const struct field *field, const void *a, const void *b)
{
    size_t size = field_value_size(field);
    struct any_list x, y;

    memcpy(&x, a, sizeof x);
    memcpy(&y, b, sizeof y);
    if (x.items == NULL || y.items == NULL)
        return x.items == y.items;
    for (size_t i = 0; i < MIN(x.count, y.count); i++)
        if (!same_value(field, (uint8_t *)x.items + i * size, (uint8_t *)y.items + i * size))
            return false;
    return x.count == y.count;
}

static bool same_struct(const struct schema *schema, const uint8_t *a, const uint8_t *b)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];

        if (!(field->array ? same_array : same_value)(field, a + field->offset, b + field->offset))
            return false;
    }
    return true;
}

static void run_sample(const struct api *api, int16_t version, bool is_response, unsigned seed,
                       void (*check)(struct sample *))
{
    struct sample s = {
        .header = {api->key, version, 7, slice_of("c")},
        .is_response = is_response,
        .schema = is_response ? api->response() : api->request(),
        .random = seed * 100000 + api->key * 100 + version,
    };
    struct encoded out = {0};

    s.name =
        (const char *)arena_printf(&s.arena, "%s v%d, seed %u", s.schema->name, version, seed).data;
    s.message = codec_new(s.schema, 1, &s.arena);
    fill_struct(&s, s.schema, s.message);
    (is_response ? frame_encode_response : frame_encode_request)(&s.header, s.message, &out);
    s.frame =
        (struct slice){out.bytes.data + FRAME_PREFIX_BYTES, out.bytes.len - FRAME_PREFIX_BYTES};
    check(&s);
    encoded_free(&out);
    arena_free(&s.arena);
}

static void for_every_message(unsigned seeds, void (*check)(struct sample *))
{
    static const enum api_key keys[] = {
#define API(id, ...) API_##id,
#include "common/protocol/apis.def"
#undef API
    };

    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const struct api *api = api_find(keys[i]);

        for (int16_t version = 0; version <= api->version_max; version++) {
            for (unsigned seed = 1; seed <= seeds; seed++) {
                run_sample(api, version, false, seed, check);
                run_sample(api, version, true, seed, check);
            }
        }
    }
}

static void *decode(struct sample *s, struct slice frame, struct error *err)
{
    if (s->is_response)
        return frame_decode_response(&s->header, frame, &s->arena, err);

    struct request_header *header = frame_decode_header(&frame, &s->arena, err);
    return header ? frame_decode_request(header, frame, &s->arena, err) : NULL;
}

static void check_round_trip(struct sample *s)
{
    struct error err = {0};
    void *decoded = decode(s, s->frame, &err);

    cr_assert_not_null(decoded, "%s: %s", s->name, err.message);
    cr_assert(same_struct(s->schema, s->message, decoded), "%s", s->name);
}

Test(property, every_message_comes_back_as_it_was_sent)
{
    for_every_message(20, check_round_trip);
}

/* Here and below, the input is a block of its exact size, so that ASan sees an over-read. */
static void check_cuts(struct sample *s)
{
    for (size_t len = 1; len < s->frame.len; len++) {
        uint8_t *cut = xmemdup(s->frame.data, len);
        struct error err = {0};

        if (decode(s, (struct slice){cut, len}, &err) != NULL || err.code != ERR_INVALID_REQUEST)
            cr_assert_fail("%s: cut to %zu bytes, it gave %s", s->name, len, error_name(err.code));
        free(cut);
    }
}

Test(property, a_frame_cut_anywhere_is_refused)
{
    for_every_message(3, check_cuts);
}

static void check_mutations(struct sample *s)
{
    for (size_t at = 0; at < s->frame.len; at++) {
        const uint8_t values[] = {0x00, 0x7f, 0x80, 0xff, below(s, 256)};
        uint8_t *mutated = xmemdup(s->frame.data, s->frame.len);

        for (size_t i = 0; i < ARRAY_LEN(values); i++) {
            struct error err = {0};

            mutated[at] = values[i];
            if (decode(s, (struct slice){mutated, s->frame.len}, &err) == NULL &&
                (err.code == ERR_NONE || err.message[0] == '\0'))
                cr_assert_fail("%s: refused without a cause after byte %zu changed", s->name, at);
        }
        free(mutated);
    }
}

Test(property, a_frame_with_any_byte_changed_is_read_or_refused_with_a_cause)
{
    for_every_message(2, check_mutations);
}

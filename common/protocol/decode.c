/* decode.c - From bytes to structs. Every length is checked before it is used. */
#include "common/base/endian.h"
#include "common/protocol/fields.h"

/* A byte on the wire can stand for a hundred in memory, so the frame's size is no bound. These
 * leave room for an UpdateMetadata of 100,000 topics. */
enum {
    DECODED_BYTES_MAX = 128 << 20,
    ENTRIES_MAX = 250000, /* In all its arrays together, with eight numbers counted as one. */
};

struct decoder {
    struct slice input;
    struct layout layout;
    struct arena *arena;
    size_t budget_bytes;
    size_t entries;
    struct error *err;
};

static bool decode_struct(struct decoder *d, const struct schema *schema, uint8_t *out);

/* `out` is already zeroed. */
static void set_defaults(const struct schema *schema, uint8_t *out)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        void *at = out + field->offset;

        if (field->type == FIELD_struct && !field->array)
            set_defaults(field->schema(), at);
        else if (field->initial == 0)
            continue;
        else if (field->type == FIELD_int64)
            *(int64_t *)at = field->initial;
        else if (field->type == FIELD_int32)
            *(int32_t *)at = (int32_t)field->initial;
        else if (field->type == FIELD_int16)
            *(int16_t *)at = (int16_t)field->initial;
        else
            *(int8_t *)at = (int8_t)field->initial;
    }
}

void *codec_new(const struct schema *schema, size_t count, struct arena *arena)
{
    uint8_t *items = arena_array(arena, count, schema->size);

    if (count > 0)
        set_defaults(schema, items);
    for (size_t i = 1; i < count; i++)
        memcpy(items + i * schema->size, items, schema->size);
    return items;
}

static bool take(struct decoder *d, size_t len, struct slice *out)
{
    if (!slice_take(&d->input, len, out))
        return fail(d->err, ERR_INVALID_REQUEST, "needs %zu bytes, %zu remain", len, d->input.len);
    return true;
}

static bool take_uvarint(struct decoder *d, uint32_t *out)
{
    *out = 0;
    for (int shift = 0;; shift += 7) {
        struct slice byte;

        if (!take(d, 1, &byte))
            return false;
        if (shift == 28 && byte.data[0] > 0x0f)
            return fail(d->err, ERR_INVALID_REQUEST, "a varint has more than 32 bits");
        *out |= (uint32_t)(byte.data[0] & 0x7f) << shift;
        if (byte.data[0] < 0x80)
            return true;
    }
}

/* Gives -1 for null. `width` is the prefix's size where lengths are not compact. */
static bool take_length(struct decoder *d, size_t width, bool nullable, int64_t *out)
{
    if (d->layout.flexible) {
        uint32_t plus_one;
        if (!take_uvarint(d, &plus_one))
            return false;
        *out = (int64_t)plus_one - 1;
    } else {
        struct slice prefix;
        if (!take(d, width, &prefix))
            return false;
        *out = MAX(width == 2 ? load_be16(prefix.data) : load_be32(prefix.data), -1);
    }
    if (*out < 0 && !nullable)
        return fail(d->err, ERR_INVALID_REQUEST, "is null, which this version does not allow");
    return true;
}

static bool decode_slice(struct decoder *d, enum field_type type, bool nullable, struct slice *out)
{
    int64_t len;

    if (!take_length(d, type == FIELD_string ? 2 : 4, nullable, &len))
        return false;
    if (type == FIELD_string && len > INT16_MAX)
        return fail(d->err, ERR_INVALID_REQUEST, "a string has over %d bytes", INT16_MAX);
    return len < 0 || take(d, (size_t)len, out);
}

static bool decode_value(struct decoder *d, const struct field *field, bool nullable, void *out)
{
    struct slice raw;

    if (field->type == FIELD_struct)
        return decode_struct(d, field->schema(), out);
    if (field->type == FIELD_records)
        return decode_slice(d, field->type, nullable, &((struct records *)out)->bytes);
    if (field->type == FIELD_string || field->type == FIELD_bytes)
        return decode_slice(d, field->type, nullable, out);

    if (!take(d, field_value_size(field), &raw))
        return false;
    if (field->type == FIELD_int32)
        *(int32_t *)out = load_be32(raw.data);
    else if (field->type == FIELD_int64)
        *(int64_t *)out = load_be64(raw.data);
    else if (field->type == FIELD_int16)
        *(int16_t *)out = load_be16(raw.data);
    else if (field->type == FIELD_boolean)
        *(bool *)out = raw.data[0] != 0;
    else
        memcpy(out, raw.data, raw.len);
    return true;
}

static bool decode_array(struct decoder *d, const struct field *field, void *out)
{
    size_t size = field_value_size(field);
    int64_t length;

    if (!take_length(d, 4, field_nullable(field, d->layout.version), &length))
        return false;
    if (length < 0)
        return true;

    size_t count = (size_t)length;
    if (count > d->input.len)
        return fail(d->err, ERR_INVALID_REQUEST, "claims %zu elements, %zu bytes remain", count,
                    d->input.len);
    if (count > d->budget_bytes / size)
        return fail(d->err, ERR_INVALID_REQUEST, "%zu elements would take over %d MiB of memory",
                    count, DECODED_BYTES_MAX >> 20);
    d->budget_bytes -= count * size;
    d->entries += size > sizeof(int64_t) || field->type == FIELD_struct ? count : count / 8;
    if (d->entries > ENTRIES_MAX)
        return fail(d->err, ERR_INVALID_REQUEST, "the message lists more than %d entries",
                    ENTRIES_MAX);

    uint8_t *items = field->type == FIELD_struct ? codec_new(field->schema(), count, d->arena)
                                                 : arena_array(d->arena, count, size);
    memcpy(out, &(struct any_list){items, count}, sizeof(struct any_list));
    for (size_t i = 0; i < count; i++)
        if (!decode_value(d, field, false, items + i * size))
            return false;
    return true;
}

static bool decode_field(struct decoder *d, const struct field *field, uint8_t *message)
{
    void *out = message + field->offset;
    bool ok = field->array ? decode_array(d, field, out)
                           : decode_value(d, field, field_nullable(field, d->layout.version), out);

    if (!ok)
        error_prefix(d->err, "%s", field->name);
    return ok;
}

static const struct field *find_tag(const struct schema *schema, uint32_t tag, int16_t version)
{
    for (size_t i = 0; schema != NULL && i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        if (field->tagged && field->tag == tag && field_in_version(field, version))
            return field;
    }
    return NULL;
}

static bool decode_tags(struct decoder *d, const struct schema *schema, uint8_t *out)
{
    uint32_t count;

    if (!take_uvarint(d, &count))
        return false;
    for (; count > 0; count--) {
        uint32_t tag, size;
        struct slice value;

        if (!take_uvarint(d, &tag) || !take_uvarint(d, &size) || !take(d, size, &value))
            return false;

        const struct field *field = find_tag(schema, tag, d->layout.version);
        struct slice rest = d->input;
        d->input = value;
        if (field != NULL && !decode_field(d, field, out))
            return false;
        d->input = rest;
    }
    return true;
}

static bool decode_struct(struct decoder *d, const struct schema *schema, uint8_t *out)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        if (!field->tagged && field_in_version(field, d->layout.version) &&
            !decode_field(d, field, out))
            return false;
    }
    return !d->layout.flexible || decode_tags(d, schema, out);
}

void *codec_decode(const struct schema *schema, struct layout layout, struct slice *input,
                   struct arena *arena, struct error *err)
{
    struct decoder d = {*input, layout, arena, DECODED_BYTES_MAX, 0, err};
    void *message = codec_new(schema, 1, arena);

    if (!decode_struct(&d, schema, message))
        return NULL;
    *input = d.input;
    return message;
}

bool codec_skip_tags(struct slice *input, struct error *err)
{
    struct decoder d = {.input = *input, .err = err};

    if (!decode_tags(&d, NULL, NULL))
        return false;
    *input = d.input;
    return true;
}

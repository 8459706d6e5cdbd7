/* encode.c - From structs to bytes. */
#include "common/base/endian.h"
#include "common/protocol/fields.h"

struct encoder {
    struct layout layout;
    struct encoded *out;
};

static void encode_struct(struct encoder *e, const struct schema *schema, const uint8_t *message);

static uint8_t *extend(struct encoder *e, size_t len)
{
    return buffer_extend(&e->out->bytes, len);
}

static void put_uvarint(struct encoder *e, size_t value)
{
    for (; value >= 0x80; value >>= 7)
        *extend(e, 1) = (uint8_t)(value | 0x80);
    *extend(e, 1) = (uint8_t)value;
}

/* `width` is the prefix's size where lengths are not compact. */
static void put_length(struct encoder *e, size_t width, size_t len, bool null)
{
    INVARIANT(len <= (width == 2 ? INT16_MAX : INT32_MAX));
    if (e->layout.flexible)
        put_uvarint(e, null ? 0 : len + 1);
    else if (width == 2)
        store_be16(extend(e, 2), (int16_t)(null ? -1 : (int)len));
    else
        store_be32(extend(e, 4), null ? -1 : (int32_t)len);
}

static void encode_slice(struct encoder *e, size_t width, struct slice value, bool nullable)
{
    put_length(e, width, value.len, nullable && value.data == NULL);
    if (value.data != NULL)
        buffer_append(&e->out->bytes, value.data, value.len);
}

static void encode_records(struct encoder *e, const struct records *records)
{
    if (records->external == NULL) {
        encode_slice(e, 4, records->bytes, false);
        return;
    }
    put_length(e, 4, records->bytes.len, false);
    VEC_PUSH(e->out->splices,
             (struct splice){e->out->bytes.len, records->bytes.len, records->external});
}

static void encode_value(struct encoder *e, const struct field *field, bool nullable,
                         const void *value)
{
    switch (field->type) {
    case FIELD_boolean:
    case FIELD_int8:
    case FIELD_uuid:
        buffer_append(&e->out->bytes, value, field_value_size(field));
        break;
    case FIELD_int16:
        store_be16(extend(e, 2), *(const int16_t *)value);
        break;
    case FIELD_int32:
        store_be32(extend(e, 4), *(const int32_t *)value);
        break;
    case FIELD_int64:
        store_be64(extend(e, 8), *(const int64_t *)value);
        break;
    case FIELD_string:
        encode_slice(e, 2, *(const struct slice *)value, nullable);
        break;
    case FIELD_bytes:
        encode_slice(e, 4, *(const struct slice *)value, nullable);
        break;
    case FIELD_records:
        encode_records(e, value);
        break;
    case FIELD_struct:
        encode_struct(e, field->schema(), value);
        break;
    }
}

static struct any_list load_list(const void *at)
{
    struct any_list list;

    memcpy(&list, at, sizeof list);
    return list;
}

static void encode_field(struct encoder *e, const struct field *field, const uint8_t *message)
{
    bool nullable = field_nullable(field, e->layout.version);

    if (!field->array) {
        encode_value(e, field, nullable, message + field->offset);
        return;
    }

    struct any_list list = load_list(message + field->offset);
    size_t size = field_value_size(field);
    put_length(e, 4, list.count, nullable && list.items == NULL);
    for (size_t i = 0; list.items != NULL && i < list.count; i++)
        encode_value(e, field, false, (const uint8_t *)list.items + i * size);
}

static bool has_default(const struct field *field, const uint8_t *message)
{
    const void *value = message + field->offset;

    if (field->array)
        return load_list(value).count == 0;
    switch (field->type) {
    case FIELD_boolean:
    case FIELD_int8:
        return *(const int8_t *)value == field->initial;
    case FIELD_int16:
        return *(const int16_t *)value == field->initial;
    case FIELD_int32:
        return *(const int32_t *)value == field->initial;
    case FIELD_int64:
        return *(const int64_t *)value == field->initial;
    case FIELD_uuid:
        return uuid_is_zero(*(const struct uuid *)value);
    case FIELD_string:
    case FIELD_bytes:
    case FIELD_records:
        return ((const struct slice *)value)->len == 0;
    case FIELD_struct:
        break;
    }

    const struct schema *schema = field->schema();
    for (size_t i = 0; i < schema->field_count; i++)
        if (!has_default(&schema->fields[i], value))
            return false;
    return true;
}

/* The value goes through a buffer of its own, because its size comes first, as a varint. */
static void encode_tagged(struct encoder *e, const struct field *field, const uint8_t *message)
{
    struct encoded value = {0};

    encode_field(&(struct encoder){e->layout, &value}, field, message);
    INVARIANT(value.splices.count == 0);
    put_uvarint(e, field->tag);
    put_uvarint(e, value.bytes.len);
    buffer_append(&e->out->bytes, value.bytes.data, value.bytes.len);
    encoded_free(&value);
}

static void encode_struct(struct encoder *e, const struct schema *schema, const uint8_t *message)
{
    const struct field *field = schema->fields;
    const struct field *end = field + schema->field_count;

    for (; field < end && !field->tagged; field++)
        if (field_in_version(field, e->layout.version))
            encode_field(e, field, message);
    if (!e->layout.flexible)
        return;

    /* No struct has 128 tags, so their count is one byte and can be raised in place. */
    size_t count_position = e->out->bytes.len;
    *extend(e, 1) = 0;
    for (; field < end; field++) {
        if (field_in_version(field, e->layout.version) && !has_default(field, message)) {
            encode_tagged(e, field, message);
            e->out->bytes.data[count_position]++;
        }
    }
}

void codec_encode(const struct schema *schema, struct layout layout, const void *message,
                  struct encoded *out)
{
    encode_struct(&(struct encoder){layout, out}, schema, message);
}

void encoded_free(struct encoded *encoded)
{
    buffer_free(&encoded->bytes);
    VEC_FREE(encoded->splices);
}

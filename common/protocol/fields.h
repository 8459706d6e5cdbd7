/* fields.h - What all who walk a schema know about a field. */
#pragma once

#include "common/protocol/codec.h"

/* Every SCHEMA_LIST has this layout. It is copied in and out, to respect aliasing. */
struct any_list {
    void *items;
    size_t count;
};

static inline bool field_in_version(const struct field *field, int16_t version)
{
    return version >= field->since && (field->before == 0 || version < field->before);
}

static inline bool field_nullable(const struct field *field, int16_t version)
{
    return field->nullable && version >= field->nullable_since;
}

/* The size in memory of one value. For the fixed-width types it is also the size on the wire. */
static inline size_t field_value_size(const struct field *field)
{
    static const uint8_t sizes[] = {
        [FIELD_boolean] = 1,
        [FIELD_int8] = 1,
        [FIELD_int16] = 2,
        [FIELD_int32] = 4,
        [FIELD_int64] = 8,
        [FIELD_uuid] = sizeof(struct uuid),
        [FIELD_string] = sizeof(struct slice),
        [FIELD_bytes] = sizeof(struct slice),
        [FIELD_records] = sizeof(struct records),
    };
    return field->type == FIELD_struct ? field->schema()->size : sizes[field->type];
}

/* schema.h - The vocabulary in which messages are declared, and the C types of their fields.
 *
 * Each file in messages/ is read twice: messages.h makes structs of it, and messages.c the tables
 * that drive the codec.
 *
 *   STRUCT(name) ... END            struct name, struct name_list and name_schema()
 *   FIELD(type, name, options)      boolean, int8, int16, int32, int64, uuid, string, bytes,
 * records ARRAY(type, name, options)      of int32, int64 or string NESTED(struct, name, options)
 * one struct STRUCTS(struct, name, options)  an array of them
 *
 * Options are SINCE(version), UNTIL(last version), NULLABLE, NULLABLE_SINCE(version), TAG(number)
 * and DEFAULT(integer). Tagged fields come last, in the order of their tags.
 */
#pragma once

#include "common/base/slice.h"
#include "common/base/uuid.h"

/* Record batches. With `external` set, the codec writes only `bytes.len`, and the sender supplies
 * the bytes themselves, as with sendfile. They are never written as null. */
struct records {
    struct slice bytes;
    void *external;
};

/* `items` is NULL in a null array, and not in an empty one that was decoded or allocated. */
#define SCHEMA_LIST(name, type) \
    struct name##_list {        \
        type *items;            \
        size_t count;           \
    }

SCHEMA_LIST(int32, int32_t);
SCHEMA_LIST(int64, int64_t);
SCHEMA_LIST(string, struct slice);

enum field_type {
    FIELD_boolean,
    FIELD_int8,
    FIELD_int16,
    FIELD_int32,
    FIELD_int64,
    FIELD_uuid,
    FIELD_string,
    FIELD_bytes,
    FIELD_records,
    FIELD_struct,
};

struct field {
    const char *name;
    const struct schema *(*schema)(void); /* For FIELD_struct. */
    int64_t initial;
    size_t offset;
    enum field_type type;
    int16_t since;
    int16_t before; /* The first version without it; 0 if there is none. */
    int16_t nullable_since;
    uint8_t tag;
    bool tagged;
    bool nullable;
    bool array;
};

struct schema {
    const char *name;
    const struct field *fields;
    size_t field_count;
    size_t size; /* Of the C struct. */
};

/* messages.c - The codec's table for each message in messages/. */
#include "common/protocol/messages.h"

#define SINCE(version) .since = (version)
#define UNTIL(version) .before = ((version) + 1)
#define NULLABLE .nullable = true
#define NULLABLE_SINCE(version) .nullable = true, .nullable_since = (version)
#define TAG(number) .tagged = true, .tag = (number)
#define DEFAULT(value) .initial = (value)

/* A function, because only a block can give `self` a new meaning for each struct. */
#define STRUCT(type)                           \
    const struct schema *type##_schema(void)   \
    {                                          \
        typedef struct type self;              \
        static const char self_name[] = #type; \
        static const struct field fields[] = {
#define ROW(member, kind, ...) \
    {.name = #member, .offset = offsetof(self, member), .type = (kind), __VA_ARGS__},
#define FIELD(type, member, ...) ROW(member, FIELD_##type, __VA_ARGS__)
#define ARRAY(type, member, ...) ROW(member, FIELD_##type, .array = true, __VA_ARGS__)
#define NESTED(type, member, ...) ROW(member, FIELD_struct, .schema = type##_schema, __VA_ARGS__)
#define STRUCTS(type, member, ...) NESTED(type, member, .array = true, __VA_ARGS__)
#define END                                                                                   \
    }                                                                                         \
    ;                                                                                         \
    static const struct schema schema = {self_name, fields, ARRAY_LEN(fields), sizeof(self)}; \
    return &schema;                                                                           \
    }
#include "common/protocol/messages/all.def"

const struct api *api_find(int key)
{
    switch (key) {
#define API(id, number, name, stem, version_max, flexible_since)                                \
    case number: {                                                                              \
        static const struct api api = {name,     stem##_request_schema, stem##_response_schema, \
                                       API_##id, version_max,           flexible_since};        \
        return &api;                                                                            \
    }
#include "common/protocol/apis.def"
    default:
        return NULL;
    }
}

/* messages.h - A C struct for each message in messages/, and the table of APIs. */
#pragma once

#include "common/protocol/schema.h"

#define C_TYPE_boolean bool
#define C_TYPE_int8 int8_t
#define C_TYPE_int16 int16_t
#define C_TYPE_int32 int32_t
#define C_TYPE_int64 int64_t
#define C_TYPE_uuid struct uuid
#define C_TYPE_string struct slice
#define C_TYPE_bytes struct slice
#define C_TYPE_records struct records

#define STRUCT(name)                          \
    const struct schema *name##_schema(void); \
    SCHEMA_LIST(name, struct name);           \
    struct name {
#define FIELD(type, name, ...) C_TYPE_##type name;
#define ARRAY(type, name, ...) struct type##_list name;
#define NESTED(type, name, ...) struct type name;
#define STRUCTS(type, name, ...) struct type##_list name;
#define END \
    }       \
    ;
#include "common/protocol/messages/all.def"
#undef STRUCT
#undef FIELD
#undef ARRAY
#undef NESTED
#undef STRUCTS
#undef END

enum api_key {
#define API(id, key, ...) API_##id = (key),
#include "common/protocol/apis.def"
#undef API
};

enum {
    NEVER_FLEXIBLE = INT16_MAX,
    API_KEYS_OF_OUR_OWN = 32000, /* From here on. */
};

struct api {
    const char *name;
    const struct schema *(*request)(void);
    const struct schema *(*response)(void);
    enum api_key key;
    int16_t version_max; /* Every API starts at version 0. */
    int16_t flexible_since;
};

/* NULL for a key that is not in the table. */
const struct api *api_find(int key);

/* Values with a meaning of their own. */
enum {
    NO_BROKER = -1,
    NO_EPOCH = -1,
    LEADER_DURING_DELETE = -2,
    UPDATE_TYPE_FULL = 2, /* An UpdateMetadata that names every topic there is. */

    REPLICA_ID_CONSUMER = -1,
    REPLICA_ID_INSPECTOR = -2, /* May ask any replica for its offsets, not only the leader. */

    TIMESTAMP_LATEST = -1,
    TIMESTAMP_EARLIEST = -2,
    TIMESTAMP_MAX = -3,
    TIMESTAMP_EARLIEST_LOCAL = -4,
    TIMESTAMP_LATEST_TIERED = -5,
};

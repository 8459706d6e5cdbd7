/* unsupported.h - Kafka's settings that have no effect here, and what to say about each.
 *
 * Thread: any. The table in settings.c is consulted first, so it may take over any key.
 */
#pragma once

#include "common/base/slice.h"

struct unsupported {
    bool refused; /* Ignoring it would be unsafe. */
    const char *reason;
    const char *const *keys; /* Ends with NULL. A key may hold the wildcard `*`. */
};

struct unsupported_list {
    const struct unsupported *items;
    size_t count;
};

/* The first group that matches a key is the one that counts. */
extern const struct unsupported_list unsupported_groups;

const struct unsupported *unsupported_find(const char *key);

/* A setting that is not implemented, with the value that asks for what Rookery does anyway. */
struct fixed_setting {
    const char *name;       /* In the broker's file, or NULL. */
    const char *topic_name; /* Or NULL. */
    const char *value;
};

struct fixed_setting_list {
    const struct fixed_setting *items;
    size_t count;
};

extern const struct fixed_setting_list fixed_settings;

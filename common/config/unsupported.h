/* unsupported.h - Kafka's settings that have no effect here, and what to say about each.
 *
 * Thread: any. The table in settings.c is consulted first, so it may take over any key.
 */
#pragma once

#include "common/config/findings.h"

struct unsupported {
    enum finding_kind kind; /* A blocker, if ignoring it would be unsafe. */
    enum finding_reach reach;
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

/* A value that only spells out what Kafka 3.9 does by default. Both may hold the wildcard `*`. */
struct usual_value {
    const char *key;
    const char *value;
};

extern const struct usual_value_list {
    const struct usual_value *items;
    size_t count;
} usual_values;

/* The fixed value of a broker's key, or NULL. */
const char *unsupported_fixed_value(const char *key);

/* Whether a broker's key has its fixed value or a usual one, so that nothing is lost with it. */
bool unsupported_is_harmless(const char *key, const char *value);

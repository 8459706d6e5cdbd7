/* settings.h - The one table of settings, and how a row reads its value.
 *
 * Thread: any.
 *
 * A new setting is a field in config.h and a row in settings.c. A unit test then prints its line
 * for docs/configuration.md.
 */
#pragma once

#include "common/config/dynamic.h"

enum setting_type {
    SETTING_TEXT,
    SETTING_BOOL,
    SETTING_INT32,
    SETTING_INT64,
    SETTING_RATIO,    /* A double from 0 to 1. */
    SETTING_CHOICE,   /* One of `words`, as its index in an int32_t. */
    SETTING_FLAGS,    /* One or more of `words`, as bits in an int32_t. */
    SETTING_REPLICAS, /* A list of throttled replicas, which stays text. */
};

/* Where rows share a field, the first of them that the file sets wins. */
struct setting {
    const char *name;
    const char *topic_name; /* If a topic may override it. */
    const char *initial;    /* NULL if the default is worked out, or belongs to another row. */
    const char *in_kafka;   /* Kafka's default in a word or two, if that is another. */
    const char *doc;
    enum setting_type type;

    size_t offset; /* In struct config. Not for text. */
    int64_t min;
    int64_t max;   /* 0 for the type's own. */
    int64_t scale; /* The field's units in one of the setting's; 0 for the same unit. */
    bool not_zero;
    const char *const *words; /* Ends with NULL. */

    /* For text. It replaces any earlier value. */
    bool (*parse)(struct config *config, struct slice value, struct error *err);
};

struct setting_list {
    const struct setting *items;
    size_t count;
};

extern const struct setting_list settings;

/* Set only at run time, so they have no field, and only one of the two names. */
extern const struct setting_list throttle_settings;

const struct setting *throttle_setting_find(enum config_scope scope, struct slice name);
bool throttled_replicas_check(struct slice list, struct error *err);

const struct setting *setting_find(const char *name);
int64_t setting_max(const struct setting *setting);

/* Stores anything but text in `field`, or fails saying what is allowed. */
bool setting_store(const struct setting *setting, struct slice value, void *field,
                   struct error *err);

/* What setting_store stored, in the field's unit. */
struct slice setting_format(const struct setting *setting, const void *field, struct arena *arena);

/* For a row that has a topic name. */
void *topic_config_field(struct topic_config *config, const struct setting *setting);

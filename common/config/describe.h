/* describe.h - Each setting's value, and where that comes from.
 *
 * Thread: any. Results live in the caller's arena, or for ever.
 */
#pragma once

#include "common/config/dynamic.h"

/* With the numbers that they have on the wire, in the order in which they win. */
enum setting_source {
    SETTING_FROM_TOPIC = 1,
    SETTING_FROM_BROKER,
    SETTING_FROM_CLUSTER,
    SETTING_FROM_FILE,
    SETTING_FROM_DEFAULT,
    SETTING_FROM_LOGGER, /* The level of a logger, which has no other source. */
};

/* Any but the file may be NULL. */
struct layers {
    const struct overrides *topic;
    const struct overrides *broker;
    const struct overrides *cluster;
    const struct config *file;
};

struct topic_config layers_resolve(const struct layers *layers);

struct synonym {
    const char *name;
    struct slice value;
    enum setting_source source;
};

enum {
    /* A topic's, the broker's, the cluster's, the file's in three units, and the default. */
    SYNONYMS_MAX = 7
};

struct description {
    const char *name;
    struct slice value; /* Null if it has none. */
    enum setting_source source;
    bool read_only;
    bool secret; /* Its values are then all null. */
    int8_t type; /* Kafka's ConfigType. */
    const char *doc;
    struct synonym synonyms[SYNONYMS_MAX]; /* Every value that has a say, the winner first. */
    size_t synonym_count;
};

typedef void description_visit(void *context, const struct description *description);

void describe_topic_settings(const struct layers *layers, struct arena *arena,
                             description_visit *visit, void *context);
void describe_broker_settings(const struct layers *layers, int32_t broker_id, struct arena *arena,
                              description_visit *visit, void *context);

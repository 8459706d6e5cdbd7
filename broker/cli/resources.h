/* resources.h - Reads and edits the settings of topics, of one broker and of the cluster. */
#pragma once

#include "broker/cli/survey.h"
#include "common/config/describe.h"

struct resource {
    int8_t type;
    struct slice name;
    int32_t broker_id;          /* The one that must be asked, or NO_BROKER. */
    enum setting_source source; /* Of the settings that are made on it, and not inherited. */
};

struct resource resource_of_topic(struct slice name);
struct resource resource_of_broker(int32_t id, struct arena *arena);
struct resource resource_of_cluster(void);
struct resource resource_of_loggers(int32_t broker_id, struct arena *arena);

/* Every setting, sorted by name. */
bool resource_describe(struct client *client, struct resource resource,
                       struct described_config_list *settings, struct error *err);

/* The settings of each topic, in the same order. One that has been deleted since has none. `keys`
 * is null for all. */
struct described_config_list *resources_describe_topics(struct client *client,
                                                        struct surveyed_topic_list topics,
                                                        struct string_list keys,
                                                        struct arena *arena, struct error *err);

/* NULL if it is not there. */
const struct described_config *settings_find(struct described_config_list settings,
                                             const char *name);

/* Null if it is not there. */
struct slice settings_value(struct described_config_list settings, const char *name);

enum health {
    HEALTH_GOOD,
    HEALTH_UNDER_REPLICATED,
    HEALTH_BELOW_MINIMUM,
    HEALTH_OFFLINE,
};

/* The worst that is true of it, given its topic's settings. A replica that a move is adding does
 * not count as out of sync. */
enum health partition_health(const struct surveyed_partition *partition,
                             struct described_config_list settings);

/* An edit that sets the value, or with a null one unsets it. */
struct config_edit edit_of(struct slice name, struct slice value);

bool resource_edit(struct client *client, struct resource resource, struct config_edit_list edits,
                   bool validate_only, struct error *err);

/* addresses.h - The settings that name listeners and servers. Private to this folder.
 *
 * Thread: the one that is loading the config.
 */
#pragma once

#include "common/config/config.h"

/* The `parse` of their rows in the table. */
bool parse_listeners(struct config *config, struct slice value, struct error *err);
bool parse_advertised_listeners(struct config *config, struct slice value, struct error *err);
bool parse_protocol_map(struct config *config, struct slice value, struct error *err);
bool parse_inter_broker_listener(struct config *config, struct slice value, struct error *err);
bool parse_inter_broker_protocol(struct config *config, struct slice value, struct error *err);
bool parse_inter_broker_mechanism(struct config *config, struct slice value, struct error *err);
bool parse_connection_overrides(struct config *config, struct slice value, struct error *err);
bool parse_zookeeper_connect(struct config *config, struct slice value, struct error *err);

/* Once all are parsed: checks them against each other and completes the advertised listeners.
 * On failure, `blamed` is the setting to change. */
bool listeners_finish(struct config *config, const char **blamed, struct error *err);

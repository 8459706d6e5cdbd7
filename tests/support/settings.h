/* settings.h - Reads and changes dynamic settings through the broker that is named.
 *
 * Edits are words: "key=value" sets, "key+=value" appends, "key-=value" subtracts, "key" deletes.
 *
 * Thread: the test's.
 */
#pragma once

#include "common/protocol/messages.h"

struct settings_of {
    int8_t type;
    const char *name;
};

#define OF_TOPIC(name) ((struct settings_of){2, name})
#define OF_BROKER(id) ((struct settings_of){4, #id})
#define OF_CLUSTER ((struct settings_of){4, ""})

struct incremental_alter_configs_request *new_settings_edit(struct settings_of of,
                                                            const char *edits);
struct alter_configs_result *
settings_edit_result(int broker, const struct incremental_alter_configs_request *request);

/* Fails the test unless the edits are accepted. */
void settings_edit(int broker, struct settings_of of, const char *edits);

/* With synonyms and documentation. */
struct describe_configs_result *settings_describe(int broker, struct settings_of of);

/* NULL if it is not listed. */
struct described_config *settings_find(int broker, struct settings_of of, const char *name);

/* As in "1000 from topic". */
const char *settings_show(int broker, struct settings_of of, const char *name);

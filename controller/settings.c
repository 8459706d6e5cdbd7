/* Follows the settings that elections go by: each topic's own, over the cluster's defaults. */
#include "common/config/describe.h"
#include "common/zk/paths.h"
#include "controller/state.h"

static void resolve(struct machine *machine, struct topic *topic)
{
    struct topic_config before = topic->config;

    topic->config = layers_resolve(&(struct layers){.topic = &topic->settings.overrides,
                                                    .cluster = &machine->defaults.overrides,
                                                    .file = machine->spec.config});
    if (before.min_insync_replicas != topic->config.min_insync_replicas ||
        before.unclean_leader_election != topic->config.unclean_leader_election)
        EACH(partition, topic->partitions)
            partition_mark_dirty(machine, *partition);
}

void topic_take_settings(struct machine *machine, struct topic *topic, const struct znode *node)
{
    const char *path = path_topic_config(&machine->step.arena, topic->name);
    struct error err;

    topic->config_stored = node->status == ZK_OK;
    if (node->modified_zxid != topic->config_zxid)
        edit_forgive(machine, path);
    if (topic->config_stored && node->modified_zxid != topic->config_zxid &&
        !stored_settings_take(&topic->settings, SCOPE_TOPIC, node, &err))
        edit_reject(machine, EDIT_STANDS, path, "ignoring what is unusable in %s: %s", path,
                    err.message);
    topic->config_zxid = node->modified_zxid;
    resolve(machine, topic);
}

static void on_defaults(struct machine *machine, const struct znode *node)
{
    struct error err;

    edit_forgive(machine, PATH_CLUSTER_CONFIG);
    if (!stored_settings_take(&machine->defaults, SCOPE_BROKER, node, &err))
        edit_reject(machine, EDIT_STANDS, PATH_CLUSTER_CONFIG,
                    "ignoring what is unusable in " PATH_CLUSTER_CONFIG ": %s", err.message);
    for (struct topic *topic = machine->topics; topic != NULL; topic = topic->by_name.next)
        resolve(machine, topic);
}

bool plan_defaults_read(struct machine *machine)
{
    if (!machine->defaults_stale)
        return false;
    machine->defaults_stale = false;
    step_read(machine, PATH_CLUSTER_CONFIG, false, true);
    machine->step.read_done = on_defaults;
    return true;
}

/* settings_writer.h - Edits one znode under /config, and leaves Kafka's notification of it.
 *
 * It writes at the version that it read, and starts again if someone else came first.
 *
 * Thread: the session's.
 */
#pragma once

#include "common/zk/session.h"
#include "common/zk/stored_settings.h"

struct settings_change {
    enum config_scope scope;
    const char *path;
    const char *topic_path; /* For a topic: the znode without which it does not exist. */
    const struct edit *edits;
    size_t edit_count;
    bool replaces; /* The edits start from nothing, rather than from what is stored. */
    bool validate_only;
    struct topic_config inherited;
    struct stored_settings last_good; /* What to start from if the znode is garbage or missing. */

    /* For a user or a client, this makes the edits, and only `path` and `validate_only` count
     * above. A znode that is left with no settings and no children is deleted. */
    bool (*apply)(void *context, struct overrides *stored, struct error *err);
    void *apply_context;
};

/* Gets either an error, or a read of the znode after the change. */
typedef void settings_written(void *context, const struct znode *node, const struct error *err);

/* `done` runs exactly once, and never within this call. `change` must last until then. */
void settings_write(struct zk *zk, const struct settings_change *change, settings_written *done,
                    void *context);

/* The notification that Kafka's brokers need, to be written along with a change to `path`. */
struct zk_op settings_notice(const char *path, struct arena *arena);

/* Deletes notifications that are over 15 minutes old, as Kafka's brokers do: at once, and from then
 * on for as long as the session lasts. */
void settings_purge_notifications(struct zk *zk);

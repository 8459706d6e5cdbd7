/* live_settings.h - Keeps this broker's dynamic settings, and those of the topics that it stores,
 * in step with /config.
 *
 * It watches the znodes themselves, one for each topic, so an edit needs no notification.
 *
 * Owns:   the last good value of each, behind a mutex.
 * Thread: as each section says. The reading is done on the control thread.
 */
#pragma once

#include "broker/metadata/node.h"
#include "common/config/describe.h"
#include "common/zk/stored_settings.h"

/* A thread that may block --------------------------------------------------------------------- */

/* `on_change` is posted to the orders thread whenever a value has changed. */
struct live_settings *live_settings_new(struct node *node, struct task *on_change);

/* Once the session has been freed and the loops have drained. Takes NULL. */
void live_settings_free(struct live_settings *live);

/* The orders thread --------------------------------------------------------------------------- */

/* Starts to follow a topic, unless it does already. Another id makes it forget the namesake. */
void live_settings_follow(struct live_settings *live, struct slice topic, struct uuid id);

/* Blocks until all that it follows has been read once. False if the broker is stopping. */
bool live_settings_await(struct live_settings *live);

/* Rises with each change. */
int64_t live_settings_version(struct live_settings *live);

struct partition_settings {
    struct topic_config config; /* With its cleanup held while any of it is in doubt. */
    bool throttled_as_leader;
    bool throttled_as_follower;
};

/* False if that topic is not followed, or nothing of it has changed after version `since`. */
bool live_settings_get(struct live_settings *live, struct slice topic, struct uuid id,
                       int32_t index, int64_t since, struct partition_settings *out);

/* Stops following the topics that live_settings_get was not asked about since the last sweep. */
void live_settings_sweep(struct live_settings *live);

/* The control thread -------------------------------------------------------------------------- */

/* Takes in someone else's read of a znode, if it is one that is followed. */
void live_settings_note(struct live_settings *live, const char *path, const struct znode *node);

/* Any thread: a copy of that znode's last good value, for the caller to free. False, with `out`
 * zeroed, if it is not followed. */
bool live_settings_copy(struct live_settings *live, const char *path, struct stored_settings *out);

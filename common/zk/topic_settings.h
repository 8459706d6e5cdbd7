/* topic_settings.h - Reads topics' overrides from /config/topics.
 *
 * Thread: the session's.
 */
#pragma once

#include "common/config/config.h"
#include "common/zk/session.h"

/* Applies each topic's overrides onto configs[i], logging and skipping any that are unusable. It
 * waits out a lost connection and an expired session. `done` runs exactly once, perhaps before this
 * returns, and `ok` is false only if `zk` was freed. Both arrays must last until then. */
void topic_settings_read(struct zk *zk, const struct slice *topics, struct topic_config *configs,
                         size_t count, void (*done)(void *context, bool ok), void *context);

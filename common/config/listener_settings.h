/* listener_settings.h - The table of TLS and SASL settings, which each listener may override.
 *
 * A key is a row's name, alone or after `listener.name.<listener>.`, or for some rows after
 * `listener.name.<listener>.<mechanism>.`. Values stay text until a listener is set up from them.
 *
 * Thread: any.
 */
#pragma once

#include "common/config/config.h"

struct listener_setting {
    const char *name;
    const char *initial;
    const char *doc;
    bool secret;        /* Its value is never shown, and never stored in ZooKeeper. */
    bool dynamic;       /* A broker may be given another for one listener at run time. */
    bool per_mechanism; /* It may have a mechanism's prefix. */

    /* NULL if any text will do here. The message does not name the setting. */
    bool (*check)(struct slice value, struct error *err);
};

struct listener_setting_list {
    const struct listener_setting *items;
    size_t count;
};

extern const struct listener_setting_list listener_settings;

/* The row that a key is for, whatever listener it names; or NULL. */
const struct listener_setting *listener_setting_find(struct slice key);

/* Whether a key has a row and is one that may be set at run time. */
bool listener_setting_is_dynamic(struct slice key);

/* Whether a key that has a row is read by one of the listeners. */
bool listener_setting_has_effect(const struct config *config, const char *key);

/* Where one listener's values come from. */
struct listener_scope {
    const struct config *config;
    const struct overrides *dynamic; /* This broker's, or NULL. */
    const char *listener;
    const char *mechanism; /* Or NULL. */
};

/* The most specific value for a row's name, else its default, else NULL. */
const char *listener_value(const struct listener_scope *scope, const char *name);

/* Only one that was given with the listener's prefix; or, with a mechanism in scope, with both. */
const char *listener_own_value(const struct listener_scope *scope, const char *name);

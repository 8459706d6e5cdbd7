/* view.h - Keeps /consumers in step with this broker's groups, as a state machine.
 *
 * It touches no ZooKeeper handle or clock. After any event, ask for the next effect, and again by
 * view_wake_at_ms. Only one is under way at a time.
 *
 * Owns:   the reports that it is given, and a tree for each group.
 * Thread: one at a time.
 */
#pragma once

#include "broker/group/view_tree.h"

enum {
    VIEW_WRITE_INTERVAL_MS = 100, /* Between two multis. */
    VIEW_AUDIT_INTERVAL_MS = 8000,
    VIEW_AUDIT_READS_PER_S = 3000,
    /* Members, owners and offsets, past which a group shows only its summary. */
    VIEW_GROUP_MAX_ENTRIES = 5000,
    VIEW_BROKER_MAX_ENTRIES = 20000,
};

struct view;

struct view_spec {
    int32_t broker_id;
    void (*log)(const char *level, const char *format, ...) PRINTF_LIKE(2);
};

enum view_effect_kind {
    VIEW_READ,        /* Answer with view_read_done. */
    VIEW_WRITE,       /* One multi. Answer with view_write_done. */
    VIEW_MAKE_PARENT, /* Make /consumers if it is missing. Answer with view_write_done. */
};

/* What it points to lasts until it is answered. */
struct view_effect {
    enum view_effect_kind kind;
    const struct zk_read *reads;
    const struct zk_op *ops;
    size_t count;
};

struct view *view_new(const struct view_spec *spec);
void view_free(struct view *view);

/* As the liaison's calls of these names. */
void view_show(struct view *view, struct group_report *report);
void view_release(struct view *view, struct slice group_id);
void view_erase(struct view *view, struct slice group_id);

/* Anything may have changed. */
void view_reconnected(struct view *view);

void view_read_done(struct view *view, const struct znode *nodes);
void view_write_done(struct view *view, struct zk_outcome outcome);

bool view_next_effect(struct view *view, int64_t now_ms, struct view_effect *effect);

/* INT64_MAX if only an event can give it more to do. */
int64_t view_wake_at_ms(const struct view *view);

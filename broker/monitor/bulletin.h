/* bulletin.h - Keeps /rookery/alerts and /rookery/health true, as a pure state machine.
 *
 * Every broker reads all the alerts, and writes those about itself. The controller also writes the
 * rest and the health, and removes the alerts of brokers that are gone. A problem that is already
 * shown keeps its "since", whoever wrote that.
 *
 * Thread: one at a time.
 */
#pragma once

#include "common/zk/znode.h"
#include "controller/diagnosis.h"

enum {
    /* How long something that is over stays on show, unless a person deletes its znode. */
    INCIDENT_SHOWN_MS = 10 * 60 * 1000
};

struct bulletin;

struct instant {
    int64_t ms; /* Monotonic. */
    int64_t wall_ms;
};

/* One is asked for at a time. What it points to lasts until that is answered. */
struct bulletin_effect {
    enum {
        BULLETIN_READ,        /* Answer with bulletin_read_done. */
        BULLETIN_WRITE,       /* One multi. Answer with bulletin_write_done. */
        BULLETIN_MAKE_PARENT, /* PATH_ALERTS. Answer likewise. */
    } kind;
    const struct zk_read *reads;
    const struct zk_op *ops;
    size_t count;
};

typedef void bulletin_log(const char *level, const char *format, ...) PRINTF_LIKE(2);

struct bulletin *bulletin_new(int32_t broker_id, bulletin_log *log);
void bulletin_free(struct bulletin *bulletin);

/* Each replaces what the last such call said. Nothing is borrowed. */
void bulletin_raised(struct bulletin *bulletin, struct alert_list raised, struct instant now);
void bulletin_diagnosed(struct bulletin *bulletin, const struct diagnosis *diagnosis,
                        struct instant now);
void bulletin_deposed(struct bulletin *bulletin);

/* Kafka's controller keeps none of this true, so meanwhile every broker removes what ours left. */
void bulletin_under_java(struct bulletin *bulletin, bool under_java);

/* Call it, and ask for an effect, at intervals; and ask again after each read. */
void bulletin_expire(struct bulletin *bulletin, struct instant now);
bool bulletin_next_effect(struct bulletin *bulletin, struct instant now,
                          struct bulletin_effect *effect);

/* As zk_listener's `changed`. */
void bulletin_znode_changed(struct bulletin *bulletin, const char *path);
void bulletin_read_done(struct bulletin *bulletin, const struct znode *nodes, struct instant now);
void bulletin_write_done(struct bulletin *bulletin, struct zk_outcome outcome, struct instant now);

/* The cluster's alerts, the gravest kind first. False if they are as they were last time. */
bool bulletin_news(struct bulletin *bulletin, struct arena *arena, struct alert_list *out);

/* preflight.h - Looks over a broker's settings, log directories and ZooKeeper for what Rookery
 * cannot take over, and changes nothing.
 *
 * `rookery migrate check` shows the findings, and `rookery serve` obeys them. Both take the three
 * reviews in the order in which they are declared, since each uses what the last one learnt.
 *
 * Owns:   its findings, which begin with the config's. The config must outlive it.
 * Thread: one at a time.
 */
#pragma once

#include "common/config/config.h"

struct zk;

enum preflight_purpose {
    PREFLIGHT_TO_START,  /* Only what could refuse the start is looked for. */
    PREFLIGHT_TO_REPORT, /* The broker is taken to be Kafka's, and may be running. */
};

struct preflight {
    const struct config *config;
    bool reports;
    struct findings findings;

    bool takeover;            /* Kafka's brokers, data or znodes are involved. */
    int32_t broker_id;        /* -1 if nothing tells it. */
    char *cluster_id;         /* As the log directories have it, or NULL. */
    struct overrides dynamic; /* Those of this broker's settings in ZooKeeper that count. */
};

void preflight_init(struct preflight *preflight, const struct config *config,
                    enum preflight_purpose purpose);

/* On a thread that may block. It takes no lock. */
void preflight_review_disks(struct preflight *preflight);

/* On the session's thread, as is `done`, which runs exactly once and never within this call. A
 * ZooKeeper that is away for `timeout_ms` is one more finding. */
void preflight_review_tree(struct preflight *preflight, struct zk *zk, int64_t timeout_ms,
                           void (*done)(struct preflight *preflight));

/* On a thread that may block. */
void preflight_review_listeners(struct preflight *preflight);

/* Whether the broker may start. If not, it logs each cause and its remedy. */
bool preflight_admits(const struct preflight *preflight, struct error *err);

void preflight_free(struct preflight *preflight);

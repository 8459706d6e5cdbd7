/* findings.h - What stands in the way of a broker's start, or will differ from Kafka after it.
 *
 * Owns:   its texts, none of which quotes a secret. Zeroed, it is empty.
 * Thread: one at a time.
 */
#pragma once

#include "common/base/arena.h"

/* In the order that they are shown, which has the blockers first. */
enum finding_kind {
    FINDING_KRAFT,
    FINDING_OLD_PROTOCOL,
    FINDING_TIERED_STORAGE,
    FINDING_PLUG_IN,
    FINDING_FOLLOWER_FETCHING,
    FINDING_JAVA_STORE,
    FINDING_TLS,
    FINDING_MECHANISM,
    FINDING_DELEGATION_TOKENS,
    FINDING_JAAS_FILE,
    FINDING_ZOOKEEPER_TLS,
    FINDING_ZOOKEEPER_SASL,
    FINDING_ZOOKEEPER_ACLS,
    FINDING_ZOOKEEPER_AWAY,
    FINDING_DYNAMIC_PASSWORD,
    FINDING_DYNAMIC_LISTENER,
    FINDING_IDENTITY,
    FINDING_UNREADABLE,
    FINDING_BAD_SETTING,

    FINDING_DISK_MOVE,
    FINDING_DIRECTORY,
    FINDING_ADDRESS,
    FINDING_JAVA_OPTION,
    FINDING_IGNORED_SETTING,
    FINDING_IGNORED_ZNODE,
    FINDING_DEFAULT,
    FINDING_JMX,
    FINDING_KIND_COUNT,
};

static inline bool finding_blocks(enum finding_kind kind)
{
    return kind <= FINDING_BAD_SETTING;
}

struct finding_advice {
    const char *name;
    const char *problem;
    const char *remedy;
};

extern const struct finding_advice finding_advice[FINDING_KIND_COUNT];

/* When a blocker keeps a broker from starting. */
enum finding_reach {
    ALWAYS,
    /* Where Kafka's brokers, data or znodes are being taken over. A cluster that is Rookery's
     * already has nothing to lose by it. */
    ON_TAKEOVER,
};

struct finding {
    enum finding_kind kind;
    enum finding_reach reach;
    const char *text;
};

struct findings {
    VEC(struct finding) all;
    struct arena arena;
};

void findings_add(struct findings *findings, enum finding_kind kind, enum finding_reach reach,
                  const char *format, ...) PRINTF_LIKE(4);

static inline bool finding_refuses(const struct finding *finding, bool takeover)
{
    return finding_blocks(finding->kind) && (takeover || finding->reach == ALWAYS);
}

void findings_free(struct findings *findings);

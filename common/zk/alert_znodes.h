/* alert_znodes.h - The kinds of alert, and the names and values of the znodes that show them and
 * the cluster's health. Results live in the caller's arena. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/protocol/schema.h"

#define PATH_HEALTH "/rookery/health"
#define PATH_ALERTS "/rookery/alerts"

/* The subject of the alert that stands for those past the cap. No topic can have this name. */
#define ALERT_SUBJECT_MORE "(more)"

/* The gravest first. */
enum alert_kind {
    ALERT_OFFLINE,
    ALERT_BELOW_MINIMUM,
    ALERT_DIRECTORY_LOST,
    ALERT_DIRECTORY_FULL,
    ALERT_UNCLEAN_ELECTION,
    ALERT_ZOOKEEPER_AWAY,
    ALERT_BROKER_LOST,
    ALERT_UNDER_REPLICATED,
    ALERT_LOG_DAMAGED,
    ALERT_STUCK_TRANSACTION,
    ALERT_REJECTED_EDIT,
    ALERT_KIND_COUNT,
};

enum {
    ALERT_BY_CONTROLLER = -1,
    /* From one source. The rest are counted in one more alert. */
    ALERTS_PER_KIND_MAX = 20,
};

/* Such as "broker-lost"; and "critical" or "warning". */
const char *alert_kind_name(enum alert_kind kind);
const char *alert_severity(enum alert_kind kind);

/* The texts are printable UTF-8, but may quote names that users chose. */
struct alert {
    const char *name; /* Of its znode: KIND:SUBJECT, or KIND@BROKER:SUBJECT. */
    enum alert_kind kind;
    int32_t by;          /* The broker that raised it about itself, or ALERT_BY_CONTROLLER. */
    const char *subject; /* A topic, a broker's id, a directory or a znode. */
    const char *message; /* What is wrong. It stands on its own. */
    int64_t since_ms;    /* By the wall clock, as is the next. */
    int64_t until_ms;    /* 0, unless it tells of something that is over, and goes at this time. */
};

struct alert_list {
    struct alert *items;
    size_t count;
};

/* `subject` and `message` may be any bytes. The times are left 0. */
struct alert alert_make(enum alert_kind kind, int32_t by, struct slice subject,
                        struct slice message, struct arena *arena);
struct alert alert_copy(const struct alert *alert, struct arena *arena);

/* The alerts of one source, kept to the cap. Zeroed but for the first two members, it is empty. */
struct alert_pile {
    int32_t by;
    struct arena *arena;
    VEC(struct alert) alerts;
    size_t counts[ALERT_KIND_COUNT];
};

/* Counts one more, and says whether there is room to add it. */
bool alert_pile_admits(struct alert_pile *pile, enum alert_kind kind);
void alert_pile_add(struct alert_pile *pile, enum alert_kind kind, struct slice subject,
                    struct slice message);
struct alert_list alert_pile_finish(struct alert_pile *pile);

/* Whose znode this is, going by its name alone, which no edit can change. */
int32_t alert_name_owner(const char *name);

struct slice alert_encode(const struct alert *alert, struct arena *arena);
bool alert_decode(const char *name, struct slice data, struct arena *arena, struct alert *out,
                  struct error *err);

struct health {
    int32_t controller_id;
    struct int32_list brokers; /* Those that are alive, in order. */
    size_t topics, partitions;
    size_t offline, below_minimum, under_replicated;
};

struct slice health_encode(const struct health *health, const char *status, struct arena *arena);

/* Empty unless they can be read. */
struct int32_list health_decode_brokers(struct slice data, struct arena *arena);

/* cluster_znodes.h - The values of the znodes that describe brokers and the cluster as a whole.
 *
 * Results live in the caller's arena. A decoder's error says what is wrong, but not with which
 * znode.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/base/uuid.h"

struct broker_endpoint {
    const char *listener;
    const char *host; /* Without brackets. */
    int32_t port;
    int16_t security_protocol; /* Kafka's number for it; 0 is PLAINTEXT. */
};

struct broker_znode {
    struct {
        struct broker_endpoint *items;
        size_t count;
    } endpoints;
    const char *rack; /* NULL if there is none. */
    struct {
        const struct uuid *items;
        size_t count;
    } directory_ids;
    bool lossy;
    bool stopping;      /* It is handing its work over, and will take none. */
    bool fast_failover; /* Others may remove the znode once its port refuses them. */
    bool java;          /* From decoding: it lacks a key that Rookery always writes. */
};

/* Fails if a name is not UTF-8. */
bool broker_znode_encode(const struct broker_znode *broker, int64_t timestamp_ms,
                         struct arena *arena, struct slice *out, struct error *err);

/* The result has at least one endpoint. */
bool broker_znode_decode(struct slice data, struct arena *arena, struct broker_znode *out,
                         struct error *err);

struct slice cluster_id_encode(const char *id, struct arena *arena);
const char *cluster_id_decode(struct slice data, struct arena *arena, struct error *err);

/* What stands in for the id while the tree is being restored, and keeps every broker out. The
 * second gives the id in such a value, and NULL for any other. */
struct slice cluster_id_encode_restoring(const char *id, struct arena *arena);
const char *cluster_id_being_restored(struct slice data, struct arena *arena);

/* The second record of the controller epoch. Its child, named for the epoch, is the controller's.
 */
#define PATH_TENURE "/rookery/tenure"

/* The last epoch whose controller kept no such record, as Kafka's does not. */
#define PATH_KAFKA_EPOCH "/rookery/kafka_epoch"

struct slice controller_znode_encode(int32_t broker_id, int64_t timestamp_ms, struct arena *arena);
bool controller_znode_decode(struct slice data, int32_t *broker_id, struct error *err);

/* Whether this controller answers requests for rebalances, which a Java one does not. */
bool controller_znode_offers_triggers(struct slice data);

struct slice producer_ids_encode(int32_t broker_id, int64_t first, int64_t last,
                                 struct arena *arena);

/* Gives the first id that has not been handed out. */
bool producer_ids_decode(struct slice data, int64_t *next, struct error *err);

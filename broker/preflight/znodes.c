/* znodes.c - Reviews the znodes that say who is in the cluster, and who controls it. */
#include "broker/preflight/reviews.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"

#include <jansson.h>

enum {
    /* Kafka writes this version with inter.broker.protocol.version from 2.7 on. */
    REGISTRATION_VERSION = 5
};

/* NULL for garbage, which those who use the znode complain of. */
static json_t *parse(struct slice data)
{
    return data.len > 0 ? json_loadb((const char *)data.data, data.len, 0, NULL) : NULL;
}

void review_cluster_id(struct preflight *preflight, const char *path, struct slice data)
{
    const char *connect = preflight->config->zookeeper_connect;
    struct arena arena = {0};
    struct error err;
    const char *id = cluster_id_decode(data, &arena, &err);

    if (id == NULL)
        FOUND(preflight, IDENTITY, "%s in ZooKeeper at %s: %s", path, connect, err.message);
    else if (preflight->cluster_id != NULL && strcmp(preflight->cluster_id, id) != 0)
        FOUND(preflight, IDENTITY,
              "the log directories belong to cluster %s, but ZooKeeper at %s holds cluster %s",
              preflight->cluster_id, connect, id);
    arena_free(&arena);
}

void review_controller(struct preflight *preflight, const char *path, struct slice data)
{
    json_t *root = parse(data);

    if (json_integer_value(json_object_get(root, "kraftControllerEpoch")) > 0)
        FOUND(preflight, KRAFT, "%s names a KRaft controller", path);
    json_decref(root);
}

static bool is_advertised(const struct config *config, const struct broker_endpoint *theirs)
{
    EACH(ours, config->advertised_listeners)
        if (strcmp(ours->listener, theirs->listener) == 0)
            return strcmp(ours->host, theirs->host) == 0 &&
                   (ours->port == 0 || ours->port == theirs->port);
    return false;
}

static void review_own_addresses(struct preflight *preflight, const char *path, struct slice data)
{
    struct arena arena = {0};
    struct broker_znode broker;

    if (preflight->config->advertised_listeners.count > 0 &&
        broker_znode_decode(data, &arena, &broker, &(struct error){0})) {
        EACH(endpoint, broker.endpoints)
            if (!is_advertised(preflight->config, endpoint))
                FOUND(preflight, ADDRESS, "%s has %s://%s:%d, which Rookery would not advertise",
                      path, endpoint->listener, endpoint->host, endpoint->port);
    }
    arena_free(&arena);
}

void review_registration(struct preflight *preflight, const char *path, struct slice data)
{
    json_t *root = parse(data);
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    json_int_t jmx_port = json_integer_value(json_object_get(root, "jmx_port"));
    bool by_kafka = version > 0 && json_object_get(root, "directory_ids") == NULL;
    int32_t id;

    json_decref(root);
    if (!by_kafka || !path_number(path_child_name(path, PATH_BROKERS), &id))
        return;
    preflight->takeover = true;
    if (version < REGISTRATION_VERSION)
        FOUND(preflight, OLD_PROTOCOL, "broker %d has registered as those before 2.7 do", id);

    if (id != preflight->broker_id) {
        /* Kafka logs in by SASL or by its certificate, and never by digest. */
        if (preflight->config->zookeeper_set_acl && preflight->config->zookeeper_logins.count > 0)
            FOUND(preflight, ZOOKEEPER_ACLS,
                  "zookeeper.set.acl would shut out broker %d, which is Kafka's", id);
        return;
    }
    review_own_addresses(preflight, path, data);
    if (jmx_port > 0)
        FOUND(preflight, JMX, "broker %d has JMX on port %d", id, (int)jmx_port);
}

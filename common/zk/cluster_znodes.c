#include "common/zk/cluster_znodes.h"

#include "common/zk/json.h"

enum {
    PLAINTEXT = 0,
    NAME_MAX_BYTES = 1024, /* These names travel in the protocol's strings, which are short. */
};

static const char *const protocols[] = {"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"};

static bool add_endpoint(json_t *root, const struct broker_endpoint *endpoint)
{
    bool brackets = strchr(endpoint->host, ':') != NULL;
    json_t *url = json_sprintf("%s://%s%s%s:%d", endpoint->listener, brackets ? "[" : "",
                               endpoint->host, brackets ? "]" : "", endpoint->port);

    if (url == NULL)
        return false;
    json_array_append_new(json_object_get(root, "endpoints"), url);
    json_object_set_new(json_object_get(root, "listener_security_protocol_map"), endpoint->listener,
                        json_string(protocols[endpoint->security_protocol]));
    if (endpoint->security_protocol == PLAINTEXT && json_is_null(json_object_get(root, "host"))) {
        json_object_set_new(root, "host", json_string(endpoint->host));
        json_object_set_new(root, "port", json_integer(endpoint->port));
    }
    return true;
}

bool broker_znode_encode(const struct broker_znode *broker, int64_t timestamp_ms,
                         struct arena *arena, struct slice *out, struct error *err)
{
    json_t *root =
        json_pack("{si sn si si so s[] s{} s{} s[]}", "version", 5, "host", "port", -1, "jmx_port",
                  -1, "timestamp", znode_json_quote(timestamp_ms), "endpoints",
                  "listener_security_protocol_map", "features", "directory_ids");
    bool ok = !broker->rack || json_object_set_new(root, "rack", json_string(broker->rack)) == 0;

    EACH(endpoint, broker->endpoints)
        ok = ok && add_endpoint(root, endpoint);
    EACH(id, broker->directory_ids)
        json_array_append_new(json_object_get(root, "directory_ids"),
                              json_string(uuid_format(*id).text));
    if (broker->lossy)
        json_object_set_new(root, "lossy", json_true());
    if (broker->stopping)
        json_object_set_new(root, "stopping", json_true());
    if (broker->fast_failover)
        json_object_set_new(root, "fast_failover", json_true());
    *out = znode_json_finish(root, arena);
    return ok ||
           fail(err, ERR_INVALID_CONFIG, "broker.rack and advertised.listeners must be UTF-8");
}

static const char *copy_range(struct arena *arena, const char *start, const char *end)
{
    struct slice range = {(const uint8_t *)start, (size_t)(end - start)};
    return (const char *)arena_copy(arena, range).data;
}

static bool decode_endpoint(const char *url, const json_t *map, struct arena *arena,
                            struct broker_endpoint *out, struct error *err)
{
    const char *scheme_end = url ? strstr(url, "://") : NULL;
    const char *colon = scheme_end ? strrchr(scheme_end + 3, ':') : NULL;
    int64_t port;

    if (colon == NULL || strlen(url) > NAME_MAX_BYTES ||
        !slice_to_int64(slice_of(colon + 1), &port) || port < 1 || port > UINT16_MAX)
        return malformed(err, "an endpoint is not of the form NAME://host:port");
    const char *host = scheme_end + 3;
    bool brackets = host[0] == '[' && colon[-1] == ']';
    out->listener = copy_range(arena, url, scheme_end);
    out->host = copy_range(arena, host + brackets, colon - brackets);
    out->port = (int32_t)port;

    /* Before there was a map, a listener was named for its protocol. */
    const char *protocol = json_string_value(json_object_get(map, out->listener));
    for (size_t i = 0; i < ARRAY_LEN(protocols); i++) {
        if (strcmp(protocols[i], protocol ? protocol : out->listener) == 0) {
            out->security_protocol = (int16_t)i;
            return true;
        }
    }
    return malformed(err, "listener %s has no known security protocol", out->listener);
}

static bool decode_broker(const json_t *root, struct arena *arena, struct broker_znode *out,
                          struct error *err)
{
    const json_t *urls = json_object_get(root, "endpoints");
    const json_t *map = json_object_get(root, "listener_security_protocol_map");
    const json_t *directories = json_object_get(root, "directory_ids");
    struct slice rack = znode_json_text(json_object_get(root, "rack"));
    struct uuid *ids = arena_array(arena, json_array_size(directories), sizeof *ids);

    *out = (struct broker_znode){
        .endpoints = {arena_array(arena, json_array_size(urls), sizeof(struct broker_endpoint)),
                      json_array_size(urls)},
        .rack = (const char *)arena_copy(arena, rack).data,
        .directory_ids = {ids, 0},
        .lossy = json_is_true(json_object_get(root, "lossy")),
        .stopping = json_is_true(json_object_get(root, "stopping")),
        .fast_failover = json_is_true(json_object_get(root, "fast_failover")),
        .java = directories == NULL,
    };
    if (out->endpoints.count == 0)
        return malformed(err, "it lists no \"endpoints\"");
    if (rack.len > NAME_MAX_BYTES)
        return malformed(err, "its \"rack\" is longer than %d bytes", NAME_MAX_BYTES);
    for (size_t i = 0; i < out->endpoints.count; i++)
        if (!decode_endpoint(json_string_value(json_array_get(urls, i)), map, arena,
                             &out->endpoints.items[i], err))
            return false;
    for (size_t i = 0; i < json_array_size(directories); i++)
        if (uuid_parse(znode_json_text(json_array_get(directories, i)),
                       &ids[out->directory_ids.count]))
            out->directory_ids.count++;
    return true;
}

bool broker_znode_decode(struct slice data, struct arena *arena, struct broker_znode *out,
                         struct error *err)
{
    json_t *root = znode_json_parse(data, err);
    bool ok = root != NULL && decode_broker(root, arena, out, err);

    json_decref(root);
    return ok;
}

struct slice cluster_id_encode(const char *id, struct arena *arena)
{
    return znode_json_finish(json_pack("{ss ss}", "version", "1", "id", id), arena);
}

static const char *decode_id(struct slice data, const char *key, struct arena *arena,
                             struct error *err)
{
    json_t *root = znode_json_parse(data, err);

    if (root == NULL)
        return NULL;
    struct slice id = arena_copy(arena, znode_json_text(json_object_get(root, key)));
    json_decref(root);
    if (id.len > 0 && id.len <= NAME_MAX_BYTES)
        return (const char *)id.data;
    error_set(err, ERR_INVALID_REQUEST, "it has no usable \"%s\"", key);
    return NULL;
}

const char *cluster_id_decode(struct slice data, struct arena *arena, struct error *err)
{
    const char *id = decode_id(data, "id", arena, err);

    if (id == NULL && cluster_id_being_restored(data, arena) != NULL)
        error_set(err, ERR_INCONSISTENT_CLUSTER_ID,
                  "`rookery metadata restore` has not finished; wait for it, or run it again");
    return id;
}

struct slice cluster_id_encode_restoring(const char *id, struct arena *arena)
{
    return znode_json_finish(json_pack("{ss ss}", "version", "1", "restoring", id), arena);
}

const char *cluster_id_being_restored(struct slice data, struct arena *arena)
{
    return decode_id(data, "restoring", arena, &(struct error){0});
}

struct slice controller_znode_encode(int32_t broker_id, int64_t timestamp_ms, struct arena *arena)
{
    return znode_json_finish(json_pack("{si si so si sb}", "version", 2, "brokerid", broker_id,
                                       "timestamp", znode_json_quote(timestamp_ms),
                                       "kraftControllerEpoch", -1, "rebalance_triggers", true),
                             arena);
}

bool controller_znode_decode(struct slice data, int32_t *broker_id, struct error *err)
{
    json_t *root = znode_json_parse(data, err);

    if (root == NULL)
        return false;
    bool ok = znode_json_int32(json_object_get(root, "brokerid"), 0, broker_id);
    json_decref(root);
    return ok || malformed(err, "it has no \"brokerid\"");
}

bool controller_znode_offers_triggers(struct slice data)
{
    struct error err;
    json_t *root = znode_json_parse(data, &err);
    bool offers = json_is_true(json_object_get(root, "rebalance_triggers"));

    json_decref(root);
    return offers;
}

struct slice producer_ids_encode(int32_t broker_id, int64_t first, int64_t last,
                                 struct arena *arena)
{
    return znode_json_finish(json_pack("{si si so so}", "version", 1, "broker", broker_id,
                                       "block_start", znode_json_quote(first), "block_end",
                                       znode_json_quote(last)),
                             arena);
}

bool producer_ids_decode(struct slice data, int64_t *next, struct error *err)
{
    json_t *root = znode_json_parse(data, err);
    int64_t last = -1;

    if (root == NULL)
        return false;
    bool ok = znode_json_unquote(json_object_get(root, "block_end"), &last);
    json_decref(root);
    if (!ok || last < 0 || last > INT64_MAX / 2)
        return malformed(err, "it has no usable \"block_end\"");
    *next = last + 1;
    return true;
}

/* addresses.c - Reads listeners and ZooKeeper's servers, and holds them to Kafka's rules. */
#include "common/config/addresses.h"

#include "common/config/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <unistd.h>

enum {
    NAME_MAX_BYTES = 255
};

static bool is_made_of(struct slice text, const char *punctuation)
{
    for (size_t i = 0; i < text.len; i++)
        if (!isalnum(text.data[i]) && strchr(punctuation, text.data[i]) == NULL)
            return false;
    return text.len <= NAME_MAX_BYTES;
}

static bool is_listener_name(struct slice name)
{
    return name.len > 0 && is_made_of(name, "_-.");
}

static const char *keep_upper(struct config *config, struct slice name)
{
    char *copy = text_keep(&config->arena, name);

    for (char *c = copy; *c != '\0'; c++)
        *c = (char)toupper((uint8_t)*c);
    return copy;
}

static bool is_bracketed(struct slice host)
{
    return host.len > 2 && host.data[0] == '[' && host.data[host.len - 1] == ']';
}

bool config_split_address(struct slice address, struct slice *host, int32_t *port)
{
    struct slice digits;
    int64_t number;

    if (!text_split_last(address, ':', host, &digits) || !slice_to_int64(digits, &number) ||
        number < 0 || number > UINT16_MAX)
        return false;
    if (is_bracketed(*host))
        *host = (struct slice){host->data + 1, host->len - 2};
    *port = (int32_t)number;
    return is_made_of(*host, "_-.:%");
}

bool parse_connection_overrides(struct config *config, struct slice value, struct error *err)
{
    struct slice item, host, digits;
    int64_t count;

    config->connection_overrides.count = 0;
    while (text_next_item(&value, &item)) {
        bool ok = text_split_last(item, ':', &host, &digits) &&
                  slice_to_int64(text_trim(digits), &count) && count >= 0 && count <= INT32_MAX;

        if (ok) {
            host = text_trim(host);
            if (is_bracketed(host))
                host = (struct slice){host.data + 1, host.len - 2};
        }
        if (!ok || host.len == 0 || !is_made_of(host, "_-.:%"))
            return fail(err, ERR_INVALID_CONFIG,
                        "'%.*s' is not allowed; use host:count, such as 10.0.0.7:200",
                        SLICE_ARGS(text_excerpt(item)));
        VEC_PUSH(config->connection_overrides,
                 (struct host_limit){text_keep(&config->arena, host), (int32_t)count});
    }
    return true;
}

static bool parse_endpoint(struct config *config, struct slice text, struct endpoint *out,
                           struct error *err)
{
    const uint8_t *mark = memmem(text.data, text.len, "://", 3);
    struct slice name = {text.data, mark ? (size_t)(mark - text.data) : 0};
    struct slice host;

    if (mark == NULL || !is_listener_name(name) ||
        !config_split_address((struct slice){mark + 3, text.len - name.len - 3}, &host, &out->port))
        return fail(err, ERR_INVALID_CONFIG,
                    "'%.*s' is not allowed; use NAME://host:port with a port up to 65535, such as "
                    "PLAINTEXT://:9092 or PLAINTEXT://[::1]:9092",
                    SLICE_ARGS(text_excerpt(text)));
    out->listener = keep_upper(config, name);
    out->host = text_keep(&config->arena, host);
    return true;
}

static const struct endpoint *find_endpoint(const struct endpoint *endpoints, size_t count,
                                            const char *listener)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(endpoints[i].listener, listener) == 0)
            return &endpoints[i];
    return NULL;
}

#define FIND_ENDPOINT(list, listener) find_endpoint((list).items, (list).count, listener)

static bool is_address(int family, const char *host)
{
    struct in6_addr address;

    return inet_pton(family, host, &address) == 1;
}

static bool is_wildcard(const char *host)
{
    struct in6_addr address;

    return strcmp(host, "0.0.0.0") == 0 ||
           (inet_pton(AF_INET6, host, &address) == 1 && IN6_IS_ADDR_UNSPECIFIED(&address));
}

/* Kafka lets two listeners share a port only if one is on IPv4 and the other on IPv6. */
static bool ports_clash(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && a->port != 0 &&
           !(is_address(AF_INET, a->host) && is_address(AF_INET6, b->host)) &&
           !(is_address(AF_INET6, a->host) && is_address(AF_INET, b->host));
}

static bool check_not_empty(size_t count, struct error *err)
{
    if (count == 0)
        return fail(err, ERR_INVALID_CONFIG, "needs a listener, such as PLAINTEXT://host:9092");
    return true;
}

bool parse_listeners(struct config *config, struct slice value, struct error *err)
{
    config->listeners.count = 0;
    for (struct slice item; text_next_item(&value, &item);) {
        struct endpoint endpoint = {0};

        if (!parse_endpoint(config, item, &endpoint, err))
            return false;
        if (FIND_ENDPOINT(config->listeners, endpoint.listener) != NULL)
            return fail(err, ERR_INVALID_CONFIG, "%s is listed twice; give each its own name",
                        endpoint.listener);
        EACH(earlier, config->listeners)
            if (ports_clash(earlier, &endpoint))
                return fail(err, ERR_INVALID_CONFIG, "%s and %s share port %d; give each its own",
                            earlier->listener, endpoint.listener, endpoint.port);
        VEC_PUSH(config->listeners, endpoint);
    }
    return check_not_empty(config->listeners.count, err);
}

bool parse_advertised_listeners(struct config *config, struct slice value, struct error *err)
{
    config->advertised_listeners.count = 0;
    for (struct slice item; text_next_item(&value, &item);) {
        struct endpoint endpoint = {0};

        if (!parse_endpoint(config, item, &endpoint, err))
            return false;
        if (FIND_ENDPOINT(config->advertised_listeners, endpoint.listener) != NULL)
            return fail(err, ERR_INVALID_CONFIG, "%s is listed twice; give each one address",
                        endpoint.listener);
        VEC_PUSH(config->advertised_listeners, endpoint);
    }
    return check_not_empty(config->advertised_listeners.count, err);
}

static const struct protocol_mapping *find_mapping(const struct config *config,
                                                   const char *listener)
{
    EACH(mapping, config->protocol_map)
        if (strcmp(mapping->listener, listener) == 0)
            return mapping;
    return NULL;
}

bool parse_protocol_map(struct config *config, struct slice value, struct error *err)
{
    config->protocol_map.count = 0;
    for (struct slice item; text_next_item(&value, &item);) {
        struct slice name, protocol;
        struct protocol_mapping mapping;

        if (!text_split_last(item, ':', &name, &protocol) || !is_listener_name(text_trim(name)))
            return fail(err, ERR_INVALID_CONFIG,
                        "'%.*s' is not allowed; use NAME:PROTOCOL, such as OUTSIDE:SASL_SSL",
                        SLICE_ARGS(text_excerpt(item)));
        if (!security_protocol_parse(protocol, &mapping.protocol, err))
            return false;
        mapping.listener = keep_upper(config, text_trim(name));

        const struct protocol_mapping *earlier = find_mapping(config, mapping.listener);
        if (earlier != NULL && earlier->protocol != mapping.protocol)
            return fail(err, ERR_INVALID_CONFIG, "%s is given two protocols", mapping.listener);
        VEC_PUSH(config->protocol_map, mapping);
    }
    return true;
}

bool parse_inter_broker_protocol(struct config *config, struct slice value, struct error *err)
{
    return value.len == 0 || security_protocol_parse(value, &config->inter_broker_protocol, err);
}

bool parse_inter_broker_mechanism(struct config *config, struct slice value, struct error *err)
{
    (void)err;
    config->inter_broker_mechanism = value.len > 0 ? text_keep(&config->arena, value) : NULL;
    return true;
}

bool parse_inter_broker_listener(struct config *config, struct slice value, struct error *err)
{
    if (!is_listener_name(value))
        return fail(err, ERR_INVALID_CONFIG, "'%.*s' is not allowed; use the name of one listener",
                    SLICE_ARGS(text_excerpt(value)));
    config->inter_broker_listener = keep_upper(config, value);
    return true;
}

static bool is_zookeeper_server(struct slice server)
{
    struct slice host;
    int32_t port;

    if (is_made_of(server, "_-.") || is_bracketed(server))
        return true; /* On the default port. */
    return config_split_address(server, &host, &port) && host.len > 0 && port > 0;
}

bool parse_zookeeper_connect(struct config *config, struct slice value, struct error *err)
{
    const uint8_t *slash = memchr(value.data, '/', value.len);
    struct slice servers = {value.data, slash ? (size_t)(slash - value.data) : value.len};
    struct slice chroot = {value.data + servers.len, value.len - servers.len};
    struct slice joined = SLICE_EMPTY;
    bool ok = chroot.len <= 1 || (chroot.data[chroot.len - 1] != '/' &&
                                  memmem(chroot.data, chroot.len, "//", 2) == NULL &&
                                  memchr(chroot.data, ',', chroot.len) == NULL);

    /* Joined again without the blanks that people put after commas. */
    for (struct slice server; ok && text_next_item(&servers, &server);) {
        ok = is_zookeeper_server(server);
        joined = arena_printf(&config->arena, "%.*s%s%.*s", SLICE_ARGS(joined),
                              joined.len > 0 ? "," : "", SLICE_ARGS(server));
    }
    if (!ok || joined.len == 0)
        return fail(err, ERR_INVALID_CONFIG,
                    "'%.*s' is not allowed; use host:port between commas and at most one chroot "
                    "at the end, such as zk1:2181,zk2:2181/kafka",
                    SLICE_ARGS(text_excerpt(value)));
    joined = arena_printf(&config->arena, "%.*s%.*s", SLICE_ARGS(joined), SLICE_ARGS(chroot));
    config->zookeeper_connect = (const char *)joined.data;
    return true;
}

static bool assign_protocol(const struct config *config, struct endpoint *endpoint,
                            struct error *err)
{
    const struct protocol_mapping *mapping = find_mapping(config, endpoint->listener);

    if (mapping == NULL)
        return fail(err, ERR_INVALID_CONFIG,
                    "%s has no protocol; add %s:PLAINTEXT, :SSL, :SASL_PLAINTEXT or :SASL_SSL to "
                    "listener.security.protocol.map",
                    endpoint->listener, endpoint->listener);
    endpoint->protocol = mapping->protocol;
    return true;
}

static bool finish_advertised(struct config *config, struct endpoint *endpoint, struct error *err)
{
    if (!assign_protocol(config, endpoint, err))
        return false;
    if (FIND_ENDPOINT(config->listeners, endpoint->listener) == NULL)
        return fail(err, ERR_INVALID_CONFIG, "%s is not in listeners; advertise only those",
                    endpoint->listener);
    if (is_wildcard(endpoint->host))
        return fail(err, ERR_INVALID_CONFIG,
                    "%s cannot be advertised; set advertised.listeners to an address that clients "
                    "can reach",
                    endpoint->host);
    if (endpoint->host[0] == '\0') {
        char *host = arena_alloc(&config->arena, HOST_NAME_MAX + 1);

        if (gethostname(host, HOST_NAME_MAX + 1) != 0 || host[0] == '\0')
            return fail(err, ERR_INVALID_CONFIG,
                        "this machine has no host name; put one in advertised.listeners");
        endpoint->host = host;
    }
    return true;
}

static bool finish_inter_broker(struct config *config, const char **blamed, struct error *err)
{
    const char *protocol_key = "security.inter.broker.protocol";
    const char *protocol_name = security_protocol_name(config->inter_broker_protocol);
    const struct override *given = overrides_find(&config->given, slice_of(protocol_key));
    bool has_protocol = given != NULL && given->value[0] != '\0';

    *blamed = has_protocol && config->inter_broker_listener == NULL ? protocol_key
                                                                    : "inter.broker.listener.name";
    if (config->inter_broker_listener == NULL)
        config->inter_broker_listener = protocol_name;

    const struct endpoint *endpoint =
        FIND_ENDPOINT(config->advertised_listeners, config->inter_broker_listener);
    if (endpoint == NULL)
        return fail(err, ERR_INVALID_CONFIG,
                    "%s is not an advertised listener; name one that is in "
                    "inter.broker.listener.name, such as %s",
                    config->inter_broker_listener, config->advertised_listeners.items->listener);
    *blamed = protocol_key;
    if (has_protocol && endpoint->protocol != config->inter_broker_protocol)
        return fail(err, ERR_INVALID_CONFIG,
                    "is %s, but the inter-broker listener %s has %s; remove it", protocol_name,
                    endpoint->listener, security_protocol_name(endpoint->protocol));
    config->inter_broker_protocol = endpoint->protocol;
    return true;
}

bool listeners_finish(struct config *config, const char **blamed, struct error *err)
{
    *blamed = "listeners";
    EACH(endpoint, config->listeners)
        if (!assign_protocol(config, endpoint, err))
            return false;

    if (config->advertised_listeners.count > 0)
        *blamed = "advertised.listeners";
    else
        EACH(endpoint, config->listeners)
            VEC_PUSH(config->advertised_listeners, *endpoint);
    EACH(endpoint, config->advertised_listeners)
        if (!finish_advertised(config, endpoint, err))
            return false;

    return finish_inter_broker(config, blamed, err);
}

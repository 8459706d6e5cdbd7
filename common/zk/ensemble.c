#include "common/zk/ensemble.h"

#include "common/base/arena.h"
#include "common/base/logging.h"
#include "common/net/resolver.h"

#include <ctype.h>
#include <stdio.h>

enum {
    DEFAULT_PORT = 2181,
    CHROOT_MAX = 255,
};

struct address {
    char text[80];
};

struct server {
    struct ensemble *ensemble;
    const char *host;
    int32_t port;
    struct lookup *lookup;
    bool failing;
    VEC(struct address) addresses;
};

struct ensemble {
    struct loop *loop;
    void (*resolved)(void *context);
    void *context;
    const char *chroot;
    VEC(struct server) servers;
    struct arena arena;
};

static struct slice trimmed(const char *text, size_t len)
{
    while (len > 0 && isspace((unsigned char)text[len - 1]))
        len--;
    for (; len > 0 && isspace((unsigned char)*text); len--)
        text++;
    return (struct slice){(const uint8_t *)text, len};
}

static bool add_server(struct ensemble *ensemble, struct slice text, struct error *err)
{
    struct slice host = text;
    const uint8_t *colon = memrchr(text.data, ':', text.len);
    int64_t port = DEFAULT_PORT;

    if (colon != NULL && text.data[text.len - 1] != ']') {
        host.len = (size_t)(colon - text.data);
        struct slice digits = {colon + 1, text.len - host.len - 1};
        if (!slice_to_int64(digits, &port) || port < 1 || port > UINT16_MAX)
            return fail(err, ERR_INVALID_CONFIG, "the port of '%.*s' must be from 1 to 65535",
                        SLICE_ARGS(text));
    }
    if (host.len >= 2 && host.data[0] == '[' && host.data[host.len - 1] == ']')
        host = (struct slice){host.data + 1, host.len - 2};
    if (host.len == 0)
        return fail(err, ERR_INVALID_CONFIG, "a host is missing; write host:port,host:port/chroot");
    VEC_PUSH(ensemble->servers,
             (struct server){.ensemble = ensemble,
                             .host = (const char *)arena_copy(&ensemble->arena, host).data,
                             .port = (int32_t)port});
    return true;
}

static bool set_chroot(struct ensemble *ensemble, struct slice path, struct error *err)
{
    if (slice_is(path, "/"))
        path.len = 0;
    const char *closed =
        (const char *)arena_printf(&ensemble->arena, "%.*s/", SLICE_ARGS(path)).data;

    if (strchr(closed, ',') != NULL && strchr(closed, ':') != NULL)
        return fail(err, ERR_INVALID_CONFIG, "write the chroot once, after the last host");
    if (path.len > CHROOT_MAX || strstr(closed, "//") || strstr(closed, "/./") ||
        strstr(closed, "/../"))
        return fail(err, ERR_INVALID_CONFIG,
                    "the chroot must be a path such as /kafka, of at most %d bytes, with no final "
                    "'/' and no empty, '.' or '..' part",
                    CHROOT_MAX);
    ensemble->chroot = (const char *)arena_copy(&ensemble->arena, path).data;
    return true;
}

static bool parse(struct ensemble *ensemble, const char *connect, struct error *err)
{
    for (const char *at = connect;; at++) {
        size_t len = strcspn(at, ",/");
        if (!add_server(ensemble, trimmed(at, len), err))
            return false;
        at += len;
        if (*at != ',')
            return set_chroot(ensemble, trimmed(at, strlen(at)), err);
    }
}

struct ensemble *ensemble_new(struct loop *loop, const char *connect,
                              void (*resolved)(void *context), void *context, struct error *err)
{
    struct ensemble *ensemble = xmalloc(sizeof *ensemble);

    *ensemble = (struct ensemble){.loop = loop, .resolved = resolved, .context = context};
    if (parse(ensemble, connect, err))
        return ensemble;
    error_prefix(err, "zookeeper.connect=%s", connect);
    ensemble_free(ensemble);
    return NULL;
}

void ensemble_free(struct ensemble *ensemble)
{
    EACH(server, ensemble->servers) {
        if (server->lookup != NULL)
            lookup_cancel(server->lookup);
        VEC_FREE(server->addresses);
    }
    VEC_FREE(ensemble->servers);
    arena_free(&ensemble->arena);
    free(ensemble);
}

const char *ensemble_chroot(const struct ensemble *ensemble)
{
    return ensemble->chroot;
}

static void on_lookup(void *context, const struct addrinfo *addresses, const struct error *err)
{
    struct server *server = context;

    server->lookup = NULL;
    if (addresses == NULL) {
        if (!server->failing)
            LOG_WARN("ZooKeeper server %s: %s", server->host, err->message);
        server->failing = true;
        return;
    }
    server->failing = false;
    server->addresses.count = 0;
    for (const struct addrinfo *at = addresses; at != NULL; at = at->ai_next) {
        char host[64];
        struct address address;
        if (getnameinfo(at->ai_addr, at->ai_addrlen, host, sizeof host, NULL, 0, NI_NUMERICHOST))
            continue;
        snprintf(address.text, sizeof address.text, "%s:%d", host, server->port);
        VEC_PUSH(server->addresses, address);
    }
    server->ensemble->resolved(server->ensemble->context);
}

void ensemble_resolve(struct ensemble *ensemble)
{
    EACH(server, ensemble->servers)
        if (server->lookup == NULL)
            server->lookup =
                lookup_start(ensemble->loop, server->host, server->port, on_lookup, server);
}

size_t ensemble_address_count(const struct ensemble *ensemble)
{
    size_t count = 0;

    EACH(server, ensemble->servers)
        count += server->addresses.count;
    return count;
}

const char *ensemble_address(const struct ensemble *ensemble, size_t turn)
{
    size_t count = ensemble_address_count(ensemble);
    const struct server *server = ensemble->servers.items;

    INVARIANT(count > 0);
    for (turn %= count; turn >= server->addresses.count; server++)
        turn -= server->addresses.count;
    return server->addresses.items[turn].text;
}

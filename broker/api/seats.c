#include "broker/api/seats.h"

#include "common/base/containers.h"
#include "common/net/listener.h"

#include <netdb.h>
#include <pthread.h>

struct host_count {
    int32_t taken;
    int32_t max;
    bool overridden; /* It then stays in the table with no connection. */
    UT_hash_handle hh;
    char address[];
};

struct seats {
    const struct config *config;
    struct descriptor_shares shares;
    pthread_mutex_t mutex;
    struct host_count *hosts;
    size_t clients;
    size_t spares;
};

static struct host_count *enter_host(struct seats *seats, struct slice address)
{
    struct host_count *host;

    HASH_FIND(hh, seats->hosts, address.data, (unsigned)address.len, host);
    if (host == NULL) {
        host = xcalloc(1, sizeof *host + address.len + 1);
        host->max = seats->config->max_connections_per_ip;
        memcpy(host->address, address.data, address.len);
        HASH_ADD_KEYPTR(hh, seats->hosts, host->address, (unsigned)address.len, host);
    }
    return host;
}

static void forget_if_unused(struct seats *seats, struct host_count *host)
{
    if (host->taken == 0 && !host->overridden) {
        HASH_DEL(seats->hosts, host);
        free(host);
    }
}

static bool add_override(struct seats *seats, const struct host_limit *limit, struct error *err)
{
    struct addrinfo *addresses;
    int status =
        getaddrinfo(limit->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);

    if (status != 0)
        return fail(err, ERR_INVALID_CONFIG,
                    "max.connections.per.ip.overrides: cannot resolve %s: %s; use its address",
                    limit->host, gai_strerror(status));
    for (const struct addrinfo *info = addresses; info != NULL; info = info->ai_next) {
        struct address_text text = address_format(info->ai_addr, info->ai_addrlen);
        struct host_count *host = enter_host(seats, address_host(&text));

        host->max = limit->connections;
        host->overridden = true;
    }
    freeaddrinfo(addresses);
    return true;
}

struct seats *seats_new(const struct config *config, struct descriptor_shares shares,
                        struct error *err)
{
    struct seats *seats = xmalloc(sizeof *seats);

    *seats = (struct seats){.config = config, .shares = shares, .mutex = PTHREAD_MUTEX_INITIALIZER};
    EACH(limit, config->connection_overrides) {
        if (!add_override(seats, limit, err)) {
            seats_free(seats);
            return NULL;
        }
    }
    return seats;
}

void seats_free(struct seats *seats)
{
    if (seats == NULL)
        return;

    struct host_count *host = seats->hosts;
    HASH_CLEAR(hh, seats->hosts);
    while (host != NULL) {
        struct host_count *next = host->hh.next;
        free(host);
        host = next;
    }
    free(seats);
}

static bool check_room(const struct seats *seats, const struct host_count *host, bool inter_broker,
                       struct error *why)
{
    const struct config *config = seats->config;
    /* As in Kafka, a listener that brokers have to themselves is not held to max.connections. */
    bool protected = inter_broker && config->listeners.count > 1;

    if (host->taken >= host->max)
        return fail(why, ERR_POLICY_VIOLATION,
                    "%s has the %d connections that max.connections.per.ip%s allows", host->address,
                    host->max, host->overridden ? ".overrides" : "");
    if (!protected && seats->clients >= (size_t)config->max_connections)
        return fail(why, ERR_POLICY_VIOLATION,
                    "there are the %d connections that max.connections allows",
                    config->max_connections);
    if (seats->clients >= seats->shares.clients)
        return fail(why, ERR_POLICY_VIOLATION,
                    "there are the %zu connections that a limit of %zu descriptors has room for; "
                    "raise it with ulimit -n or LimitNOFILE",
                    seats->shares.clients, seats->shares.total);
    return true;
}

struct seat seats_take(struct seats *seats, const char *listener, struct slice address,
                       struct error *why)
{
    bool inter_broker = strcmp(listener, seats->config->inter_broker_listener) == 0;
    struct seat seat = {SEAT_NONE, NULL};

    pthread_mutex_lock(&seats->mutex);
    struct host_count *host = enter_host(seats, address);
    if (check_room(seats, host, inter_broker, why)) {
        seat = (struct seat){SEAT_CLIENT, host};
        host->taken++;
        seats->clients++;
    } else if (inter_broker && seats->spares < seats->shares.brokers) {
        seat.kind = SEAT_SPARE;
        seats->spares++;
    }
    forget_if_unused(seats, host);
    pthread_mutex_unlock(&seats->mutex);
    return seat;
}

void seats_leave(struct seats *seats, struct seat seat)
{
    pthread_mutex_lock(&seats->mutex);
    if (seat.kind == SEAT_SPARE) {
        seats->spares--;
    } else {
        seats->clients--;
        seat.host->taken--;
        forget_if_unused(seats, seat.host);
    }
    pthread_mutex_unlock(&seats->mutex);
}

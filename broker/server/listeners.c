#include "broker/server/listeners.h"

#include "common/base/logging.h"

struct port {
    struct listeners *listeners;
    struct gate *gate;
    struct listener *listener;
};

struct listeners {
    struct service *service;
    VEC(struct port) ports;
    VEC(struct endpoint) advertised;
    size_t accepted;
};

static struct endpoint *find_advertised(const struct listeners *listeners, const char *name)
{
    EACH(endpoint, listeners->advertised)
        if (strcmp(endpoint->listener, name) == 0)
            return endpoint;
    return NULL;
}

struct listeners *listeners_open(struct service *service, struct error *err)
{
    const struct config *config = service->node->config;

    if (!service_set_limits(service, err) || !service_set_gates(service, err))
        return NULL;

    struct listeners *listeners = xcalloc(1, sizeof *listeners);
    listeners->service = service;
    EACH(endpoint, config->advertised_listeners)
        VEC_PUSH(listeners->advertised, *endpoint);

    EACH(endpoint, config->listeners) {
        struct listener_options options = {endpoint->host, endpoint->port,
                                           config->socket_send_buffer_bytes,
                                           config->socket_receive_buffer_bytes};
        struct listener *listener = listener_open(&options, err);
        struct endpoint *advertised = find_advertised(listeners, endpoint->listener);

        if (listener == NULL) {
            error_prefix(err, "listener %s", endpoint->listener);
            listeners_close(listeners);
            return NULL;
        }
        struct gate *gate = service->gates.items[listeners->ports.count];
        VEC_PUSH(listeners->ports, (struct port){listeners, gate, listener});
        if (advertised != NULL && advertised->port == 0)
            advertised->port = listener_port(listener);
    }
    return listeners;
}

const struct endpoint *listeners_advertised(const struct listeners *listeners, size_t *count)
{
    *count = listeners->advertised.count;
    return listeners->advertised.items;
}

bool listeners_listen(struct listeners *listeners, struct error *err)
{
    EACH(port, listeners->ports)
        if (!listener_listen(port->listener, err))
            return false;
    return true;
}

static void on_accept(void *context, int socket, const struct address_text *from)
{
    const struct port *port = context;
    struct listeners *listeners = port->listeners;
    const struct node *node = listeners->service->node;

    LOG_DEBUG("accepted a connection from %s on %s", from->text, port->gate->name);
    service_accept(listeners->service,
                   node->workers.items[listeners->accepted++ % node->workers.count], port->gate,
                   socket, from);
}

static void start_accepting(void *argument)
{
    struct listeners *listeners = argument;

    EACH(port, listeners->ports) {
        const char *name = port->gate->name;
        const struct endpoint *advertised = find_advertised(listeners, name);
        const char *address = listener_address(port->listener);

        listener_start(port->listener, listeners->service->node->home, on_accept, port);
        if (advertised == NULL)
            LOG_INFO("listening on %s://%s, not advertised", name, address);
        else if (strchr(advertised->host, ':') != NULL)
            LOG_INFO("listening on %s://%s, advertised as [%s]:%d", name, address, advertised->host,
                     advertised->port);
        else
            LOG_INFO("listening on %s://%s, advertised as %s:%d", name, address, advertised->host,
                     advertised->port);
    }
}

void listeners_start(struct listeners *listeners)
{
    loop_call(listeners->service->node->home, start_accepting, listeners);
}

static void destroy(void *argument)
{
    struct listeners *listeners = argument;

    EACH(port, listeners->ports)
        listener_free(port->listener);
    VEC_FREE(listeners->ports);
    VEC_FREE(listeners->advertised);
    free(listeners);
}

void listeners_close(struct listeners *listeners)
{
    if (listeners != NULL)
        loop_call(listeners->service->node->home, destroy, listeners);
}

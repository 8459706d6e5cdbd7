/* service.h - What the request handlers work with, and how connections reach them. */
#pragma once

#include "broker/api/gate.h"
#include "broker/api/seats.h"
#include "broker/replica/orders.h"
#include "common/net/conn.h"
#include "common/net/listener.h"

struct service {
    struct node *node;
    struct replicas *replicas;
    struct groups *groups;
    struct monitor *monitor; /* From service_start until service_stop. */
    struct history *history; /* Likewise. */
    struct transactions *transactions;
    struct orders orders;          /* The orders thread's. */
    struct controller *controller; /* The control thread's; NULL while unregistered. */
    _Atomic int64_t lost_epoch;    /* See service_is_deposed; otherwise 0. */

    VEC(struct gate *) gates; /* One for each listener, in their order. */
    struct keyring *keyring;  /* NULL unless one has TLS. */

    /* What clients share. */
    struct seats *seats;
    struct conn_limits limits;
    _Atomic size_t bulky_request_bytes;
    _Atomic int64_t fetch_sessions;
    _Atomic int64_t fetch_session_partitions;

    /* The home loop's. */
    struct producer_ids *producer_ids;
    struct auto_creator *auto_creator;
};

/* First of all: shares out descriptors and memory. It may wait for DNS. */
bool service_set_limits(struct service *service, struct error *err);

/* Next: reads the listeners' security settings, and sets node->security. */
bool service_set_gates(struct service *service, struct error *err);

/* On the home loop. Takes over the socket, and serves it on `worker` or closes it. */
void service_accept(struct service *service, struct loop *worker, struct gate *gate, int socket,
                    const struct address_text *from);

/* These block. Stop the listeners before the service, and drain the loops before freeing it. */
void service_start(struct service *service);
void service_stop(struct service *service);
void service_free(struct service *service);

/* On the orders thread: the registration is lost, and with it every leadership. */
void service_unregistered(struct service *service);
void service_registered(struct service *service, int64_t broker_epoch);

/* From the loss of a registration until the orders thread has taken up the next. Partitions may
 * still believe that they lead, since whatever is stuck can keep them from stepping down. */
static inline bool service_is_deposed(const struct service *service)
{
    return service->lost_epoch != 0;
}

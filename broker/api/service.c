#include "broker/api/service.h"

#include "broker/api/auto_create.h"
#include "broker/api/client.h"
#include "broker/api/keyring.h"
#include "broker/api/producer_ids.h"
#include "broker/api/verifier.h"
#include "broker/group/groups.h"
#include "broker/log/producers.h"
#include "broker/metadata/live_settings.h"
#include "broker/monitor/history.h"
#include "broker/monitor/monitor.h"
#include "broker/txn/transactions.h"
#include "common/base/clock.h"
#include "common/net/client_security.h"
#include "common/zk/settings_writer.h"

#include <stdatomic.h>

enum {
    LAST_ANSWERS_MS = 1000
};

bool service_set_limits(struct service *service, struct error *err)
{
    const struct config *config = service->node->config;
    struct descriptor_shares shares = descriptors_share(config);
    int64_t input_bytes = config->queued_max_request_bytes;

    log_files_set_limit(shares.log_files);
    producers_set_limits(config->producer_id_expiration_ms, config->producer_ids_max);
    service->limits = (struct conn_limits){
        .frame_max_ms = config->request_timeout_ms,
        .on_large_frame = client_on_large_frame,
    };
    backlog_init(&service->limits.output, (size_t)config->queued_max_response_bytes,
                 shares.log_files / 2, shares.total);
    budget_init(&service->limits.input, input_bytes > 0 ? (size_t)input_bytes : SIZE_MAX);
    service->seats = seats_new(config, shares, err);
    return service->seats != NULL;
}

static bool add_gate(struct service *service, const struct endpoint *listener, struct error *err)
{
    struct node *node = service->node;
    struct gate *gate = gate_new(node->config, listener, err);
    struct sasl_login *login = NULL;

    if (gate == NULL)
        return false;
    VEC_PUSH(service->gates, gate);
    if (gate->protocol == SECURITY_PLAINTEXT ||
        strcmp(gate->name, node->config->inter_broker_listener) != 0)
        return true;
    if (security_has_sasl(gate->protocol)) {
        login = gate_own_login(gate, node->config, err);
        if (login == NULL)
            return false;
    }
    node->security = client_security_new(NULL, login); /* The keyring adds any TLS. */
    return true;
}

bool service_set_gates(struct service *service, struct error *err)
{
    EACH(listener, service->node->config->listeners) {
        if (!add_gate(service, listener, err)) {
            error_prefix(err, "listener %s", listener->listener);
            return false;
        }
    }
    service->keyring = keyring_new(service->node, service->gates.items, service->gates.count);
    return true;
}

static void start_errands(void *argument)
{
    struct service *service = argument;

    service->producer_ids = producer_ids_new(service->node);
    service->auto_creator = auto_creator_new(service->node);
}

static void stop_errands(void *argument)
{
    struct service *service = argument;

    producer_ids_free(service->producer_ids);
    auto_creator_free(service->auto_creator);
}

struct start {
    struct service *service;
    struct groups *groups;
    struct transactions *transactions;
};

static void publish_coordinators(void *argument)
{
    const struct start *start = argument;

    start->service->groups = start->groups;
    start->service->transactions = start->transactions;
}

static void start_purging(void *node)
{
    settings_purge_notifications(((struct node *)node)->zk);
}

static void start_settings(void *argument)
{
    struct service *service = argument;

    service->orders.reconfigure.run = orders_reconfigure;
    service->node->settings = live_settings_new(service->node, &service->orders.reconfigure);
}

void service_start(struct service *service)
{
    /* The orders thread may already be looking, so it is the one to write. */
    struct start start = {service, groups_new(service->node, service->replicas),
                          transactions_new(service->node, service->replicas)};

    loop_call(service->node->orders, start_settings, service);
    loop_call(service->node->control, start_purging, service->node);
    loop_call(service->node->orders, publish_coordinators, &start);
    loop_call(service->node->home, start_errands, service);
    service->history = history_new(service->node->home);
    service->monitor = monitor_start(&(struct monitor_spec){service->node, service->replicas,
                                                            start.groups, &service->controller});
    keyring_start(service->keyring);
}

static void step_down(void *service)
{
    service_unregistered(service);
}

/* Stepping down first makes the answer to what is parked one that sends the client elsewhere. */
static void give_last_answers(struct service *service)
{
    int64_t deadline_ms = clock_monotonic_ms() + LAST_ANSWERS_MS;

    loop_call(service->node->orders, step_down, service);
    for (;;) {
        bool busy = false;

        EACH(worker, service->node->workers)
            loop_call(*worker, clients_dismiss, &busy);
        if (!busy || clock_monotonic_ms() >= deadline_ms)
            return;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
}

void service_stop(struct service *service)
{
    give_last_answers(service);
    EACH(worker, service->node->workers) {
        loop_call(*worker, clients_close_all, NULL);
        loop_call(*worker, verifications_stop, NULL);
    }
    keyring_stop(service->keyring);
    transactions_stop(service->transactions); /* First, since it asks for producer ids. */
    loop_call(service->node->home, stop_errands, service);
    monitor_stop(service->monitor);
    service->monitor = NULL;
    history_free(service->history);
    groups_stop(service->groups);
}

void service_free(struct service *service)
{
    keyring_free(service->keyring);
    EACH(gate, service->gates)
        gate_free(*gate);
    VEC_FREE(service->gates);
    backlog_free(&service->limits.output);
    seats_free(service->seats);
    groups_free(service->groups);
    transactions_free(service->transactions);
    live_settings_free(service->node->settings);
}

void service_unregistered(struct service *service)
{
    orders_unregistered(&service->orders);
    if (service->groups != NULL)
        groups_review(service->groups);
    if (service->transactions != NULL)
        transactions_review(service->transactions);
}

void service_registered(struct service *service, int64_t broker_epoch)
{
    int64_t lost_epoch = service->lost_epoch;

    orders_registered(&service->orders, broker_epoch);
    /* The control thread may have lost this one too by now. */
    if (lost_epoch < broker_epoch)
        atomic_compare_exchange_strong(&service->lost_epoch, &lost_epoch, 0);
}

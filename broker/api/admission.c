/* admission.c - Which connections come in, and which are closed for being idle or in the way.
 *
 * One timer for each worker reviews its connections, so a request costs no timer and no clock. Time
 * is counted in those reviews: a broker that was itself held up does not blame its clients.
 */
#include "broker/api/client_private.h"
#include "broker/metadata/authorizer.h"
#include "common/base/containers.h"
#include "common/base/logging_rare.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    REVIEW_MS = 1000,
    REVIEW_MIN_MS = 10,
    TRIAL_MS = 2000,
};

static _Thread_local struct timer review;
static _Thread_local struct client *on_trial; /* The home loop's; oldest first. */

static void log_refusal(const struct address_text *from, const struct error *why)
{
    LOG_WARN_RARELY("refusing the connection from %s: %s", from->text, why->message);
}

static void fail_trial(struct client *client)
{
    log_refusal(&client->address, client->on_trial);
    client_hang_up(client, NULL);
}

static void end_trial(struct client *client)
{
    if (client->on_trial != NULL)
        DL_DELETE2(on_trial, client, trial_prev, trial_next);
    free(client->on_trial);
    client->on_trial = NULL;
}

static bool id_matches(const struct request_header *header, const char *pattern)
{
    char id[64] = "";

    if (header->client_id.len > 0)
        snprintf(id, sizeof id, "%.*s", SLICE_ARGS(header->client_id));
    return fnmatch(pattern, id, 0) == 0;
}

static bool may_be_broker(const struct client *client)
{
    const struct node *node = client->service->node;
    char *host = slice_dup(address_host(&client->address));
    bool may = strcmp(client->gate->name, node->config->inter_broker_listener) == 0 &&
               authorizer_trusts_as_broker(node->authorizer, slice_of(client->principal), host);

    free(host);
    return may;
}

/* Without an authorizer nothing proves it, and where clients are not trusted, brokers need a
 * listener of their own. */
static bool speaks_as_broker(const struct request_header *header)
{
    static const enum api_key apis[] = {
        API_LEADER_AND_ISR,      API_STOP_REPLICA,    API_UPDATE_METADATA,
        API_CONTROLLED_SHUTDOWN, API_ALTER_PARTITION, API_ALLOCATE_PRODUCER_IDS,
    };

    for (size_t i = 0; i < ARRAY_LEN(apis); i++)
        if (header->api_key == (int)apis[i])
            return true;
    /* Our controller may open with this. A client that is named after its pod never does. */
    if (header->api_key == API_LIST_OFFSETS && id_matches(header, "controller-[0-9]*"))
        return true;
    return id_matches(header, "rookery-*-[0-9]*") ||
           id_matches(header, "broker-[0-9]*-fetcher-[0-9]*");
}

/* A Java broker opens its channel to the controller so, with its broker id for a client id. */
static bool may_yet_speak_as_broker(const struct request_header *header)
{
    return header->api_key == API_API_VERSIONS && id_matches(header, "[0-9]*") &&
           !id_matches(header, "*[!0-9]*");
}

bool admission_hear(struct client *client, struct slice head)
{
    struct arena arena = {0};
    const struct request_header *header = frame_decode_header(&head, &arena, &(struct error){0});
    bool eligible = header != NULL && may_be_broker(client);

    client->has_spoken = !(eligible && may_yet_speak_as_broker(header));
    client->is_broker = eligible && speaks_as_broker(header);
    arena_free(&arena);

    if (client->is_broker) {
        end_trial(client);
        conn_limit(client->conn, NULL);
    } else if (client->has_spoken && client->on_trial != NULL) {
        fail_trial(client);
    }
    return client->conn != NULL;
}

static int64_t review_ms(const struct config *config)
{
    int64_t idle_ms = config->connections_max_idle_ms;

    return idle_ms < 0 ? REVIEW_MS : MAX(MIN(idle_ms / 4, REVIEW_MS), REVIEW_MIN_MS);
}

static void review_client(struct client *client, const struct config *config)
{
    enum conn_health health = conn_review(client->conn, review_ms(config));
    bool idle = client->on_trial != NULL ||
                (health == CONN_QUIET && client->requests == NULL && !client->resting);

    client->idle_ms = idle ? client->idle_ms + review_ms(config) : 0;
    if (client->on_trial != NULL) {
        if (client->idle_ms > TRIAL_MS)
            fail_trial(client);
        return;
    }

    if (!client->authentication.passed) {
        authentication_review(client, review_ms(config));
        if (client->conn == NULL)
            return;
    }

    if (health == CONN_HOGS_INPUT)
        LOG_WARN_RARELY("closing the connection from %s: its request is too slow in coming, while "
                        "others wait for room in queued.max.request.bytes",
                        client->address.text);
    else if (health == CONN_HOGS_OUTPUT)
        LOG_WARN_RARELY("closing the connection from %s: it does not read, while unread responses "
                        "exceed queued.max.response.bytes or their share of descriptors",
                        client->address.text);
    else if (config->connections_max_idle_ms >= 0 &&
             client->idle_ms > config->connections_max_idle_ms)
        LOG_WARN_RARELY("closing the connection from %s: it has been idle for "
                        "connections.max.idle.ms, %" PRId64,
                        client->address.text, config->connections_max_idle_ms);
    else
        return;
    client_hang_up(client, NULL);
}

static void review_all(struct timer *timer)
{
    const struct config *config = clients_of_worker()->service->node->config;
    struct client *client, *next;

    timer_start(timer, review_ms(config));
    DL_FOREACH_SAFE(clients_of_worker(), client, next)
        if (!client->is_broker)
            review_client(client, config);
}

static void come_in(struct task *task)
{
    struct client *client = CONTAINER_OF(task, struct client, task);

    if (clients_of_worker() == NULL) {
        timer_init(&review, client->worker, review_all);
        timer_start(&review, review_ms(client->service->node->config));
    }
    client_start(client);
}

void admission_leave(struct client *client)
{
    end_trial(client);
    seats_leave(client->service->seats, client->seat);
    if (clients_of_worker() == NULL)
        timer_stop(&review);
}

void service_accept(struct service *service, struct loop *worker, struct gate *gate, int socket,
                    const struct address_text *from)
{
    const struct node *node = service->node;
    struct error why;
    struct seat seat = seats_take(service->seats, gate->name, address_host(from), &why);

    /* A broker speaks at once, so the one that has been silent the longest makes way. */
    if (seat.kind == SEAT_NONE && on_trial != NULL && on_trial->gate == gate) {
        fail_trial(on_trial);
        seat = seats_take(service->seats, gate->name, address_host(from), &why);
    }
    /* Never by ceasing to listen: a refused connect would tell the controller of a crash. */
    if (seat.kind == SEAT_NONE) {
        log_refusal(from, &why);
        close(socket);
        return;
    }

    struct client *client = xmalloc(sizeof *client);
    *client = (struct client){.service = service,
                              .worker = seat.kind == SEAT_SPARE ? node->home : worker,
                              .gate = gate,
                              .address = *from,
                              .socket = socket,
                              .task.run = come_in,
                              .seat = seat};
    if (seat.kind == SEAT_SPARE) {
        client->on_trial = xmemdup(&why, sizeof why);
        DL_APPEND2(on_trial, client, trial_prev, trial_next);
        come_in(&client->task);
    } else {
        loop_post(worker, &client->task);
    }
}

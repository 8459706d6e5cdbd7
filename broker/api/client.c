#include "broker/api/client.h"

#include "broker/api/client_private.h"
#include "broker/api/dispatch.h"
#include "broker/api/fetch_session.h"
#include "broker/api/needs.h"
#include "broker/monitor/request_tallies.h"
#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/base/endian.h"
#include "common/base/logging_rare.h"
#include "common/base/metrics.h"

enum {
    PIPELINE_MAX = 256,
    PIPELINE_BULKY_MAX_BYTES = 4 << 20,
    /* A request keeps its decoded form until it is answered, and its sender says when that is. */
    BULKY_BYTES = 64 << 10,
    BULKY_TOTAL_MAX_BYTES = 256 << 20,
    INFLATED_PER_TURN_BYTES = 32 << 20,
    CLOSINGS_LOGGED = 10,
};

static _Thread_local struct client *clients;
static _Thread_local bool dismissing;

struct client *clients_of_worker(void)
{
    return clients;
}

static void run_step(struct task *task)
{
    struct request *request = CONTAINER_OF(task, struct request, task);

    request->step(request);
}

void request_move(struct request *request, struct loop *loop, request_step *step)
{
    request->step = step;
    loop_post(loop, &request->task);
}

static void on_timeout(struct timer *timer)
{
    struct request *request = CONTAINER_OF(timer, struct request, timer);

    loop_post(request->worker, &request->task);
}

void request_park(struct request *request, int32_t timeout_ms, request_step *expire)
{
    request->parked = true;
    request->step = expire;
    timer_init(&request->timer, request->worker, on_timeout);
    timer_start(&request->timer, timeout_ms);
}

static void expire_now(struct request *request)
{
    if (request->parked && timer_pending(&request->timer)) {
        timer_stop(&request->timer);
        on_timeout(&request->timer);
    }
}

void request_bar_others(struct request *request, bool barred)
{
    if (request->bars_others && !barred && !request_abandoned(request))
        conn_resume(request->client->conn);
    request->bars_others = barred;
}

bool request_abandoned(const struct request *request)
{
    return request->client->conn == NULL;
}

bool request_from_broker(const struct request *request)
{
    return request->client->is_broker;
}

bool request_weigh(struct request *request, struct error *err)
{
    size_t bytes = request->arena.total_bytes;

    if (bytes < BULKY_BYTES || request_from_broker(request))
        return true;
    if (request->service->bulky_request_bytes > BULKY_TOTAL_MAX_BYTES)
        return fail(err, ERR_POLICY_VIOLATION,
                    "its request takes %zu bytes, and large requests that await their answers "
                    "already take the %d MiB that they may",
                    bytes, BULKY_TOTAL_MAX_BYTES >> 20);
    request->bulky_bytes = bytes;
    request->client->bulky_bytes += bytes;
    request->service->bulky_request_bytes += bytes;
    return true;
}

static void free_request(struct request *request)
{
    struct client *client = request->client;

    if (request->bulky_bytes > 0) {
        client->bulky_bytes -= request->bulky_bytes;
        client->service->bulky_request_bytes -= request->bulky_bytes;
    }
    client->request_count--;
    arena_free(&request->arena);
}

static void end_rest(struct timer *timer)
{
    struct client *client = CONTAINER_OF(timer, struct client, rest);

    client->resting = false;
    conn_resume(client->conn);
}

void client_mute(struct client *client, int64_t duration_ms)
{
    int64_t ends_at_ms = clock_monotonic_ms() + duration_ms;

    if (client->conn == NULL || (client->resting && ends_at_ms <= client->rest_ends_at_ms))
        return;
    client->resting = true;
    client->rest_ends_at_ms = ends_at_ms;
    timer_start(&client->rest, duration_ms);
}

/* A timer and not a task, because only then does the loop look at the other sockets first. */
void request_note_inflated(struct request *request, size_t bytes)
{
    struct client *client = request->client;

    client->inflated_bytes += bytes;
    if (client->inflated_bytes >= INFLATED_PER_TURN_BYTES) {
        client->inflated_bytes = 0;
        client_mute(client, 0);
    }
}

struct memory *request_memory(struct request *request)
{
    return &request->client->memory;
}

struct slice request_host(const struct request *request)
{
    return address_host(&request->client->address);
}

struct slice request_principal(const struct request *request)
{
    return slice_of(request->client->principal);
}

static void free_client(struct task *task)
{
    struct client *client = CONTAINER_OF(task, struct client, task);

    fetch_session_free(client->memory.session);
    refusals_free(&client->memory.refusals);
    metering_free(&client->metering);
    free(client->memory.permit);
    authentication_free(&client->authentication);
    free(client->principal);
    free(client);
}

static void free_when_done(struct client *client)
{
    if (client->conn == NULL && client->requests == NULL) {
        client->task.run = free_client;
        loop_post(client->worker, &client->task);
    }
}

static void on_close(void *context, const struct error *why)
{
    struct client *client = context;
    struct request *request;
    bool noteworthy = why != NULL && why->code != ERR_NETWORK_EXCEPTION;

    if (noteworthy && !client->authentication.passed)
        authentication_log_refusal(client, why);
    else if (noteworthy)
        LOG_WARN_AT_MOST(CLOSINGS_LOGGED, "closing the connection from %s: %s",
                         client->address.text, why->message);
    client->conn = NULL;
    timer_stop(&client->rest);
    DL_DELETE(clients, client);
    metric_add(METRIC_CONNECTIONS, -1);
    metric_add(METRIC_CONNECTIONS_DROPPED, why != NULL && why->code != ERR_NETWORK_EXCEPTION);
    admission_leave(client);
    DL_FOREACH(client->requests, request)
        expire_now(request);
    free_when_done(client);
}

void client_hang_up(struct client *client, const struct error *why)
{
    conn_close(client->conn);
    on_close(client, why);
}

void request_reply(struct request *request, const void *response)
{
    struct client *client = request->client;

    if (request->parked) {
        timer_stop(&request->timer);
        loop_cancel(request->worker, &request->task);
    }
    if (request->clearance != NULL)
        response = needs_amend(request, response);
    request->answered = true;
    request->response = metering_end(request, response);

    while ((request = client->requests) != NULL && request->answered) {
        if (request->message != NULL)
            request_tallies_add((enum api_key)request->header.api_key, request->header.api_version,
                                request->response, clock_monotonic_us() - request->began_at_us);
        if (client->conn != NULL && request->response != NULL)
            conn_send_response(client->conn, &request->header, request->response);
        if (client->conn != NULL && request->last_for_java && client->memory.is_java)
            client_hang_up(client, NULL);
        DL_DELETE(client->requests, request);
        free_request(request);
    }
    if (client->conn != NULL)
        conn_resume(client->conn);
    free_when_done(client);
}

static void reply_on_arrival(struct request *request)
{
    request_reply(request, request->response);
}

void request_reply_from_afar(struct request *request, const void *response)
{
    request->response = response;
    request_move(request, request->worker, reply_on_arrival);
}

void request_disconnect(struct request *request, const struct error *why)
{
    if (!request_abandoned(request))
        client_hang_up(request->client, why);
    request_reply(request, NULL);
}

static bool is_produce(struct slice head)
{
    return head.len >= sizeof(int16_t) && load_be16(head.data) == API_PRODUCE;
}

/* Whether the request that starts so may run now. Its start may also get the connection closed. */
static bool has_its_turn(struct client *client, struct slice head)
{
    struct request *oldest = client->requests;

    if (dismissing || client->resting)
        return false;
    if (oldest != NULL &&
        (!is_produce(head) || oldest->header.api_key != API_PRODUCE || oldest->prev->bars_others ||
         client->request_count == PIPELINE_MAX || client->bulky_bytes > PIPELINE_BULKY_MAX_BYTES)) {
        if (oldest->yields)
            expire_now(oldest);
        return false;
    }
    return client->has_spoken || !client->authentication.passed || admission_hear(client, head);
}

static bool on_frame(void *context, uint8_t *data, size_t len)
{
    struct client *client = context;
    struct slice frame = {data, len};

    if (!has_its_turn(client, frame))
        return client->conn == NULL;

    struct arena arena = {0};
    struct request *request = arena_alloc(&arena, sizeof *request);
    request->arena = arena;
    request->service = client->service;
    request->worker = client->worker;
    request->listener = client->gate->name;
    request->client = client;
    request->began_at_us = clock_monotonic_us();
    request->task.run = run_step;
    DL_APPEND(client->requests, request);
    client->request_count++;

    if (!client->authentication.settled && authentication_intercept(request, frame))
        return true;
    /* Produce is done with the frame when its handler returns, so its records are never copied. */
    dispatch(request, is_produce(frame) ? frame : arena_copy(&request->arena, frame));
    metering_pause(client);
    return true;
}

bool client_on_large_frame(void *context, struct slice head)
{
    return has_its_turn(context, head);
}

void client_start(struct client *client)
{
    static const struct conn_handler handler = {on_frame, on_close};
    int32_t frame_max_bytes = client->service->node->config->socket_request_max_bytes;

    client->conn =
        conn_new(client->worker, client->socket, (size_t)frame_max_bytes, &handler, client);
    conn_limit(client->conn, &client->service->limits);
    timer_init(&client->rest, client->worker, end_rest);
    DL_APPEND(clients, client);
    metric_add(METRIC_CONNECTIONS, 1);
    metric_add(METRIC_CONNECTIONS_ACCEPTED, 1);
    authentication_begin(client);
}

void clients_dismiss(void *busy)
{
    struct client *client, *next;
    struct request *request;

    dismissing = true;
    DL_FOREACH_SAFE(clients, client, next) {
        DL_FOREACH(client->requests, request)
            expire_now(request);
        if (client->requests == NULL)
            client_hang_up(client, NULL);
        else
            *(bool *)busy = true;
    }
}

void clients_close_all(void *unused)
{
    (void)unused;
    while (clients != NULL)
        client_hang_up(clients, NULL);
}

#include "broker/api/client.h"

#include "broker/api/dispatch.h"
#include "broker/api/fetch_session.h"
#include "common/base/containers.h"
#include "common/base/endian.h"
#include "common/base/logging.h"
#include "common/net/conn.h"

enum {
    PIPELINE_MAX = 256
};

struct client {
    struct service *service;
    struct loop *worker;
    const char *listener;
    struct address_text address;
    int socket;
    struct conn *conn; /* NULL once it is gone. */
    struct task task;  /* Opens it, and later frees it. */
    struct request *requests;
    size_t request_count;
    struct memory memory;
    struct client *prev, *next;
};

static _Thread_local struct client *clients;
static _Thread_local bool dismissing;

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

bool request_abandoned(const struct request *request)
{
    return request->client->conn == NULL;
}

struct memory *request_memory(struct request *request)
{
    return &request->client->memory;
}

struct slice request_host(const struct request *request)
{
    const char *address = request->client->address.text;
    size_t brackets = address[0] == '[';

    return (struct slice){(const uint8_t *)address + brackets,
                          (size_t)(strrchr(address, ':') - address) - 2 * brackets};
}

static void free_client(struct task *task)
{
    struct client *client = CONTAINER_OF(task, struct client, task);

    fetch_session_free(client->memory.session);
    refusals_free(&client->memory.refusals);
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

    if (why != NULL && why->code != ERR_NETWORK_EXCEPTION)
        LOG_WARN("closing the connection from %s: %s", client->address.text, why->message);
    client->conn = NULL;
    DL_DELETE(clients, client);
    DL_FOREACH(client->requests, request)
        expire_now(request);
    free_when_done(client);
}

static void hang_up(struct client *client, const struct error *why)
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
    request->answered = true;
    request->response = response;

    while ((request = client->requests) != NULL && request->answered) {
        if (client->conn != NULL && request->response != NULL)
            conn_send_response(client->conn, &request->header, request->response);
        if (client->conn != NULL && request->last_for_java && client->memory.is_java)
            hang_up(client, NULL);
        DL_DELETE(client->requests, request);
        client->request_count--;
        arena_free(&request->arena);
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
        hang_up(request->client, why);
    request_reply(request, NULL);
}

static bool on_frame(void *context, uint8_t *data, size_t len)
{
    struct client *client = context;
    struct request *oldest = client->requests;
    bool produce = len >= sizeof(int16_t) && load_be16(data) == API_PRODUCE;

    if (dismissing)
        return false;
    if (oldest != NULL && (!produce || oldest->header.api_key != API_PRODUCE ||
                           client->request_count == PIPELINE_MAX)) {
        if (oldest->yields)
            expire_now(oldest);
        return false;
    }

    struct arena arena = {0};
    struct request *request = arena_alloc(&arena, sizeof *request);
    request->arena = arena;
    request->service = client->service;
    request->worker = client->worker;
    request->listener = client->listener;
    request->client = client;
    request->task.run = run_step;
    DL_APPEND(client->requests, request);
    client->request_count++;

    /* Produce is done with the frame when its handler returns, so its records are never copied. */
    struct slice frame = {data, len};
    dispatch(request, produce ? frame : arena_copy(&request->arena, frame));
    return true;
}

static void open_client(struct task *task)
{
    static const struct conn_handler handler = {on_frame, on_close};
    struct client *client = CONTAINER_OF(task, struct client, task);
    int32_t frame_max_bytes = client->service->node->config->socket_request_max_bytes;

    client->conn =
        conn_new(client->worker, client->socket, (size_t)frame_max_bytes, &handler, client);
    DL_APPEND(clients, client);
}

void service_accept(struct service *service, struct loop *worker, const char *listener, int socket,
                    const struct address_text *from)
{
    struct client *client = xmalloc(sizeof *client);

    *client = (struct client){.service = service,
                              .worker = worker,
                              .listener = listener,
                              .address = *from,
                              .socket = socket,
                              .task.run = open_client};
    loop_post(worker, &client->task);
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
            hang_up(client, NULL);
        else
            *(bool *)busy = true;
    }
}

void clients_close_all(void *unused)
{
    (void)unused;
    while (clients != NULL)
        hang_up(clients, NULL);
}

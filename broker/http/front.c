#include "broker/http/front.h"

#include "common/base/containers.h"
#include "common/base/logging_rare.h"
#include "common/config/config.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>

enum {
    REQUEST_MS = 10000,
    RESPONSE_MS = 30000,
    HEADERS_MAX_BYTES = 16 * 1024,
    BODY_MAX_BYTES = 1024,
    INPUT_MAX_BYTES = 2 * HEADERS_MAX_BYTES,
    UNSENT_MAX_BYTES = 16 * 1024 * 1024,
    ACCEPT_PAUSE_MS = 100,
};

/* libevent 2.1 tells of a connection only once it has brought a request. To bound the others too,
 * we make each one's bufferevent and keep a reference to it. */
struct visitor {
    struct bufferevent *stream;
    struct evhttp_connection *connection; /* NULL until its request has come. */
    struct timer deadline;
    size_t received_bytes;
    struct visitor *prev, *next;
};

struct front {
    struct loop *loop;
    struct evhttp *server;
    struct evconnlistener *acceptor;
    struct timer pause;
    front_handler *handle;
    void *context;
    struct visitor *visitors; /* The oldest first. */
    size_t visitor_count;
};

/* Not all of libevent's callbacks can be given an argument. */
static _Thread_local struct front *this_front;

static const char *const common_headers[][2] = {
    {"Cache-Control", "no-store"},
    {"Connection", "close"},
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
};

/* libevent reads on while it writes, and has no limit for what comes then. */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *argument)
{
    struct visitor *visitor = argument;

    (void)input;
    visitor->received_bytes += change->n_added;
    if (visitor->received_bytes > INPUT_MAX_BYTES)
        bufferevent_disable(visitor->stream, EV_READ);
}

static void forget(struct visitor *visitor)
{
    DL_DELETE(this_front->visitors, visitor);
    this_front->visitor_count--;
    timer_stop(&visitor->deadline);
    evbuffer_remove_cb(bufferevent_get_input(visitor->stream), on_input, visitor);
    bufferevent_decref(visitor->stream);
    free(visitor);
}

static void on_closed(struct evhttp_connection *connection, void *visitor)
{
    (void)connection;
    forget(visitor);
}

/* The event does nothing if libevent has already let the connection go. A request that awaits its
 * reply is left to its handler. */
static void dismiss(struct visitor *visitor)
{
    if (visitor->connection != NULL)
        evhttp_connection_set_closecb(visitor->connection, NULL, NULL);
    bufferevent_trigger_event(visitor->stream, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
    forget(visitor);
}

static void on_deadline(struct timer *timer)
{
    dismiss(CONTAINER_OF(timer, struct visitor, deadline));
}

static void pause_accepting(struct front *front, int64_t pause_ms)
{
    evconnlistener_disable(front->acceptor);
    timer_start(&front->pause, pause_ms);
}

static void end_pause(struct timer *timer)
{
    evconnlistener_enable(CONTAINER_OF(timer, struct front, pause)->acceptor);
}

static void on_accept_error(struct evconnlistener *acceptor, void *argument)
{
    (void)acceptor, (void)argument;
    LOG_WARN_RARELY("cannot accept on http.listener: %s", strerror(errno));
    pause_accepting(this_front, ACCEPT_PAUSE_MS);
}

static struct bufferevent *on_accept(struct event_base *base, void *argument)
{
    struct front *front = argument;
    struct visitor *visitor = xcalloc(1, sizeof *visitor);

    if (front->visitor_count >= HTTP_CONNECTIONS_MAX) {
        dismiss(front->visitors);
        pause_accepting(front, 1); /* Its descriptor is closed only later in this turn. */
    }
    visitor->stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    INVARIANT(visitor->stream != NULL);
    INVARIANT(evbuffer_add_cb(bufferevent_get_input(visitor->stream), on_input, visitor) != NULL);
    bufferevent_incref(visitor->stream);
    timer_init(&visitor->deadline, front->loop, on_deadline);
    timer_start(&visitor->deadline, REQUEST_MS);
    DL_APPEND(front->visitors, visitor);
    front->visitor_count++;
    return visitor->stream;
}

static void on_request(struct evhttp_request *request, void *argument)
{
    struct front *front = argument;
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    struct visitor *visitor;

    DL_SEARCH_SCALAR(front->visitors, visitor, stream,
                     evhttp_connection_get_bufferevent(connection));
    INVARIANT(visitor != NULL);
    visitor->connection = connection;
    evhttp_connection_set_closecb(connection, on_closed, visitor);
    bufferevent_disable(visitor->stream, EV_READ);
    timer_start(&visitor->deadline, RESPONSE_MS);

    if (evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD)) {
        front->handle(front->context, request);
        return;
    }
    evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
    front_reply_line(request, HTTP_BADMETHOD, "this server is read-only");
}

static size_t unsent_bytes(const struct visitor *visitor)
{
    return evbuffer_get_length(bufferevent_get_output(visitor->stream));
}

static void make_room(struct front *front, size_t needed_bytes)
{
    struct visitor *visitor, *later;

    DL_FOREACH(front->visitors, visitor)
        needed_bytes += unsent_bytes(visitor);
    DL_FOREACH_SAFE(front->visitors, visitor, later) {
        size_t held_bytes = unsent_bytes(visitor);

        if (needed_bytes > UNSENT_MAX_BYTES && held_bytes > 0) {
            needed_bytes -= held_bytes;
            dismiss(visitor);
        }
    }
}

void front_reply(struct evhttp_request *request, int status, const char *type, struct slice body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    char length[24];

    for (size_t i = 0; i < ARRAY_LEN(common_headers); i++)
        evhttp_add_header(headers, common_headers[i][0], common_headers[i][1]);
    evutil_snprintf(length, sizeof length, "%zu", body.len);
    evhttp_add_header(headers, "Content-Length", length);
    evhttp_add_header(headers, "Content-Type", type);
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
        make_room(this_front, body.len);
        INVARIANT(evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.len) ==
                  0);
    }
    evhttp_send_reply(request, status, status == HTTP_MISDIRECTED ? "Misdirected Request" : NULL,
                      NULL);
}

void front_reply_line(struct evhttp_request *request, int status, const char *line)
{
    char *body = xasprintf("%s\n", line);

    front_reply(request, status, "text/plain; charset=utf-8", slice_of(body));
    free(body);
}

struct front *front_new(struct loop *loop, int socket, front_handler *handle, void *context)
{
    struct front *front = this_front = xmalloc(sizeof *front);

    *front = (struct front){
        .loop = loop,
        .server = evhttp_new(loop_base(loop)),
        .acceptor =
            evconnlistener_new(loop_base(loop), NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, socket),
        .handle = handle,
        .context = context,
    };
    INVARIANT(front->server != NULL && front->acceptor != NULL);
    timer_init(&front->pause, loop, end_pause);
    evhttp_set_max_headers_size(front->server, HEADERS_MAX_BYTES);
    evhttp_set_max_body_size(front->server, BODY_MAX_BYTES);
    evhttp_set_bevcb(front->server, on_accept, front);
    evhttp_set_gencb(front->server, on_request, front);
    evconnlistener_set_error_cb(front->acceptor, on_accept_error);
    INVARIANT(evhttp_bind_listener(front->server, front->acceptor) != NULL);
    return front;
}

void front_free(struct front *front)
{
    struct visitor *visitor, *later;

    DL_FOREACH_SAFE(front->visitors, visitor, later)
        dismiss(visitor);
    timer_stop(&front->pause);
    evhttp_free(front->server);
    free(front);
    this_front = NULL;
}

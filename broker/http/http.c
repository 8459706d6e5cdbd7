#include "broker/http/http.h"

#include "broker/http/access.h"
#include "common/base/logging.h"
#include "common/net/listener.h"

struct http {
    struct readiness *readiness;
    struct listener *listener;
    struct access *access;
    struct loop *loop;
    struct front *front;
};

static void reply_verdict(struct evhttp_request *request, struct verdict verdict)
{
    front_reply_line(request, verdict.yes ? HTTP_OK : HTTP_SERVUNAVAIL, verdict.reason);
}

static void handle(void *context, struct evhttp_request *request)
{
    struct http *http = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));

    if (path != NULL && strcmp(path, "/live") == 0)
        reply_verdict(request, readiness_live(http->readiness));
    else if (path != NULL && strcmp(path, "/ready") == 0)
        reply_verdict(request, readiness_ready(http->readiness));
    else if (access_admits(http->access, request))
        front_reply_line(request, HTTP_NOTFOUND, "not found; try /live or /ready");
}

static void open_front(void *argument)
{
    struct http *http = argument;

    http->front = front_new(http->loop, listener_socket(http->listener), handle, http);
}

static void close_front(void *argument)
{
    front_free(((struct http *)argument)->front);
}

static bool open_listener(struct http *http, const struct config *config, struct error *err)
{
    const struct listener_options options = {config->http_host, config->http_port, -1, -1};

    http->listener = listener_open(&options, err);
    if (http->listener == NULL) {
        error_prefix(err, "http.listener");
        return false;
    }
    http->access = access_new(config, listener_address(http->listener), err);
    return http->access != NULL && listener_listen(http->listener, err);
}

struct http *http_start(struct readiness *readiness, struct error *err)
{
    struct http *http = xcalloc(1, sizeof *http);

    http->readiness = readiness;
    if (!open_listener(http, readiness->node->config, err)) {
        http_stop(http);
        return NULL;
    }
    http->loop = loop_new("http", LOOP_EVENTS);
    loop_call(http->loop, open_front, http);
    LOG_INFO("serving HTTP on http://%s/", listener_address(http->listener));
    return http;
}

void http_stop(struct http *http)
{
    if (http == NULL)
        return;
    if (http->loop != NULL) {
        loop_call(http->loop, close_front, http);
        loop_free(http->loop);
    }
    if (http->listener != NULL)
        listener_free(http->listener);
    access_free(http->access);
    free(http);
}

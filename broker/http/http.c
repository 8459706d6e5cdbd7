#include "broker/http/http.h"

#include "broker/http/access.h"
#include "broker/http/assets.h"
#include "broker/http/gather.h"
#include "broker/http/scrape.h"
#include "broker/http/views.h"
#include "common/base/logging.h"
#include "common/net/listener.h"

struct http {
    struct readiness *readiness;
    struct listener *listener;
    struct access *access;
    struct loop *loop;
    struct front *front;
    struct monitor *monitor;
    struct scraper *scraper; /* These two are there while the monitor is. */
    struct gatherer *gatherer;
};

struct route {
    const char *path;
    bool open; /* To anyone, and from start to stop. */
    void (*serve)(struct http *http, const struct route *route, struct evhttp_request *request);
    view *view;
};

static void reply_verdict(struct evhttp_request *request, struct verdict verdict)
{
    front_reply_line(request, verdict.yes ? HTTP_OK : HTTP_SERVUNAVAIL, verdict.reason);
}

static void serve_live(struct http *http, const struct route *route, struct evhttp_request *request)
{
    (void)route;
    reply_verdict(request, readiness_live(http->readiness));
}

static void serve_ready(struct http *http, const struct route *route,
                        struct evhttp_request *request)
{
    (void)route;
    reply_verdict(request, readiness_ready(http->readiness));
}

static void serve_metrics(struct http *http, const struct route *route,
                          struct evhttp_request *request)
{
    (void)route;
    scraper_serve(http->scraper, request);
}

struct viewing {
    struct evhttp_request *request;
    view *view;
    struct query query;
};

static void on_picture(void *context, const struct picture *picture)
{
    struct viewing *viewing = context;
    json_t *document = picture != NULL ? viewing->view(picture, &viewing->query) : NULL;
    char *text = json_dumps(document, JSON_COMPACT | JSON_REAL_PRECISION(12));

    if (text != NULL)
        front_reply(viewing->request, HTTP_OK, "application/json", slice_of(text));
    else if (picture != NULL)
        front_reply_line(viewing->request, HTTP_NOTFOUND,
                         "no broker reports a group with this key");
    else
        front_reply_line(viewing->request, HTTP_SERVUNAVAIL, "too busy, or stopping");
    free(text);
    json_decref(document);
    free(viewing);
}

static void serve_view(struct http *http, const struct route *route, struct evhttp_request *request)
{
    const char *parameters = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    struct viewing asked = {.request = request, .view = route->view};
    struct error err;

    if (query_parse(parameters, &asked.query, &err))
        gather(http->gatherer, route->view == view_group ? asked.query.key : NULL, on_picture,
               xmemdup(&asked, sizeof asked));
    else
        front_reply_line(request, HTTP_BADREQUEST, err.message);
}

static const struct route routes[] = {
    {.path = "/live", .open = true, .serve = serve_live},
    {.path = "/ready", .open = true, .serve = serve_ready},
    {.path = "/metrics", .serve = serve_metrics},
    {.path = "/api/cluster", .serve = serve_view, .view = view_cluster},
    {.path = "/api/partitions", .serve = serve_view, .view = view_partitions},
    {.path = "/api/groups", .serve = serve_view, .view = view_groups},
    {.path = "/api/group", .serve = serve_view, .view = view_group},
};

static const struct route *route_find(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(routes); i++)
        if (strcmp(routes[i].path, path) == 0)
            return &routes[i];
    return NULL;
}

static void serve_asset(struct evhttp_request *request, const struct asset *asset)
{
    if (asset == NULL)
        front_reply_line(request, HTTP_NOTFOUND, "not found; try /, /metrics, /live or /ready");
    else
        front_reply(request, HTTP_OK, asset->type,
                    (struct slice){asset->start, (size_t)(asset->end - asset->start)});
}

static void handle(void *context, struct evhttp_request *request)
{
    struct http *http = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const struct route *route = path != NULL ? route_find(path) : NULL;

    if (!(route != NULL && route->open) && !access_admits(http->access, request))
        return;
    if (route == NULL)
        serve_asset(request, path != NULL ? asset_find(path) : NULL);
    else if (route->open || http->monitor != NULL)
        route->serve(http, route, request);
    else
        front_reply_line(request, HTTP_SERVUNAVAIL, readiness_live(http->readiness).reason);
}

static void open_front(void *argument)
{
    struct http *http = argument;

    loop_excuse(true); /* However busy its viewers keep it, the broker stays in the cluster. */
    http->front = front_new(http->loop, listener_socket(http->listener), handle, http);
}

static void close_front(void *argument)
{
    front_free(((struct http *)argument)->front);
}

struct monitor_change {
    struct http *http;
    struct monitor *monitor;
};

static void change_monitor(void *argument)
{
    const struct monitor_change *change = argument;
    struct http *http = change->http;

    scraper_free(http->scraper);
    gatherer_free(http->gatherer);
    http->monitor = change->monitor;
    http->scraper = http->monitor ? scraper_new(http->monitor, http->loop) : NULL;
    http->gatherer = http->monitor ? gatherer_new(http->readiness->node, http->loop) : NULL;
}

void http_set_monitor(struct http *http, struct monitor *monitor)
{
    if (http != NULL)
        loop_call(http->loop, change_monitor, &(struct monitor_change){http, monitor});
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
        http_set_monitor(http, NULL);
        loop_call(http->loop, close_front, http);
        loop_free(http->loop);
    }
    if (http->listener != NULL)
        listener_free(http->listener);
    access_free(http->access);
    free(http);
}

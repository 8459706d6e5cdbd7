#include "broker/http/scrape.h"

#include "broker/monitor/exposition.h"
#include "broker/monitor/monitor.h"

enum {
    WAITING_MAX = 64
};

struct scraper {
    struct monitor *monitor;
    struct census_order order; /* Placed while any request waits. */
    struct evhttp_request *waiting[WAITING_MAX];
    size_t waiting_count;
};

static void on_census(struct task *task)
{
    struct scraper *scraper = CONTAINER_OF(task, struct scraper, order.task);
    struct buffer text = {0};

    exposition_write(scraper->order.census, &text);
    census_release(scraper->order.census);
    scraper->order.census = NULL;
    for (size_t i = 0; i < scraper->waiting_count; i++)
        front_reply(scraper->waiting[i], HTTP_OK, EXPOSITION_CONTENT_TYPE, buffer_slice(&text));
    scraper->waiting_count = 0;
    buffer_free(&text);
}

struct scraper *scraper_new(struct monitor *monitor, struct loop *loop)
{
    struct scraper *scraper = xmalloc(sizeof *scraper);

    *scraper = (struct scraper){.monitor = monitor, .order = {.task.run = on_census, .loop = loop}};
    return scraper;
}

void scraper_free(struct scraper *scraper)
{
    if (scraper == NULL)
        return;
    if (scraper->waiting_count > 0)
        monitor_cancel(scraper->monitor, &scraper->order);
    for (size_t i = 0; i < scraper->waiting_count; i++)
        front_reply_line(scraper->waiting[i], HTTP_SERVUNAVAIL, "stopping");
    free(scraper);
}

void scraper_serve(struct scraper *scraper, struct evhttp_request *request)
{
    if (scraper->waiting_count == WAITING_MAX) {
        front_reply_line(request, HTTP_SERVUNAVAIL, "too many scrapes are waiting");
        return;
    }
    scraper->waiting[scraper->waiting_count++] = request;
    if (scraper->waiting_count == 1)
        monitor_order_census(scraper->monitor, &scraper->order);
}

/* scrape.h - /metrics. Requests that wait together share one census and one rendering of it.
 *
 * Thread: the HTTP thread.
 */
#pragma once

#include "broker/http/front.h"

struct monitor;
struct scraper;

struct scraper *scraper_new(struct monitor *monitor, struct loop *loop);

/* Refuses the requests that are waiting. Takes NULL. */
void scraper_free(struct scraper *scraper);

void scraper_serve(struct scraper *scraper, struct evhttp_request *request);

/* http.h - The HTTP listener: probes, metrics, the JSON API and the status page.
 *
 * Owns:   the listening socket, and the thread `http`, on which all of this folder runs.
 * Thread: the one that starts and stops the broker.
 */
#pragma once

#include "broker/http/readiness.h"

struct http;
struct monitor;

/* Listens on http.listener, and answers the probes from now on. */
struct http *http_start(struct readiness *readiness, struct error *err);

/* The rest is served while it has a monitor; NULL takes that away. Both take a NULL `http`. */
void http_set_monitor(struct http *http, struct monitor *monitor);
void http_stop(struct http *http);

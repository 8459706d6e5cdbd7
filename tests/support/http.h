/* http.h - Requests to a broker's HTTP listener.
 *
 * Thread: the test's.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The setting that gives this broker its listener, as in `.settings_of[1] = http_setting(1)`. */
const char *http_setting(int id);
int http_port(int id);

struct http_answer {
    int status;          /* 0 if nothing listens, or the broker hangs up without a word. */
    const char *headers; /* With the status line. */
    const char *body;
};

struct http_answer http_get(int id, const char *path);

/* `headers` is whole lines, each ending in CR LF. */
struct http_answer http_get_with(int id, const char *path, const char *headers);

/* Sends exactly this. */
struct http_answer http_exchange(int id, const char *request);

/* The same in steps. Reading waits for the end of the connection, and closes it. */
int http_connect(int id);
void http_send(int socket, const char *text);
struct http_answer http_read(int socket);

/* As in "200 ready". */
const char *http_line(int id, const char *path);

/* A part of the JSON document at `path`, which must be there. `where` is as in "brokers.0.state".
 * The result is compact JSON, with no quotes around a string, or MISSING. */
const char *http_field(int id, const char *path, const char *where);

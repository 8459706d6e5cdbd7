/* front.h - libevent's HTTP server, with bounds on what its clients can hold.
 *
 * A connection carries one request, and has a deadline for sending it and one for reading the
 * answer. When connections or memory run short the oldest goes, so slow clients keep nobody out.
 *
 * Owns:   the connections.
 * Thread: the loop's, which has one front at most.
 */
#pragma once

#include "common/base/slice.h"
#include "common/net/loop.h"

#include <event2/http.h>

enum {
    HTTP_UNAUTHORIZED = 401,
    HTTP_MISDIRECTED = 421,
};

struct front;

/* Gets each GET and HEAD. It must reply once, now or later, even if the client has gone. */
typedef void front_handler(void *context, struct evhttp_request *request);

/* The socket is listening, and stays the caller's. */
struct front *front_new(struct loop *loop, int socket, front_handler *handle, void *context);

/* Once every request has had its reply. */
void front_free(struct front *front);

/* Both copy the body and end the request. The second sends one line of plain text. */
void front_reply(struct evhttp_request *request, int status, const char *type, struct slice body);
void front_reply_line(struct evhttp_request *request, int status, const char *line);

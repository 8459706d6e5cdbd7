/* request.h - One request, from its frame to its response.
 *
 * Owns:   an arena, which holds the request itself and goes when it has been answered. It outlives
 *         its connection if need be.
 * Thread: the worker that read it, unless it has been sent elsewhere.
 */
#pragma once

#include "broker/api/refusals.h"
#include "broker/api/service.h"
#include "common/protocol/codec.h"

struct request;
typedef void request_step(struct request *request);

struct request {
    struct arena arena;
    struct service *service;
    struct loop *worker;
    const char *listener; /* The name of the one that it came through. */
    struct request_header header;
    void *message;
    void *state;                 /* The handler's. */
    struct request *next_queued; /* For whoever has it waiting in a queue. */
    bool last_for_java; /* After the response, close the connection if the client is Java's. */
    bool yields;        /* If it is parked, the next frame expires it. */
    bool bars_others;   /* See request_bar_others. */

    /* The connection's. */
    struct client *client;
    struct request *prev, *next;
    struct task task;
    request_step *step;
    struct timer timer;
    bool parked;
    bool answered;
    size_t bulky_bytes;
    int64_t began_at_us;
    const void *response;
    struct clearance *clearance; /* If the ACLs have a say in the response; see needs.h. */
};

/* Ends the request; NULL sends nothing. Responses leave in the order of their requests. Only
 * Produce overlaps, so any other response is encoded at once and may borrow what it shows. */
void request_reply(struct request *request, const void *response);

/* The same from another thread, for a response that lives in the arena. */
void request_reply_from_afar(struct request *request, const void *response);

/* Ends it by closing the connection. */
void request_disconnect(struct request *request, const struct error *why);

/* Goes on with `step` on that loop. */
void request_move(struct request *request, struct loop *loop, request_step *step);

/* Unless it is answered first, `expire` runs once: after the timeout, or when the connection goes.
 * A parked request stays on its worker. */
void request_park(struct request *request, int32_t timeout_ms, request_step *expire);

/* While a Produce has batches still to append, no later one of its connection may begin. */
void request_bar_others(struct request *request, bool barred);

/* Once it is decoded: counts it if it is bulky, or fails if too many such are under way. */
bool request_weigh(struct request *request, struct error *err);

/* Before the reply. A connection that has kept its worker decompressing lets the others go first.
 */
void request_note_inflated(struct request *request, size_t bytes);

/* Whether it came from another broker, whose requests are outside the limits on clients. */
bool request_from_broker(const struct request *request);

/* Whether the connection is gone. */
bool request_abandoned(const struct request *request);

/* What a connection remembers from one request to the next. */
struct memory {
    struct fetch_session *session;
    struct refusals refusals;
    struct permit *permit; /* authorize.c's, on the heap. */
    bool is_java;          /* These two are as the client said in ApiVersions. */
    bool is_librdkafka;
};

struct memory *request_memory(struct request *request);

/* The client's address, without its port. */
struct slice request_host(const struct request *request);

/* Who the client is, as in "User:ann". It is User:ANONYMOUS on PLAINTEXT, on SSL without a
 * certificate, and for ApiVersions and SASL's own requests before a login. The text is terminated,
 * and any thread may read it for as long as the request lasts. */
struct slice request_principal(const struct request *request);

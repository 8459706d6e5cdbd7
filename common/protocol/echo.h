/* echo.h - Makes the response that refuses a request, for any API, from the two schemas alone.
 *
 * The error goes in the outermost struct that has a place for one. On the way there, the response
 * repeats the request's lists, and what names each item. So it tells the client nothing new.
 *
 * Owns:   nothing. The response lives in the arena, and borrows from the request.
 * Thread: any.
 */
#pragma once

#include "common/protocol/part.h"

struct echo {
    struct arena *arena;
    enum error_code code;
    struct slice message; /* May be null. Only the first few errors get it. */
    size_t errors;
};

/* `answer` has its defaults. */
void echo_whole(struct echo *echo, struct part asked, struct part answer);
void echo_item(struct echo *echo, struct part asked, struct part answer);

/* The list that answers the request's list of that name: its namesake, or else the first. */
const struct field *echo_counterpart(struct part answer, const char *name);

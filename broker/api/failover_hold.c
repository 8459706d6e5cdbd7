/* failover_hold.c - One timer on each worker looks out for all that it holds, however many. */
#include "broker/api/failover_hold.h"

#include "common/base/clock.h"
#include "common/base/containers.h"

enum {
    LOOK_MS = 5,
    PATIENCE_MS = 10000, /* Only a crowd with large answers, in a shortage, waits this long. */
};

struct hold {
    struct request *request;
    request_step *answer;
    void *state; /* The handler's, whose place in the request this has taken. */
    struct hold *prev, *next;
};

static _Thread_local struct hold *holds; /* Oldest first. */
static _Thread_local struct timer look;

static void release(struct request *request)
{
    struct hold *hold = request->state;

    DL_DELETE(holds, hold);
    if (holds == NULL)
        timer_stop(&look);
    request->state = hold->state;
    hold->answer(request);
}

/* All at once, large answers would overflow the backlog and cost their readers the connection. */
static void release_while_there_is_room(const struct backlog *backlog)
{
    while (holds != NULL) {
        size_t before_bytes = backlog->bytes;

        release(holds->request);
        if (backlog_lacks_memory(backlog) && backlog->bytes > before_bytes)
            return;
    }
}

static void on_look(struct timer *timer)
{
    struct service *service = holds->request->service;

    timer_start(timer, LOOK_MS);
    if (!node_expects_failover(service->node, clock_monotonic_ms()))
        release_while_there_is_room(&service->limits.output);
}

void failover_hold(struct request *request, request_step *answer)
{
    if (request_abandoned(request) ||
        !node_expects_failover(request->service->node, clock_monotonic_ms())) {
        answer(request);
        return;
    }

    struct hold *hold = arena_alloc(&request->arena, sizeof *hold);
    *hold = (struct hold){.request = request, .answer = answer, .state = request->state};
    request->state = hold;
    if (holds == NULL) {
        timer_init(&look, request->worker, on_look);
        timer_start(&look, LOOK_MS);
    }
    DL_APPEND(holds, hold);
    request_park(request, PATIENCE_MS, release);
}

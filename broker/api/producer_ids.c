#include "broker/api/producer_ids.h"

#include "broker/metadata/link.h"
#include "common/base/containers.h"

enum {
    /* Asking early, and at start, lets new producers begin while ZooKeeper is away. */
    REFILL_BELOW = 500,
    RETRY_FIRST_MS = 10,
    RETRY_MAX_MS = 2000,
    TIMEOUT_MS = 5000,
};

struct id_block {
    int64_t next;
    int64_t left;
};

struct producer_ids {
    struct node *node;
    struct link *link;
    struct id_block current, spare;
    struct request *waiting;
    struct timer retry;
    int64_t retry_ms;
};

static void grant(struct request *request, int64_t id)
{
    ((const struct id_order *)request->state)->granted(request, id);
}

static struct request *take_waiting(struct producer_ids *ids)
{
    struct request *request = ids->waiting;

    if (request != NULL)
        ids->waiting = request->next_queued;
    return request;
}

static void refuse_waiting(struct producer_ids *ids)
{
    while (ids->waiting != NULL)
        grant(take_waiting(ids), -1);
}

static void on_block(void *context, void *message, const struct error *err);

static void serve_waiting(struct producer_ids *ids)
{
    while (ids->waiting != NULL && ids->current.left + ids->spare.left > 0) {
        if (ids->current.left == 0) {
            ids->current = ids->spare;
            ids->spare.left = 0;
        }
        ids->current.left--;
        grant(take_waiting(ids), ids->current.next++);
    }
    if (ids->current.left < REFILL_BELOW && ids->spare.left == 0 && !link_busy(ids->link))
        link_send(ids->link, API_ALLOCATE_PRODUCER_IDS,
                  &(struct allocate_producer_ids_request){ids->node->id, ids->node->epoch},
                  TIMEOUT_MS, on_block, ids);
}

static void on_block(void *context, void *message, const struct error *err)
{
    struct producer_ids *ids = context;
    const struct allocate_producer_ids_response *block = message;

    if (err != NULL || block->error_code != ERR_NONE || block->producer_id_len <= 0 ||
        block->producer_id_start < 0 ||
        block->producer_id_start > INT64_MAX - block->producer_id_len) {
        refuse_waiting(ids);
        ids->retry_ms = MIN(MAX(2 * ids->retry_ms, RETRY_FIRST_MS), RETRY_MAX_MS);
        timer_start(&ids->retry, ids->retry_ms);
        return;
    }
    ids->retry_ms = 0;
    ids->spare = (struct id_block){block->producer_id_start, block->producer_id_len};
    serve_waiting(ids);
}

static void on_retry(struct timer *timer)
{
    serve_waiting(CONTAINER_OF(timer, struct producer_ids, retry));
}

static void enqueue(struct request *request)
{
    struct producer_ids *ids = request->service->producer_ids;

    LL_PREPEND2(ids->waiting, request, next_queued);
    serve_waiting(ids);
}

void producer_ids_take(struct request *request)
{
    request_move(request, request->service->node->home, enqueue);
}

struct producer_ids *producer_ids_new(struct node *node)
{
    struct producer_ids *ids = xmalloc(sizeof *ids);

    *ids = (struct producer_ids){
        .node = node, .link = link_new(node, node->home, "producer-ids", LINK_TO_CONTROLLER)};
    timer_init(&ids->retry, node->home, on_retry);
    timer_start(&ids->retry, 0);
    return ids;
}

void producer_ids_free(struct producer_ids *ids)
{
    refuse_waiting(ids);
    timer_stop(&ids->retry);
    link_free(ids->link);
    free(ids);
}

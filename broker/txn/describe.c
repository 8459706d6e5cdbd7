/* describe.c - What DescribeTransactions and ListTransactions show. */
#include "broker/txn/state.h"

/* The last two are Kafka's for moments that nobody sees. A filter may name them all the same. */
static const char *const state_names[] = {
    "Empty",          "Ongoing",       "PrepareCommit", "PrepareAbort",
    "CompleteCommit", "CompleteAbort", "Dead",          "PrepareEpochFence",
};

void txn_describe(const struct txn *txn, struct described_transaction *out, struct arena *arena)
{
    const struct standing *standing = &txn->standing;

    out->state = slice_of(state_names[standing->state]);
    out->timeout_ms = standing->timeout_ms;
    out->start_time_ms = standing->started_wall_ms;
    out->producer_id = standing->producer.id;
    out->producer_epoch = standing->producer.epoch;
    out->topics = places_by_topic(txn->places.items, txn->places.count, arena);
}

static int compare_ids(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

    return (a > b) - (a < b);
}

struct txn_filter txn_filter_of(const struct list_transactions_request *request, int64_t wall_ms,
                                struct arena *arena)
{
    struct int64_list ids = request->producer_ids;
    struct txn_filter filter = {
        .states = request->states.count > 0 ? 0 : ~0U,
        .producer_ids = {arena_array(arena, ids.count, sizeof *ids.items), 0},
        .started_before_wall_ms = request->duration_ms < 0 ? NEVER : wall_ms - request->duration_ms,
        .unknown_states = {arena_array(arena, request->states.count, sizeof(struct slice)), 0},
    };

    EACH(id, ids)
        filter.producer_ids.items[filter.producer_ids.count++] = *id;
    qsort(filter.producer_ids.items, ids.count, sizeof *ids.items, compare_ids);
    EACH(name, request->states) {
        size_t state = 0;

        while (state < ARRAY_LEN(state_names) && !slice_is(*name, state_names[state]))
            state++;
        if (state < ARRAY_LEN(state_names))
            filter.states |= 1U << state;
        else
            filter.unknown_states.items[filter.unknown_states.count++] = *name;
    }
    return filter;
}

static bool passes(const struct standing *standing, const struct txn_filter *filter)
{
    struct int64_list ids = filter->producer_ids;

    return standing->state != TXN_STATE_DEAD && (filter->states & 1U << standing->state) != 0 &&
           standing->started_wall_ms < filter->started_before_wall_ms &&
           (ids.count == 0 || bsearch(&standing->producer.id, ids.items, ids.count,
                                      sizeof *ids.items, compare_ids) != NULL);
}

void txn_list(const struct txn_coordinator *c, const struct txn_filter *filter, struct arena *arena,
              txn_listing *out)
{
    for (const struct txn *txn = c->txns; txn != NULL; txn = txn->hh.next)
        if (passes(&txn->standing, filter))
            VEC_PUSH(*out, (struct listed_transaction){arena_copy(arena, txn_id(txn)),
                                                       txn->standing.producer.id,
                                                       slice_of(state_names[txn->standing.state])});
}

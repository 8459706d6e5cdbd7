/* This is a least-cost flow, solved by shortest paths between brokers. Each partition first gets a
 * best set of its own. An edge from one broker to another is then a partition that could swap the
 * one for the other with its racks as far apart; it costs 1 if that adds a move, and -1 if it takes
 * one back. Passing a replica along a cheapest path keeps the moves the fewest for the loads that
 * result, so when no path evens the loads, or saves a move and leaves them as even, none is left
 * to gain. */
#include "broker/cli/spread.h"

#include "broker/cli/ids.h"

enum {
    COST_MIN = -1,
    COST_MAX = 1,
    NO_SWAP = 2,
    UNREACHED = INT32_MAX,
};

struct edge {
    int32_t offers[COST_MAX - COST_MIN + 1]; /* How many partitions could, at each cost. */
};

/* The end of the cheapest path from one broker to another. */
struct path {
    int32_t cost;
    int32_t length;
    int32_t previous;
    struct spread_item *carrier; /* The partition that makes the last step. */
};

struct solver {
    struct spread spread;
    size_t width; /* The count of brokers, and so of each row below. */
    int32_t *loads;
    int32_t *topic_loads; /* A row for each topic. */
    struct edge *edges;   /* A row for each broker that they leave. */
    struct path *paths;
};

static int32_t *topic_loads_of(const struct solver *solver, const struct spread_item *item)
{
    return &solver->topic_loads[item->topic * solver->width];
}

static struct edge *edges_from(const struct solver *solver, int32_t broker)
{
    return &solver->edges[(size_t)broker * solver->width];
}

static bool may_take(const struct spread_item *item, int32_t broker)
{
    return !ids_have(item->chosen, broker) &&
           (item->allowed.items == NULL || ids_have(item->allowed, broker));
}

static int32_t chosen_in_rack_of(const struct solver *solver, const struct spread_item *item,
                                 int32_t broker)
{
    int32_t count = 0;

    EACH(other, item->chosen)
        count += solver->spread.rack_of[*other] == solver->spread.rack_of[broker];
    return count;
}

static int swap_cost(const struct solver *solver, const struct spread_item *item, int32_t from,
                     int32_t to)
{
    if (!may_take(item, to))
        return NO_SWAP;
    if (solver->spread.rack_of[from] != solver->spread.rack_of[to] &&
        chosen_in_rack_of(solver, item, to) + 1 != chosen_in_rack_of(solver, item, from))
        return NO_SWAP;
    int cost = ids_have(item->held, from) - ids_have(item->held, to);
    return cost != 0 && solver->spread.thrifty ? NO_SWAP : cost;
}

/* Enters the partition in the loads and the edges, or with a `sign` of -1 takes it out. */
static void tally(struct solver *solver, const struct spread_item *item, int sign)
{
    EACH(from, item->chosen) {
        solver->loads[*from] += sign;
        topic_loads_of(solver, item)[*from] += sign;
        for (int32_t to = 0; to < solver->spread.broker_count; to++) {
            int cost = swap_cost(solver, item, *from, to);
            if (cost != NO_SWAP)
                edges_from(solver, *from)[to].offers[cost - COST_MIN] += sign;
        }
    }
}

/* The lowest is taken first. */
static int64_t first_choice_rank(const struct solver *solver, const struct spread_item *item,
                                 int32_t broker)
{
    int64_t crowding = chosen_in_rack_of(solver, item, broker);
    int64_t is_new = !ids_have(item->held, broker);
    int64_t rank =
        solver->spread.thrifty ? is_new * (int64_t)item->wanted + crowding : 2 * crowding + is_new;

    return rank << 32 | topic_loads_of(solver, item)[broker];
}

static void choose_alone(struct solver *solver, struct spread_item *item, struct arena *arena)
{
    item->chosen = ids_new(item->wanted, arena);
    while (item->chosen.count < item->wanted) {
        int32_t best = -1;

        for (int32_t broker = 0; broker < solver->spread.broker_count; broker++)
            if (may_take(item, broker) && (best < 0 || first_choice_rank(solver, item, broker) <
                                                           first_choice_rank(solver, item, best)))
                best = broker;
        INVARIANT(best >= 0);
        item->chosen.items[item->chosen.count++] = best;
    }
    tally(solver, item, 1);
}

static int edge_cost(const struct edge *edge)
{
    int cost = COST_MIN;

    while (cost <= COST_MAX && edge->offers[cost - COST_MIN] == 0)
        cost++;
    return cost;
}

/* Of equal paths it takes the shortest, on which two swaps in one partition cannot clash. */
static bool extend_paths(struct solver *solver, int32_t from)
{
    struct path base = solver->paths[from];
    bool improved = false;

    for (int32_t to = 0; base.cost != UNREACHED && to < solver->spread.broker_count; to++) {
        int step = edge_cost(&edges_from(solver, from)[to]);
        struct path path = {base.cost + step, base.length + 1, from, NULL};
        struct path *known = &solver->paths[to];

        if (step == NO_SWAP || path.cost > known->cost ||
            (path.cost == known->cost && path.length >= known->length))
            continue;
        INVARIANT(path.length < solver->spread.broker_count); /* No cycle saves a move. */
        *known = path;
        improved = true;
    }
    return improved;
}

static void find_paths(struct solver *solver, int32_t source)
{
    for (int32_t broker = 0; broker < solver->spread.broker_count; broker++)
        solver->paths[broker] = (struct path){.cost = broker == source ? 0 : UNREACHED};
    for (bool improved = true; improved;) {
        improved = false;
        for (int32_t from = 0; from < solver->spread.broker_count; from++)
            improved |= extend_paths(solver, from);
    }
}

/* The least loaded broker to which it pays to pass a replica, or -1. */
static int32_t find_taker(const struct solver *solver, int32_t source)
{
    int32_t taker = -1;

    for (int32_t broker = 0; broker < solver->spread.broker_count; broker++) {
        int32_t gap = solver->loads[source] - solver->loads[broker];
        int32_t cost = solver->paths[broker].cost;

        if (cost != UNREACHED && (gap > 1 || (gap == 1 && cost < 0)) &&
            (taker < 0 || solver->loads[broker] < solver->loads[taker]))
            taker = broker;
    }
    return taker;
}

/* It prefers the topic that is most lopsided between the two, so that a new broker gets a part of
 * each topic and not all of one. */
static struct spread_item *find_carrier(const struct solver *solver, int32_t from, int32_t to)
{
    int cost = edge_cost(&edges_from(solver, from)[to]);
    struct spread_item *best = NULL;
    int32_t best_gap = INT32_MIN;

    EACH(item, solver->spread) {
        int32_t gap = topic_loads_of(solver, item)[from] - topic_loads_of(solver, item)[to];

        if (gap > best_gap && ids_have(item->chosen, from) &&
            swap_cost(solver, item, from, to) == cost) {
            best = item;
            best_gap = gap;
        }
    }
    INVARIANT(best != NULL);
    return best;
}

static bool shed_one(struct solver *solver, int32_t source)
{
    struct path *paths = solver->paths;

    find_paths(solver, source);
    int32_t taker = find_taker(solver, source);
    if (taker < 0)
        return false;

    /* All are found before any is changed, while the edges are those that the path was made of. */
    for (int32_t to = taker; to != source; to = paths[to].previous)
        paths[to].carrier = find_carrier(solver, paths[to].previous, to);
    for (int32_t to = taker; to != source; to = paths[to].previous) {
        tally(solver, paths[to].carrier, -1);
        EACH(broker, paths[to].carrier->chosen)
            if (*broker == paths[to].previous)
                *broker = to;
        tally(solver, paths[to].carrier, 1);
    }
    return true;
}

void spread_solve(const struct spread *spread, struct arena *arena)
{
    size_t width = (size_t)spread->broker_count;
    struct solver solver = {
        .spread = *spread,
        .width = width,
        .loads = arena_array(arena, width, sizeof(int32_t)),
        .topic_loads = arena_array(arena, spread->topic_count * width, sizeof(int32_t)),
        .edges = arena_array(arena, width * width, sizeof(struct edge)),
        .paths = arena_array(arena, width, sizeof(struct path)),
    };

    EACH(item, *spread)
        choose_alone(&solver, item, arena);
    for (bool improved = true; improved;) {
        improved = false;
        for (int32_t source = 0; source < spread->broker_count; source++)
            improved |= shed_one(&solver, source);
    }
}

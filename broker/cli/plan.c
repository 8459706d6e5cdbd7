#include "broker/cli/plan.h"

#include "broker/cli/ids.h"
#include "broker/cli/spread.h"

/* A broker with no rack is taken to have one to itself. */
static int32_t *number_racks(struct metadata_broker_list brokers, struct arena *arena)
{
    int32_t *rack_of = arena_array(arena, brokers.count, sizeof *rack_of);

    for (size_t i = 0; i < brokers.count; i++) {
        struct slice rack = brokers.items[i].rack;
        size_t first = 0;

        while (first < i && (rack.len == 0 || !slice_equal(brokers.items[first].rack, rack)))
            first++;
        rack_of[i] = (int32_t)first;
    }
    return rack_of;
}

/* The places in `brokers` of those of the ids that are there. */
static struct int32_list places_of(struct metadata_broker_list brokers, struct int32_list ids,
                                   struct arena *arena)
{
    struct int32_list places = ids_new(ids.count, arena);

    for (size_t i = 0; i < brokers.count && places.count < ids.count; i++)
        if (ids_have(ids, brokers.items[i].node_id))
            places.items[places.count++] = (int32_t)i;
    return places;
}

static struct spread_item item_for(const struct plan *plan, const struct plan_partition *partition,
                                   size_t topic, struct int32_list held, size_t wanted,
                                   struct arena *arena)
{
    struct spread_item item = {topic, places_of(plan->brokers, held, arena), .wanted = wanted};

    if (partition->pinned) {
        item.allowed = item.held;
        item.wanted = item.held.count;
    }
    return item;
}

/* Those that stay keep their order, and come before those that are new. */
static struct int32_list target_of(const struct plan *plan, const struct plan_partition *partition,
                                   struct int32_list places, struct arena *arena)
{
    struct int32_list chosen = ids_new(places.count, arena), target = ids_new(places.count, arena);

    EACH(place, places)
        chosen.items[chosen.count++] = plan->brokers.items[*place].node_id;
    EACH(id, partition->replicas)
        if (ids_have(chosen, *id) && !ids_have(target, *id))
            target.items[target.count++] = *id;
    EACH(id, chosen)
        if (!ids_have(target, *id))
            target.items[target.count++] = *id;
    return target;
}

static void place_replicas(const struct plan *plan, struct spread *spread, struct arena *arena)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct plan_partition *partition = &plan->items[i];

        spread->topic_count += i == 0 || !slice_equal(partition->topic, partition[-1].topic);
        spread->items[i] = item_for(plan, partition, spread->topic_count - 1, partition->replicas,
                                    partition->replica_count, arena);
    }
    spread->thrifty = plan->licence < PLAN_MOVE;
    spread_solve(spread, arena);
    for (size_t i = 0; i < plan->count; i++) {
        struct plan_partition *partition = &plan->items[i];

        partition->target = partition->pinned
                                ? partition->replicas
                                : target_of(plan, partition, spread->items[i].chosen, arena);
    }
}

static void put_first(struct int32_list ids, int32_t id)
{
    size_t at = 0;

    while (ids.items[at] != id)
        at++;
    memmove(ids.items + 1, ids.items, at * sizeof id);
    ids.items[0] = id;
}

/* The same problem again: each partition wants one broker, from among its replicas. */
static void place_leaders(const struct plan *plan, struct spread *spread, struct arena *arena)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct plan_partition *partition = &plan->items[i];
        struct int32_list first = {partition->replicas.items, MIN(partition->replicas.count, 1)};
        struct spread_item replicas = spread->items[i];

        spread->items[i] = item_for(plan, partition, replicas.topic, first, 1, arena);
        if (!partition->pinned)
            spread->items[i].allowed = replicas.chosen;
    }
    spread->thrifty = plan->licence < PLAN_REORDER;
    spread_solve(spread, arena);
    for (size_t i = 0; i < plan->count; i++)
        EACH(place, spread->items[i].chosen) /* One, or none if it is pinned to a dead broker. */
            put_first(plan->items[i].target, plan->brokers.items[*place].node_id);
}

bool plan_make(const struct plan *plan, struct arena *arena, struct error *err)
{
    struct spread spread = {.items = arena_array(arena, plan->count, sizeof(struct spread_item)),
                            .count = plan->count,
                            .rack_of = number_racks(plan->brokers, arena),
                            .broker_count = (int32_t)plan->brokers.count};

    EACH(partition, *plan) {
        INVARIANT(partition->pinned || partition->replica_count > 0);
        if (!partition->pinned && partition->replica_count > plan->brokers.count)
            return fail(err, ERR_INVALID_REPLICATION_FACTOR,
                        "topic '%.*s' needs %zu brokers for its replicas, and would have %zu; add "
                        "a broker or lower its replication factor",
                        SLICE_ARGS(partition->topic), partition->replica_count,
                        plan->brokers.count);
    }
    place_replicas(plan, &spread, arena);
    place_leaders(plan, &spread, arena);
    return true;
}

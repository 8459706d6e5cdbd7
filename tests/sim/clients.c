/* clients.c - The producers and the operator. */
#include "tests/sim/clients.h"

#include "common/protocol/codec.h"
#include "common/zk/paths.h"
#include "tests/sim/ledger.h"
#include "tests/sim/tree.h"

enum {
    TIMEOUT_MS = 1000,
    CREATE_AGAIN_MS = 100,
};

static const struct cluster *some_metadata(void)
{
    return any_broker()->live.cluster;
}

struct host *find_leader(int slot)
{
    const struct cluster *cluster = some_metadata();
    const struct cluster_partition *partition = cluster_partition(
        cluster ? cluster_topic(cluster, slice_of(slots[slot].topic)) : NULL, slots[slot].index);

    return partition != NULL && partition->leader > 0 ? &sim.hosts[partition->leader] : NULL;
}

static void ignore(struct rpc *rpc)
{
    (void)rpc;
}

/* Producers ----------------------------------------------------------------------------------- */

struct production {
    struct rpc *rpc;
    struct copy *copy;
    struct entry entry;
    struct waiter waiter;
};

static void on_appended(void *context)
{
    struct production *production = context;

    if (production->waiter.result == ERR_NONE)
        ledger_acknowledged(production->copy, &production->entry, production->waiter.offset - 1);
    rpc_reply(production->rpc, NULL);
}

static void serve_produce(struct rpc *rpc)
{
    struct copy *copy = server_of(rpc)->copies[(const struct slot *)rpc->request - slots];
    struct production *production = NEW(struct production, rpc, .copy = copy);

    production->waiter = (struct waiter){on_appended, .context = production};
    if (copy != NULL)
        copy_append(copy, &production->entry, &production->waiter);
    else
        rpc_reply(rpc, NULL);
}

/* After the storm, a partition is left alone once its leader has taken a write, so that its logs
 * can come to rest. */
static bool wants_write(int slot)
{
    const struct history *history = ledger_current(slot);

    return !sim.calm || (history != NULL && history->acked_epoch < state_of(history)->leader_epoch);
}

static void produce(void *context)
{
    int slot = between(SLOT_KEPT, SLOT_COUNT - 1);

    for (int32_t burst = one_in(4) ? between(2, 5) : 1; burst > 0 && wants_write(slot); burst--) {
        struct host *leader = find_leader(slot);

        if (leader != NULL)
            rpc_send((struct rpc){clients, leader, &slots[slot], serve_produce, .done = ignore},
                     TIMEOUT_MS);
    }
    after(clients, between(0, plan.write_gap_ms), produce, context);
}

/* The operator -------------------------------------------------------------------------------- */

static void ask_controller(enum api_key api, const void *request)
{
    const struct cluster *cluster = some_metadata();

    if (cluster != NULL && cluster->controller_id != NO_BROKER)
        office_call(
            (struct rpc){clients, &sim.hosts[cluster->controller_id], request, .done = ignore}, api,
            TIMEOUT_MS);
}

static struct int32_list draw_replicas(int32_t count)
{
    struct int32_list ids = {arena_array(&sim.arena, BROKERS_MAX, sizeof(int32_t)), (size_t)count};

    EACH_ID(id) {
        int32_t place = between(0, id - 1);

        ids.items[id - 1] = ids.items[place];
        ids.items[place] = id;
    }
    return ids;
}

static void create_missing(void *context)
{
    bool missing = false;

    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (slots[slot].index != 0 || ledger_current(slot) != NULL)
            continue;
        missing = true;
        struct create_topics_topic *topic =
            NEW(struct create_topics_topic, slice_of(slots[slot].topic),
                slot == SLOT_KEPT ? KEPT_PARTITIONS : 1,
                .replication_factor = (int16_t)plan.config.default_replication_factor);
        ask_controller(API_CREATE_TOPICS,
                       NEW(struct create_topics_request, {topic, 1}, .timeout_ms = TIMEOUT_MS));
    }
    after(clients, missing ? CREATE_AGAIN_MS : 3 * CREATE_AGAIN_MS, create_missing, context);
}

void operator_reassigns(void)
{
    const struct slot *slot = &slots[between(0, SLOT_COUNT - 1)];
    struct reassignment_partition *partition =
        NEW(struct reassignment_partition, .index = slot->index);

    /* No list cancels. Two replicas at least, so that the minimum is never capped. */
    if (!one_in(6))
        partition->replicas = draw_replicas(between(2, 3));
    TRACE("the operator reassigns %s", slot->name);
    ask_controller(API_ALTER_REASSIGNMENTS,
                   NEW(struct alter_reassignments_request, TIMEOUT_MS,
                       {NEW(struct reassignment_topic, slice_of(slot->topic), {partition, 1}), 1}));
}

void operator_deletes(void)
{
    struct delete_topics_topic *topic =
        NEW(struct delete_topics_topic, .name = slice_of(slots[SLOT_DOOMED].topic));

    TRACE("the operator deletes a topic");
    ask_controller(API_DELETE_TOPICS,
                   NEW(struct delete_topics_request, {topic, 1}, .timeout_ms = TIMEOUT_MS));
}

void operator_elects(void)
{
    TRACE("the operator asks for the preferred leaders");
    ask_controller(API_ELECT_LEADERS, NEW(struct elect_leaders_request, .timeout_ms = TIMEOUT_MS));
}

void clients_begin(void)
{
    after(clients, CREATE_AGAIN_MS, create_missing, NULL);
    after(clients, CREATE_AGAIN_MS, produce, NULL);
}

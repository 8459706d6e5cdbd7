#include "broker/txn/transactions.h"

#include "broker/steward/stewards.h"
#include "broker/txn/courier.h"
#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/base/metrics.h"
#include "common/base/topic_name.h"

struct transactions {
    struct node *node;
    struct stewards *stewards;
    VEC(struct courier *) couriers; /* One for each worker. */
};

static void count(enum txn_milestone milestone)
{
    if (milestone == TXN_TIMED_OUT) {
        metric_add(METRIC_TXN_TIMEOUTS, 1);
        return;
    }
    metric_add(METRIC_TXN_OPEN, milestone == TXN_BEGAN ? 1 : -1);
    if (milestone != TXN_BEGAN && milestone != TXN_RELEASED)
        metric_add(milestone == TXN_COMMITTED ? METRIC_TXN_COMMITS : METRIC_TXN_ABORTS, 1);
}

/* One coordinator ----------------------------------------------------------------------------- */

static struct courier *courier_of(const struct steward *steward)
{
    const struct transactions *all = steward->spec.owner;

    return all->couriers.items[stewards_worker_of(all->node, steward->spec.index)];
}

/* Each event lies between these two. */
static struct txn_moment begin_event(const struct steward *steward)
{
    return (struct txn_moment){clock_monotonic_ms(), clock_wall_ms(),
                               node_cluster(steward->spec.node)};
}

static void end_event(struct steward *steward, struct txn_moment now);

static void on_delivered(void *sender, void *errand, struct topic_outcome_list outcomes)
{
    struct steward *steward = sender;
    struct txn_moment now = begin_event(steward);

    txn_marked(steward->machine, errand, outcomes, now);
    end_event(steward, now);
}

static void carry_out(struct steward *steward, const struct txn_effect *effect)
{
    struct txn_visit *visit;

    switch (effect->kind) {
    case TXN_ANSWER:
        visit = CONTAINER_OF(effect->call, struct txn_visit, call);
        visit->done(visit);
        break;
    case TXN_APPEND:
        steward_append(steward, effect->records, effect->record_count, effect->write);
        break;
    case TXN_MARK:
        courier_send(courier_of(steward), effect->broker_id,
                     (struct delivery){effect->marker, steward, effect->errand, on_delivered});
        break;
    }
}

static void end_event(struct steward *steward, struct txn_moment now)
{
    struct txn_effect effect;

    cluster_release(now.cluster);
    while (txn_next_effect(steward->machine, &effect))
        carry_out(steward, &effect);
    steward_wake_by(steward, txn_wake_at_ms(steward->machine));
}

static void *create(const struct steward *steward)
{
    const struct steward_spec *spec = &steward->spec;

    return txn_coordinator_new(&(struct txn_coordinator_spec){
        spec->node->config, spec->index, spec->leader_epoch, logging_write, count});
}

static bool replay(void *machine, const struct batch *batch, const struct record *record,
                   struct error *err)
{
    return (batch->attributes & BATCH_CONTROL) != 0 || txn_replay(machine, record, err);
}

static void destroy(void *machine)
{
    txn_coordinator_free(machine);
}

static void start(struct steward *steward)
{
    struct txn_moment now = begin_event(steward);

    txn_start(steward->machine, now);
    txn_see_cluster(steward->machine, steward->spec.leader_epoch, now); /* It may have risen. */
    end_event(steward, now);
}

static void written(struct steward *steward, void *write, enum error_code code)
{
    struct txn_moment now = begin_event(steward);

    txn_written(steward->machine, write, code, now);
    end_event(steward, now);
}

static void review(struct steward *steward)
{
    struct txn_moment now = begin_event(steward);

    courier_review(courier_of(steward), now.cluster);
    txn_see_cluster(steward->machine, steward->spec.leader_epoch, now);
    end_event(steward, now);
}

static void tick(struct steward *steward)
{
    struct txn_moment now = begin_event(steward);

    txn_tick(steward->machine, now);
    end_event(steward, now);
}

static void resign(struct steward *steward)
{
    struct txn_moment now = begin_event(steward);

    courier_recall(courier_of(steward), steward);
    txn_resign(steward->machine);
    end_event(steward, now);
}

static const struct steward_kind kind = {
    .topic = TOPIC_TRANSACTION_STATE,
    .create = create,
    .replay = replay,
    .destroy = destroy,
    .start = start,
    .written = written,
    .review = review,
    .tick = tick,
    .resign = resign,
};

/* All of them --------------------------------------------------------------------------------- */

int32_t transactions_coordinator(const struct cluster *cluster, struct slice transactional_id)
{
    const struct cluster_partition *partition =
        cluster_partition(cluster_topic(cluster, slice_of(kind.topic)),
                          stewards_partition_of(cluster, kind.topic, transactional_id));

    return partition != NULL ? partition->leader : NO_BROKER;
}

static void arrive(struct task *task)
{
    struct txn_visit *visit = CONTAINER_OF(task, struct txn_visit, task);
    const struct transactions *all = visit->transactions;
    struct steward *steward =
        visit->partition >= 0 ? stewards_find(all->stewards, visit->partition) : NULL;

    if (steward == NULL || steward_readiness(steward) != ERR_NONE) {
        enum error_code flaw = txn_call_flaw(&visit->call, all->node->config);

        visit->call.error = flaw != ERR_NONE ? flaw : steward_readiness(steward);
        visit->call.wants_id = false;
        visit->done(visit);
        return;
    }
    struct txn_moment now = begin_event(steward);
    txn_submit(steward->machine, &visit->call, now);
    end_event(steward, now);
}

void transactions_submit(struct transactions *transactions, struct txn_visit *visit)
{
    struct node *node = transactions->node;
    struct cluster *cluster = node_cluster(node);

    visit->task = (struct task){.run = arrive};
    visit->transactions = transactions;
    visit->partition = stewards_partition_of(cluster, kind.topic, visit->call.transactional_id);
    cluster_release(cluster);
    loop_post(node->workers.items[stewards_worker_of(node, MAX(visit->partition, 0))],
              &visit->task);
}

bool transactions_list(const struct transactions *transactions, size_t worker,
                       const struct txn_filter *filter, struct arena *arena, txn_listing *out)
{
    struct steward_list here = stewards_on(transactions->stewards, worker);
    bool whole = true;

    EACH(steward, here) {
        enum error_code readiness = steward_readiness(*steward);

        if (readiness == ERR_NONE)
            txn_list((*steward)->machine, filter, arena, out);
        whole &= readiness != ERR_COORDINATOR_LOAD_IN_PROGRESS;
    }
    return whole;
}

void transactions_review(struct transactions *transactions)
{
    stewards_review(transactions->stewards);
}

struct transactions *transactions_new(struct node *node, struct replicas *replicas)
{
    struct transactions *transactions = xmalloc(sizeof *transactions);

    *transactions = (struct transactions){
        .node = node, .stewards = stewards_new(node, replicas, &kind, transactions)};
    EACH(worker, node->workers)
        VEC_PUSH(transactions->couriers, courier_new(node, *worker));
    return transactions;
}

static void free_courier(void *courier)
{
    courier_free(courier);
}

void transactions_stop(struct transactions *transactions)
{
    stewards_stop(transactions->stewards);
    for (size_t i = 0; i < transactions->couriers.count; i++)
        loop_call(transactions->node->workers.items[i], free_courier,
                  transactions->couriers.items[i]);
    VEC_FREE(transactions->couriers);
}

void transactions_free(struct transactions *transactions)
{
    if (transactions != NULL)
        stewards_free(transactions->stewards);
    free(transactions);
}

/* markers.c - Gets a decided transaction's marker into each of its partitions, in rounds. */
#include "broker/txn/state.h"
#include "common/base/topic_name.h"

enum {
    /* Rounds this far apart have outlasted any ordinary failover. */
    COMPLAIN_AT_RETRY_MS = 640
};

struct txn_errand {
    struct txn *txn;
    int32_t broker_id;
    struct txn_marker marker;
    VEC(struct place) places;
    VEC(int32_t) leader_epochs;
    struct arena arena;
    struct txn_errand *next;
};

static const struct cluster_partition *look_up(const struct cluster *cluster, struct slice topic,
                                               int32_t index)
{
    return cluster_partition(cluster_topic(cluster, topic), index);
}

/* A snapshot from before this coordinator's election may lack a topic for being too old. */
static bool shows_deletions(const struct txn_coordinator *c)
{
    const struct cluster_partition *own =
        look_up(c->now.cluster, slice_of(TOPIC_TRANSACTION_STATE), c->spec.partition);

    return own != NULL && own->leader_epoch >= c->spec.epoch;
}

static struct txn_errand *errand_to(struct txn *txn, int32_t broker_id)
{
    struct txn_errand *errand;

    LL_SEARCH_SCALAR(txn->errands, errand, broker_id, broker_id);
    if (errand == NULL) {
        errand = xmalloc(sizeof *errand);
        *errand = (struct txn_errand){.txn = txn, .broker_id = broker_id};
        LL_PREPEND(txn->errands, errand);
    }
    return errand;
}

static void errand_send(struct txn_coordinator *c, struct txn_errand *errand)
{
    const struct txn *txn = errand->txn;

    errand->marker = (struct txn_marker){
        .producer_id = txn->standing.producer.id,
        .producer_epoch = txn->standing.producer.epoch,
        .committed = txn->standing.state == TXN_STATE_PREPARE_COMMIT,
        .topics = places_by_topic(errand->places.items, errand->places.count, &errand->arena),
        .coordinator_epoch = c->spec.epoch,
        .leader_epochs = {errand->leader_epochs.items, errand->leader_epochs.count},
        .serial = ++c->marker_serial,
        .repeated = txn->marker_lost,
    };
    VEC_PUSH(c->effects, (struct txn_effect){.kind = TXN_MARK,
                                             .errand = errand,
                                             .marker = &errand->marker,
                                             .broker_id = errand->broker_id});
}

static void errand_free(struct txn_errand *errand)
{
    LL_DELETE(errand->txn->errands, errand);
    VEC_FREE(errand->places);
    VEC_FREE(errand->leader_epochs);
    arena_free(&errand->arena);
    free(errand);
}

void txn_drop_errands(struct txn *txn)
{
    while (txn->errands != NULL)
        errand_free(txn->errands);
}

static void end_round(struct txn_coordinator *c, struct txn *txn)
{
    if (txn->places.count == 0)
        return;
    txn_back_off(c, txn);
    if (txn->retry_ms == COMPLAIN_AT_RETRY_MS)
        c->spec.log("WARN", "the transaction of %.*s cannot end until %.*s-%d takes its marker",
                    SLICE_ARGS(txn_id(txn)), SLICE_ARGS(txn->places.items->topic),
                    txn->places.items->index);
}

void txn_send_markers(struct txn_coordinator *c, struct txn *txn)
{
    EACH(place, txn->places) {
        const struct cluster_partition *partition =
            look_up(c->now.cluster, place->topic, place->index);

        if (partition == NULL) {
            place->done = shows_deletions(c);
        } else if (cluster_broker(c->now.cluster, partition->leader) != NULL) {
            struct txn_errand *errand = errand_to(txn, partition->leader);

            VEC_PUSH(errand->places, *place);
            VEC_PUSH(errand->leader_epochs, partition->leader_epoch);
        }
    }
    places_drop_done(&txn->places);
    for (struct txn_errand *errand = txn->errands; errand != NULL; errand = errand->next)
        errand_send(c, errand);
    if (txn->errands == NULL)
        end_round(c, txn);
}

/* A partition that has seen a later epoch of the producer has nothing of this one left open. Any
 * other refusal passes, if only because this coordinator turns out to have been replaced. */
static bool settles(int code)
{
    return code == ERR_NONE || code == ERR_INVALID_PRODUCER_EPOCH;
}

void txn_marked(struct txn_coordinator *c, struct txn_errand *errand,
                struct topic_outcome_list outcomes, struct txn_moment now)
{
    struct txn *txn = errand->txn;

    c->now = now;
    txn->marker_lost |= outcomes.count == 0;
    EACH(topic, outcomes) {
        EACH(outcome, topic->partitions) {
            struct place *place = places_find(txn->places, topic->name, outcome->index);

            if (place != NULL)
                place->done = settles(outcome->error_code);
        }
    }
    places_drop_done(&txn->places);
    errand_free(errand);
    if (txn->errands == NULL)
        end_round(c, txn);
    txn_advance(c, txn);
}

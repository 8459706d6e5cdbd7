/* orders.c - Carries out a controller's requests.
 *
 * Stands in for broker/replica/orders.c and broker/api/control.c. */
#include "common/protocol/codec.h"
#include "tests/sim/broker.h"
#include "tests/sim/ledger.h"
#include "tests/sim/txn.h"

static enum error_code admit(struct broker *broker, struct stamp stamp)
{
    enum error_code code = fence_admit(&broker->live.fence, stamp);

    if (code != ERR_NONE) {
        TRACE("refuses an order of controller epoch %d: %s", stamp.controller_epoch,
              error_name(code));
        tally(code == ERR_STALE_BROKER_EPOCH ? TALLY_STALE_BROKER : TALLY_STALE_CONTROLLER);
        return code;
    }
    ledger_admitted(broker, stamp.controller_epoch, stamp.broker_epoch);
    if (broker->lossy) {
        TRACE("takes an order of controller epoch %d to mean that its loss is recorded",
              stamp.controller_epoch);
        broker->lossy = false;
        ledger_loss_forgotten(broker);
        registration_review(broker);
    }
    return ERR_NONE;
}

static enum error_code obey(struct broker *broker, const struct leader_and_isr_topic *topic,
                            const struct leader_and_isr_partition *order)
{
    struct replica blank = replica_new(broker->id, 0, 0);
    enum error_code code = replica_check_order(&blank, order);
    int slot = slot_of(topic->name, order->index);
    struct copy *copy = broker->copies[slot];

    if (code != ERR_NONE)
        return code;
    if (copy != NULL && is_offline(broker, slot))
        return ERR_KAFKA_STORAGE_ERROR;
    broker->live.offline_slots &= ~(1U << slot); /* A new log goes to a directory that works. */
    if (copy == NULL)
        copy = copy_create(broker, slot, ledger_find(slot, topic->topic_id));
    if (uuid_equal(copy->history->topic_id, topic->topic_id))
        return copy_obey(copy, order);
    TRACE("%s: has the log of another topic id", slots[slot].name);
    copy_stop(copy);
    return ERR_INCONSISTENT_TOPIC_ID;
}

static const void *lead_and_follow(struct broker *broker, const struct leader_and_isr_request *in)
{
    struct leader_and_isr_response *out = MESSAGE_NEW(&sim.arena, leader_and_isr_response);

    out->error_code = (int16_t)admit(broker, STAMP_OF(in));
    if (out->error_code != ERR_NONE)
        return out;
    out->topics = MESSAGE_LIST(&sim.arena, leader_and_isr_topic_result, in->topics.count);
    for (size_t i = 0; i < in->topics.count; i++) {
        const struct leader_and_isr_topic *topic = &in->topics.items[i];
        struct leader_and_isr_partition_result_list results =
            MESSAGE_LIST(&sim.arena, leader_and_isr_partition_result, topic->partitions.count);

        out->topics.items[i] = (struct leader_and_isr_topic_result){topic->topic_id, results};
        EACH(order, topic->partitions)
            *results.items++ = (struct leader_and_isr_partition_result){
                topic->name, order->index, (int16_t)obey(broker, topic, order)};
    }
    return out;
}

/* Either it says so, or it speaks of another topic by the same name. */
static bool ends(const struct update_metadata_topic *update, const struct cluster_topic *known)
{
    return known != NULL && update->partitions.count > 0 &&
           uuid_equal(update->topic_id, known->id) ==
               (update->partitions.items[0].leader == LEADER_DURING_DELETE);
}

static const void *update_metadata(struct broker *broker, const struct update_metadata_request *in)
{
    struct update_metadata_response *out = MESSAGE_NEW(&sim.arena, update_metadata_response);
    struct cluster *before = broker->live.cluster;

    out->error_code = (int16_t)admit(broker, STAMP_OF(in));
    if (out->error_code != ERR_NONE)
        return out;
    broker->live.cluster = cluster_update(before, in);
    EACH(update, in->topics)
        if (ends(update, cluster_topic(before, update->name)))
            shard_tell_deleted(broker, update->name);
    cluster_release(before);
    proposer_see_cluster(broker);
    return out;
}

static const void *stop_replicas(struct broker *broker, const struct stop_replica_request *in)
{
    struct stop_replica_response *out = MESSAGE_NEW(&sim.arena, stop_replica_response);

    out->error_code = (int16_t)admit(broker, STAMP_OF(in));
    if (out->error_code != ERR_NONE)
        return out;
    EACH(topic, in->topics) {
        EACH(order, topic->partitions) {
            struct copy *copy = broker->copies[slot_of(topic->name, order->index)];

            if (copy == NULL || !uuid_equal(copy->history->topic_id, topic->topic_id) ||
                !replica_may_stop(&copy->replica, order->leader_epoch))
                continue;
            copy_stop(copy);
            if (!order->delete_partition || is_offline(broker, copy->slot))
                continue;
            TRACE("%s: erases its log", slots[copy->slot].name);
            ledger_erasing(copy, order->leader_epoch);
            copy_erase(copy);
        }
    }
    if (broker->live.offline_slots != 0)
        out->error_code = ERR_KAFKA_STORAGE_ERROR;
    return out;
}

static struct list_offsets_partition_result log_end(const struct copy *copy, int32_t index)
{
    if (copy == NULL)
        return (struct list_offsets_partition_result){.index = index,
                                                      .error_code = ERR_UNKNOWN_TOPIC_OR_PARTITION};
    return (struct list_offsets_partition_result){
        .index = index,
        .error_code = is_offline(copy->broker, copy->slot) ? ERR_KAFKA_STORAGE_ERROR : ERR_NONE,
        .offset = copy_end(copy),
        .leader_epoch = epochs_at(&copy->epochs, copy_end(copy) - 1)};
}

static const void *tell_log_ends(struct broker *broker, const struct list_offsets_request *in)
{
    struct list_offsets_response *out = MESSAGE_NEW(&sim.arena, list_offsets_response);

    out->topics = MESSAGE_LIST(&sim.arena, list_offsets_topic_result, in->topics.count);
    for (size_t i = 0; i < in->topics.count; i++) {
        const struct list_offsets_topic *topic = &in->topics.items[i];
        struct list_offsets_partition_result_list results =
            MESSAGE_LIST(&sim.arena, list_offsets_partition_result, topic->partitions.count);

        out->topics.items[i] = (struct list_offsets_topic_result){topic->name, results};
        EACH(asked, topic->partitions)
            *results.items++ =
                log_end(broker->copies[slot_of(topic->name, asked->index)], asked->index);
    }
    return out;
}

static void serve(void *context)
{
    struct rpc *rpc = context;
    const struct order *order = rpc->request;
    struct broker *broker = server_of(rpc);

    if (order->api == API_LEADER_AND_ISR)
        rpc_reply(rpc, lead_and_follow(broker, order->request));
    else if (order->api == API_UPDATE_METADATA)
        rpc_reply(rpc, update_metadata(broker, order->request));
    else if (order->api == API_STOP_REPLICA)
        rpc_reply(rpc, stop_replicas(broker, order->request));
    else
        rpc_reply(rpc, tell_log_ends(broker, order->request));
    shard_review(broker);
    txn_shard_review(broker);
}

void orders_serve(struct rpc *rpc)
{
    if (fence_is_set(&server_of(rpc)->live.fence))
        serve(rpc);
    else
        after(rpc->to, between(0, 10), serve, rpc);
}

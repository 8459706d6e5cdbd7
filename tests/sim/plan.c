#include "tests/sim/plan.h"

#include "common/base/topic_name.h"
#include "common/zk/paths.h"

#define SLOT(topic, index)                                                                   \
    {                                                                                        \
        topic, index, topic "-" #index, PATH_TOPICS "/" topic "/partitions/" #index "/state" \
    }

const struct slot slots[SLOT_COUNT] = {
    SLOT(TOPIC_CONSUMER_OFFSETS, 0),
    SLOT(TOPIC_TRANSACTION_STATE, 0),
    SLOT("kept", 0),
    SLOT("kept", 1),
    SLOT("doomed", 0),
};

struct plan plan;

int slot_of(struct slice topic, int32_t index)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (slots[slot].index == index && slice_is(topic, slots[slot].topic))
            return slot;
    sim_fail("rule 7", "%.*s-%d was never created", SLICE_ARGS(topic), index);
}

/* Timeouts are short, so that many run out in a few simulated seconds. */
static const struct config fixed = {
    .inter_broker_listener = "PLAINTEXT",
    .request_timeout_ms = 1500,
    .delete_topic_enable = true,
    .leader_imbalance_check_interval_ms = 2000,
    .replica_fetch_wait_max_ms = 400,
    .replica_fetch_backoff_ms = 200,
    .replica_socket_timeout_ms = 1500,
    .group_min_session_timeout_ms = 1,
    .group_max_session_timeout_ms = INT32_MAX,
    .group_initial_rebalance_delay_ms = 100,
    .group_max_size = INT32_MAX,
    .offsets_retention_ms = INT32_MAX,
    .offsets_retention_check_interval_ms = 5000,
    .offsets_commit_timeout_ms = 1000,
    .transaction_max_timeout_ms = INT32_MAX,
    .transaction_sweep_interval_ms = 1000,
    .topic_defaults.max_message_bytes = 1 << 20,
};

/* Each kind of trouble is absent from some seeds, since one can hide what another would show. */
static int32_t draw_odds(int32_t low, int32_t high)
{
    return one_in(3) ? 0 : between(low, high);
}

void plan_draw(void)
{
    struct config *config = &plan.config;

    plan = (struct plan){.config = fixed};
    plan.broker_count = between(3, BROKERS_MAX);
    plan.storm_ms = between(2000, 8000);
    plan.write_gap_ms = between(20, 200);
    plan.fetch_max_records = one_in(3) ? between(1, 4) : 100;
    plan.syncs_every_record = one_in(6);
    plan.delay_odds = draw_odds(15, 300);
    plan.break_odds = draw_odds(30, 500);
    plan.zk_loss_odds = draw_odds(5, 50);

    config->default_replication_factor = one_in(4) ? 2 : 3;
    config->offsets_topic_replication_factor = config->default_replication_factor;
    config->transaction_topic_replication_factor = config->default_replication_factor;
    config->transactional_id_expiration_ms = one_in(4) ? between(500, 2000) : INT32_MAX;
    config->topic_defaults.min_insync_replicas = one_in(3) ? 1 : 2;
    config->topic_defaults.unclean_leader_election = one_in(10);
    config->auto_leader_rebalance = one_in(2);
    config->zookeeper_session_timeout_ms = between(600, 2000);
    config->replica_lag_time_max_ms = between(100, 1500);
    TRACE("%d brokers, %d replicas, a minimum of %d%s%s", plan.broker_count,
          config->default_replication_factor, config->topic_defaults.min_insync_replicas,
          config->topic_defaults.unclean_leader_election ? ", unclean elections" : "",
          plan.syncs_every_record ? ", flush.messages=1" : "");
}

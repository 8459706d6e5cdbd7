/* topics.h - Makes topics, and follows their partitions' leaders and ISRs.
 *
 * Broker ids are written as "1,3,2".
 *
 * Thread: the test's.
 */
#pragma once

#include "common/protocol/messages.h"

struct topic_partition {
    const char *topic;
    int32_t index;
};

/* The partition that most tests are about. */
#define ORDERS ((struct topic_partition){"orders", 0})

struct int32_list ids_parse(const char *ids);
const char *ids_text(struct int32_list ids);

/* `assignment` has each partition's replicas, as in "1,2 2,3", and `settings` is as for a broker.
 * Either may be NULL. */
struct create_topics_request *new_create_topic(const char *name, const char *assignment,
                                               const char *settings);

/* Asks the controller. */
struct create_topics_result *create_topic_result(const struct create_topics_request *request);

/* These wait until each partition is led by its first replica, with all replicas in the ISR. */
void topic_create(const char *name, const char *assignment, const char *settings);
void topic_create_spread(const char *name, int partitions, int replication_factor);
void topic_await(const char *name, int partitions);

/* Asks the controller for `partitions` in all, and does not wait for their leaders. */
struct create_partitions_request *new_create_partitions(const char *name, int partitions);
int16_t topic_grow(const char *name, int partitions);

/* As ZooKeeper has them. The id of an unknown topic is zero. */
struct uuid topic_id_of(const char *name);
struct int32_list replicas_of(struct topic_partition partition);

struct partition_status {
    int32_t leader;
    int32_t leader_epoch; /* -1 if there is no state znode. */
    int32_t controller_epoch;
    int32_t partition_epoch;
    struct int32_list isr;
    const char *summary; /* As in "leader 3, ISR 2,3", with the ids sorted. */
};

struct partition_status status_of(struct topic_partition partition);

/* Waits until ZooKeeper and every responsive broker show this leader and this ISR, in sorted
 * order, and the leader and its responsive followers have taken up their roles. */
#define AWAIT_LEADER(partition, leader, isr) \
    await_leader(__FILE__, __LINE__, partition, leader, isr)
void await_leader(const char *file, int line, struct topic_partition partition, int leader,
                  const char *isr);

/* Returns once the controller has dealt with all that it knew of, so that a test can say what it
 * did not do. */
void controller_settle(void);

/* What one broker tells clients. */
struct metadata_request *new_metadata(const char *topic, bool auto_create);
struct metadata_topic *metadata_of(int broker, const char *topic);

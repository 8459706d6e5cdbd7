/* groups.h - A group as its coordinator tells of it, and as ZooKeeper shows it.
 *
 * Thread: the test's.
 */
#pragma once

#include "tests/support/topics.h"

/* Broker settings that put every group in OFFSETS, and let it form and time out quickly. */
#define QUICK_GROUPS                                                     \
    "offsets.topic.num.partitions=1 group.initial.rebalance.delay.ms=0 " \
    "group.min.session.timeout.ms=100 "

/* Create it with topic_create to choose the coordinator and its successors. */
#define OFFSETS ((struct topic_partition){"__consumer_offsets", 0})

/* Waits until a responsive broker is the coordinator and has loaded the group. */
int coordinator_of(const char *group);
void *coordinator_call(const char *group, enum api_key api, int version, const void *request);

struct string_list names_parse(const char *names); /* As in "orders refunds". */

struct described_group *group_describe(const char *group);
const char *group_state(const char *group);
int16_t group_delete(const char *group);

/* From outside the group, as a tool commits. */
struct offset_commit_request *new_commit(const char *group, struct topic_partition partition,
                                         int64_t offset);
int16_t only_outcome(struct topic_outcome_list topics);
int16_t commit_result(const struct offset_commit_response *response);
int16_t commit(const char *group, struct topic_partition partition, int64_t offset);

/* The request is good for every version. */
struct offset_fetch_request *new_offset_fetch(const char *group, struct topic_partition partition);
struct offset_fetch_partition_result *
offset_fetch_result(const struct offset_fetch_response *response);
int64_t committed(const char *group, struct topic_partition partition); /* -1 if there is none. */

/* The group's error if it has one, and otherwise the partition's. */
int16_t offset_delete(const char *group, struct topic_partition partition);

/* The path of `rest`, such as "/ids", in the view of the group whose znode has this name. */
const char *view_path(const char *name, const char *rest);

/* The last trigger, as in "1 member: member X left", where 1 is the generation that it ends. */
const char *trigger_of(const char *name);

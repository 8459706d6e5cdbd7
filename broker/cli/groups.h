/* groups.h - What the `rookery groups` commands share. */
#pragma once

#include "broker/cli/operands.h"
#include "broker/cli/output.h"
#include "broker/cli/partitions.h"

/* As operands_each. */
bool groups_each(struct invocation *invocation, operand_action *action, json_t *rows,
                 struct error *err);

#define GROUP_STATE_ABSENT "Dead"

const struct described_group *group_ask_state(struct client *client, struct slice group,
                                              int32_t *coordinator_id, struct error *err);
const struct offset_fetch_response *group_ask_offsets(struct client *client, struct slice group,
                                                      struct error *err);

/* Adds each partition that has an offset. */
void group_offsets_collect(const struct offset_fetch_response *committed,
                           struct partition_set *set);

/* The offset of each partition in the sorted set, or OFFSET_NONE. */
int64_t *group_offsets_of(const struct offset_fetch_response *committed,
                          const struct partition_set *set, struct arena *arena);

bool run_groups_list(struct invocation *invocation, struct error *err);
bool run_groups_describe(struct invocation *invocation, struct error *err);
bool run_groups_rebalance(struct invocation *invocation, struct error *err);
bool run_groups_reset_offsets(struct invocation *invocation, struct error *err);
bool run_groups_delete(struct invocation *invocation, struct error *err);

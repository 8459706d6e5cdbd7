/* drafts.h - What CreateTopics and CreatePartitions share. Private.
 *
 * For each topic of a request, its API writes a draft: the topic's znode as it is to be. topics.c
 * stores it, and the call is answered once the live brokers have applied all of its drafts.
 */
#pragma once

#include "controller/state.h"

/* What is left to one request. */
struct budget {
    size_t partitions, replicas;
};

/* An API whose requests list topics to draft. An `index` is a place in that list. */
struct drafter {
    struct draft_terms (*terms)(const struct controller_call *call);
    struct slice (*name)(const struct controller_call *call, size_t index);

    /* Makes a response in which no topic has failed. */
    void (*respond)(struct controller_call *call);
    void (*set_error)(struct controller_call *call, size_t index, enum error_code code,
                      const char *message);
    bool (*write)(struct machine *machine, struct controller_call *call, size_t index,
                  struct budget *budget, struct draft *draft, struct error *err);

    const char *duplicate_message;
    bool builds_on_topic; /* So it waits for any draft that the topic already has. */
};

extern const struct drafter create_topics_drafter, create_partitions_drafter;

/* Gives the draft `total` partitions: any that `topic` has, and the rest without replicas yet.
 * `topic` is NULL for a new one. */
bool draft_reserve(struct draft *draft, const struct topic *topic, size_t total,
                   size_t replication_factor, struct budget *budget, struct error *err);

/* Gives the new partitions their replicas, on live brokers. */
bool draft_place(struct machine *machine, struct draft *draft, int32_t replication_factor,
                 struct error *err);
void draft_assign(struct draft *draft, size_t partition, struct int32_list replicas);

/* The last step. */
bool draft_encode(struct draft *draft, struct uuid id, struct error *err);

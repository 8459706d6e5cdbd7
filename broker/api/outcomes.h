/* outcomes.h - Lays out the answer that gives each partition of a request an error code. */
#pragma once

#include "common/base/arena.h"
#include "common/protocol/messages.h"

/* Each has ERR_NONE. The names are borrowed. */
static inline struct topic_outcome_list outcomes_for(struct topic_partitions_list asked,
                                                     struct arena *arena)
{
    struct topic_outcome_list topics = MESSAGE_LIST(arena, topic_outcome, asked.count);

    for (size_t t = 0; t < asked.count; t++) {
        struct int32_list indexes = asked.items[t].partitions;

        topics.items[t].name = asked.items[t].name;
        topics.items[t].partitions = MESSAGE_LIST(arena, partition_outcome, indexes.count);
        for (size_t i = 0; i < indexes.count; i++)
            topics.items[t].partitions.items[i].index = indexes.items[i];
    }
    return topics;
}

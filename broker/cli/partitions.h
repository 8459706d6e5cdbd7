/* partitions.h - A sorted set of partitions, and the offsets that their leaders give for them.
 *
 * Owns: its array, which VEC_FREE frees. The names are borrowed.
 */
#pragma once

#include "broker/cli/client.h"
#include "broker/cli/values.h"

enum {
    OFFSET_NONE = -1,
    OFFSET_UNANSWERED = -2,
};

struct partition_name {
    struct slice topic;
    int32_t index;
};

struct partition_set {
    struct partition_name *items;
    size_t count;
    size_t capacity;
};

int partition_names_compare(const struct partition_name *a, const struct partition_name *b);

/* Adds what a --topic names. Fails if there is no such topic. */
bool partitions_add_choice(struct client *client, struct partition_set *set,
                           struct topic_choice choice, struct error *err);

/* Call it after the last VEC_PUSH, and before anything below. It drops repeats. */
void partitions_sort(struct partition_set *set);

/* The partition's place in the set, or SIZE_MAX. */
size_t partitions_find(const struct partition_set *set, struct slice topic, int32_t index);

/* How many partitions, from the one at `first` on, are of its topic. */
size_t partitions_run_length(const struct partition_set *set, size_t first);

/* As requests name them. */
struct topic_partitions_list partitions_by_topic(const struct partition_set *set,
                                                 struct arena *arena);

/* Asks each leader what ListOffsets says of `timestamp`, in at most `attempts` rounds. `*offsets`
 * gets one for each partition even on failure, when some are OFFSET_UNANSWERED. */
bool partitions_list_offsets(struct client *client, const struct partition_set *set,
                             int64_t timestamp, int attempts, struct arena *arena,
                             int64_t **offsets, struct error *err);

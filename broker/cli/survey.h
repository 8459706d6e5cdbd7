/* survey.h - The brokers and partitions of a cluster at one moment, with the moves under way.
 *
 * Owns: nothing. It lives in the arena that it is given and in the client's answers.
 */
#pragma once

#include "broker/cli/ids.h"
#include "broker/cli/partitions.h"

struct surveyed_partition {
    struct partition_name name;
    int32_t leader;
    struct int32_list replicas; /* During a move, the old and the new. */
    struct int32_list isr;
    bool moving;
    struct int32_list adding;
    struct int32_list removing;
    struct int32_list target; /* The replicas once any move has ended. Never empty. */
};

SCHEMA_LIST(surveyed_partition, struct surveyed_partition);

struct surveyed_topic {
    struct slice name;
    bool internal;
    struct surveyed_partition_list partitions;
};

SCHEMA_LIST(surveyed_topic, struct surveyed_topic);

/* Each list is sorted. */
struct survey {
    struct metadata_broker_list brokers; /* The live ones. */
    int32_t controller_id;
    struct surveyed_topic_list topics;
    struct surveyed_partition_list partitions;
    bool knows_moves;
};

/* Only the controller can tell of moves. */
enum survey_moves {
    MOVES_IF_KNOWN,
    MOVES_REQUIRED,
};

bool survey_take(struct client *client, enum survey_moves moves, struct arena *arena,
                 struct survey *survey, struct error *err);

/* One that is fit to plan from. */
bool survey_take_settled(struct client *client, struct arena *arena, struct survey *survey,
                         struct error *err);

/* These give NULL if there is none. */
const struct metadata_broker *survey_broker(const struct survey *survey, int32_t id);
const struct surveyed_topic *survey_topic(const struct survey *survey, struct slice name,
                                          struct error *err);
const struct surveyed_partition *survey_partition(const struct survey *survey,
                                                  struct partition_name name, struct error *err);

/* The first of them that is down, or NO_BROKER. */
int32_t survey_first_down(const struct survey *survey, struct int32_list ids);

/* The brokers that are down and have replicas, sorted. */
struct int32_list survey_absentees(const struct survey *survey, struct arena *arena);

/* The fewest replicas that any of its partitions has, once moves have ended. */
size_t topic_replication_factor(const struct surveyed_topic *topic);

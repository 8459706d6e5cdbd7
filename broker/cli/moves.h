/* moves.h - Reassignments of partitions: planned from a survey, shown, started and seen through. */
#pragma once

#include "broker/cli/invocation.h"
#include "broker/cli/plan.h"
#include "broker/cli/survey.h"

struct move {
    const struct surveyed_partition *partition;
    struct int32_list target; /* Null cancels the move that is under way. */
    bool started;
};

/* In the order of the survey. */
SCHEMA_LIST(move, struct move);

/* A plan for all of the survey, in its order, in which each partition keeps its replica count. */
struct plan moves_draft_plan(const struct survey *survey, enum plan_licence licence,
                             struct arena *arena);

/* Fails if a move could not end, since the partition is offline or a replica is down that is not
 * among those `leaving`. */
bool moves_check_movable(const struct survey *survey, const struct surveyed_partition *partition,
                         struct int32_list leaving, struct arena *arena, struct error *err);

/* What a plan that has been made changes, and the moves under way that it builds on. */
struct move_list moves_of_plan(const struct survey *survey, const struct plan *plan,
                               struct arena *arena);

void moves_print(struct invocation *invocation, struct move_list moves, bool applied);

/* Asks the controller for those that have not started, and marks those that it takes. */
bool moves_start(struct client *client, struct move_list moves, struct arena *arena,
                 struct error *err);

/* Starts them, and reports on stderr until all have ended, for however long that takes. */
bool moves_see_through(struct client *client, struct move_list moves, struct error *err);

#include "broker/cli/moves.h"

#include "broker/cli/output.h"

struct plan moves_draft_plan(const struct survey *survey, enum plan_licence licence,
                             struct arena *arena)
{
    struct plan plan = {arena_array(arena, survey->partitions.count, sizeof *plan.items),
                        .brokers = survey->brokers, .licence = licence};

    /* From where moves under way will end, so that a second run finds the first one's work done. */
    EACH(partition, survey->partitions)
        plan.items[plan.count++] = (struct plan_partition){
            partition->name.topic, partition->target, .replica_count = partition->target.count};
    return plan;
}

bool moves_check_movable(const struct survey *survey, const struct surveyed_partition *partition,
                         struct int32_list leaving, struct arena *arena, struct error *err)
{
    int32_t down = survey_first_down(survey, ids_without(partition->target, leaving, arena));

    if (partition->leader == NO_BROKER)
        return fail(err, ERR_LEADER_NOT_AVAILABLE,
                    "partition %d of topic '%.*s' is offline, so there is nothing to copy it from; "
                    "see 'rookery doctor'",
                    partition->name.index, SLICE_ARGS(partition->name.topic));
    if (down != NO_BROKER)
        return fail(err, ERR_BROKER_NOT_AVAILABLE,
                    "partition %d of topic '%.*s' has a replica on broker %d, which is down; start "
                    "that broker or drain it",
                    partition->name.index, SLICE_ARGS(partition->name.topic), down);
    return true;
}

struct move_list moves_of_plan(const struct survey *survey, const struct plan *plan,
                               struct arena *arena)
{
    struct move_list moves = {arena_array(arena, plan->count, sizeof(struct move)), 0};

    for (size_t i = 0; i < plan->count; i++) {
        const struct surveyed_partition *partition = &survey->partitions.items[i];
        bool unchanged = ids_equal(plan->items[i].target, partition->target);

        if (!unchanged || (partition->moving && !plan->items[i].pinned))
            moves.items[moves.count++] = (struct move){partition, plan->items[i].target, unchanged};
    }
    return moves;
}

void moves_print(struct invocation *invocation, struct move_list moves, bool applied)
{
    struct arena *arena = &invocation->arena;
    json_t *rows = json_array();

    EACH(move, moves) {
        const struct surveyed_partition *partition = move->partition;
        struct int32_list from = ids_without(partition->replicas, partition->adding, arena);
        struct int32_list to = move->target;

        if (to.items == NULL) {
            to = from;
            from = partition->replicas;
        }
        json_array_append_new(
            rows, json_pack("{so si so so so so sb}", "topic", output_name(partition->name.topic),
                            "partition", partition->name.index, "old_replicas", output_ids(from),
                            "new_replicas", output_ids(to), "adding",
                            output_ids(ids_without(to, from, arena)), "removing",
                            output_ids(ids_without(from, to, arena)), "applied", applied));
    }
    output_rows(
        invocation->given & OPTION(JSON), rows,
        COLUMNS("topic", "partition", "old_replicas", "new_replicas", "adding", "removing"));
}

static struct reassignment_topic_list unstarted_of(struct move_list moves, struct arena *arena)
{
    struct reassignment_topic_list topics = {arena_array(arena, moves.count, sizeof *topics.items),
                                             0};
    struct reassignment_partition *next = arena_array(arena, moves.count, sizeof *next);

    EACH(move, moves) {
        struct partition_name name = move->partition->name;

        if (move->started)
            continue;
        if (topics.count == 0 || !slice_equal(topics.items[topics.count - 1].name, name.topic))
            topics.items[topics.count++] = (struct reassignment_topic){name.topic, {next, 0}};
        *next++ = (struct reassignment_partition){name.index, move->target};
        topics.items[topics.count - 1].partitions.count++;
    }
    return topics;
}

static struct verdict start_verdict(const void *response)
{
    const struct alter_reassignments_response *answer = response;

    return (struct verdict){answer->error_code, answer->error_message};
}

static int compare_name_to_move(const void *name, const void *move)
{
    return partition_names_compare(name, &((const struct move *)move)->partition->name);
}

bool moves_start(struct client *client, struct move_list moves, struct arena *arena,
                 struct error *err)
{
    struct alter_reassignments_request request = {client_timeout_ms(client),
                                                  unstarted_of(moves, arena)};
    struct question question = {.route = TO_CONTROLLER,
                                .api = API_ALTER_REASSIGNMENTS,
                                .request = &request,
                                .verdict = start_verdict};
    bool ok = true;

    if (request.topics.count == 0)
        return true;
    const struct alter_reassignments_response *response = client_ask(client, &question, err);
    if (response == NULL)
        return false;
    EACH(topic, response->topics) {
        EACH(result, topic->partitions) {
            struct move *move =
                bsearch(&(struct partition_name){topic->name, result->index}, moves.items,
                        moves.count, sizeof *move, compare_name_to_move);

            if (move != NULL && result->error_code == ERR_NONE)
                move->started = true;
            if (result->error_code == ERR_NONE || !ok)
                continue;
            ok = fail(err, result->error_code, "partition %d of topic '%.*s': %.*s", result->index,
                      SLICE_ARGS(topic->name), SLICE_ARGS(partition_verdict_text(result)));
        }
    }
    return ok;
}

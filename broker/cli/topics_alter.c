/* topics_alter.c - `rookery topics alter`. */
#include "broker/cli/moves.h"
#include "broker/cli/output.h"
#include "broker/cli/topics.h"
#include "broker/cli/values.h"

static struct verdict growth_verdict(const void *response)
{
    return ONLY_VERDICT(((const struct create_partitions_response *)response)->results);
}

static bool add_partitions(struct invocation *invocation, struct slice name, struct error *err)
{
    struct create_partitions_topic topic = {
        .name = name, .count = (int32_t)invocation->numbers[OPTION_PARTITIONS]};
    struct create_partitions_request request = {
        {&topic, 1}, client_timeout_ms(invocation->client), invocation->given & OPTION(VALIDATE)};
    struct question question = {.route = TO_CONTROLLER,
                                .api = API_CREATE_PARTITIONS,
                                .request = &request,
                                .verdict = growth_verdict};

    if (client_ask(invocation->client, &question, err) == NULL) {
        if (question.answer_lost && !request.validate_only)
            error_prefix(err, "an attempt that got no answer may have added them");
        error_prefix(err, "topic '%.*s'", SLICE_ARGS(name));
        return false;
    }
    output_rows(invocation->given & OPTION(JSON),
                json_pack("[{so si sb}]", "topic", output_name(name), "partitions", topic.count,
                          "applied", !request.validate_only),
                COLUMNS("topic", "partitions", "applied"));
    return true;
}

/* The other topics count as load, so that new replicas go to the emptiest brokers. */
static bool plan_replica_count(struct invocation *invocation, const struct survey *survey,
                               struct slice topic, struct move_list *moves, struct error *err)
{
    struct arena *arena = &invocation->arena;
    struct plan plan = moves_draft_plan(survey, PLAN_FILL_GAPS, arena);
    size_t wanted = (size_t)invocation->numbers[OPTION_REPLICATION_FACTOR];
    struct int32_list absent = survey_absentees(survey, arena), none = {0};

    for (size_t i = 0; i < plan.count; i++) {
        const struct surveyed_partition *partition = &survey->partitions.items[i];
        bool shrinks = wanted < partition->target.count;

        plan.items[i].replica_count = wanted;
        plan.items[i].pinned =
            !slice_equal(partition->name.topic, topic) || wanted == partition->target.count;
        if (!plan.items[i].pinned &&
            !moves_check_movable(survey, partition, shrinks ? absent : none, arena, err))
            return false;
    }
    if (!plan_make(&plan, arena, err))
        return false;
    *moves = moves_of_plan(survey, &plan, arena);
    return true;
}

/* The controller checks these too, but has no way to do only that. */
static bool check_move(const struct survey *survey, struct move move, struct arena *arena,
                       struct error *err)
{
    struct partition_name name = move.partition->name;
    int32_t down =
        survey_first_down(survey, ids_without(move.target, move.partition->replicas, arena));

    if (move.target.items == NULL && !move.partition->moving)
        return fail(err, ERR_NO_REASSIGNMENT_IN_PROGRESS,
                    "partition %d of topic '%.*s' is not moving", name.index,
                    SLICE_ARGS(name.topic));
    if (down != NO_BROKER)
        return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT, "broker %d is down or does not exist",
                    down);
    return true;
}

static int compare_moves(const void *left, const void *right)
{
    const struct move *a = left, *b = right;

    return partition_names_compare(&a->partition->name, &b->partition->name);
}

static bool read_moves(struct invocation *invocation, const struct survey *survey,
                       struct slice topic, struct move_list *moves, struct error *err)
{
    struct arena *arena = &invocation->arena;
    struct word_list words =
        invocation->values[invocation->given & OPTION(CANCEL) ? OPTION_CANCEL : OPTION_REASSIGN];

    *moves = (struct move_list){arena_array(arena, words.count, sizeof(struct move)), 0};
    EACH(word, words) {
        struct reassignment_partition asked = reassignment_of(*word, arena);
        struct move move = {
            survey_partition(survey, (struct partition_name){topic, asked.index}, err),
            .target = asked.replicas};

        if (move.partition == NULL || !check_move(survey, move, arena, err))
            return false;
        EACH(earlier, *moves)
            if (earlier->partition == move.partition)
                return fail(err, ERR_INVALID_REQUEST, "partition %d is named twice", asked.index);
        moves->items[moves->count++] = move;
    }
    qsort(moves->items, moves->count, sizeof(struct move), compare_moves);
    return true;
}

bool run_topics_alter(struct invocation *invocation, struct error *err)
{
    struct slice topic = slice_of(invocation->operands.items[0]);
    bool applies = !(invocation->given & OPTION(VALIDATE));
    struct survey survey;
    struct move_list moves;

    if (invocation->given & OPTION(PARTITIONS))
        return add_partitions(invocation, topic, err);
    if (!survey_take_settled(invocation->client, &invocation->arena, &survey, err) ||
        survey_topic(&survey, topic, err) == NULL)
        return false;
    if (!(invocation->given & OPTION(REPLICATION_FACTOR) ? plan_replica_count : read_moves)(
            invocation, &survey, topic, &moves, err))
        return false;

    bool ok = !applies || moves_start(invocation->client, moves, &invocation->arena, err);
    struct move_list shown = {moves.items, 0};
    EACH(move, moves)
        if (ok || move->started)
            shown.items[shown.count++] = *move;
    moves_print(invocation, shown, applies);
    if (moves.count == 0 && !(invocation->given & OPTION(JSON)))
        puts("Nothing needs to move.");
    return ok;
}

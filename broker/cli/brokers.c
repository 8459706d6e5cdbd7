/* brokers.c - `rookery brokers list`, `brokers drain` and `balance`: who holds how much. */
#include "broker/cli/elect.h"
#include "broker/cli/moves.h"
#include "broker/cli/output.h"
#include "broker/cli/throttle.h"
#include "broker/cli/values.h"

struct share {
    int replicas;
    int leaders;
    int preferred;
};

static struct share share_of(const struct survey *survey, int32_t id)
{
    struct share share = {0};

    EACH(partition, survey->partitions) {
        share.replicas += ids_have(partition->replicas, id);
        share.leaders += partition->leader == id;
        share.preferred += partition->replicas.items[0] == id;
    }
    return share;
}

static json_t *broker_row(const struct survey *survey, int32_t id, struct arena *arena)
{
    const struct metadata_broker *broker = survey_broker(survey, id);
    struct share share = share_of(survey, id);

    return json_pack("{si ss so so sb si si si}", "broker", id, "state", broker ? "up" : "down",
                     "address", broker ? output_name(address_of(broker, arena)) : json_null(),
                     "rack", broker ? output_text(broker->rack) : json_null(), "controller",
                     id == survey->controller_id, "replicas", share.replicas, "leaders",
                     share.leaders, "preferred", share.preferred);
}

static bool run_list(struct invocation *invocation, struct error *err)
{
    struct arena *arena = &invocation->arena;
    struct survey survey;

    if (!survey_take(invocation->client, MOVES_IF_KNOWN, arena, &survey, err))
        return false;
    struct int32_list absent = survey_absentees(&survey, arena);
    json_t *rows = json_array();
    EACH(broker, survey.brokers)
        json_array_append_new(rows, broker_row(&survey, broker->node_id, arena));
    EACH(id, absent)
        json_array_append_new(rows, broker_row(&survey, *id, arena));
    output_rows(invocation->given & OPTION(JSON), rows,
                COLUMNS("broker", "state", "address", "rack", "controller", "replicas", "leaders",
                        "preferred"));
    return true;
}

static json_t *outcome_row(const struct survey *survey, const struct plan *plan, int32_t id)
{
    struct share old = share_of(survey, id), new = {0};

    EACH(partition, *plan) {
        new.replicas += ids_have(partition->target, id);
        new.preferred += partition->target.items[0] == id;
    }
    return json_pack("{si si si si si}", "broker", id, "old_replicas", old.replicas, "new_replicas",
                     new.replicas, "old_preferred", old.preferred, "new_preferred", new.preferred);
}

static void print_outcome(const struct survey *survey, const struct plan *plan, struct arena *arena)
{
    struct int32_list absent = survey_absentees(survey, arena);
    json_t *rows = json_array();

    EACH(broker, survey->brokers)
        json_array_append_new(rows, outcome_row(survey, plan, broker->node_id));
    EACH(id, absent)
        json_array_append_new(rows, outcome_row(survey, plan, *id));
    putchar('\n');
    output_rows(
        false, rows,
        COLUMNS("broker", "old_replicas", "new_replicas", "old_preferred", "new_preferred"));
}

/* With no moves it still does the rest, which an interrupted run may have left undone. */
static bool apply(struct invocation *invocation, const struct survey *survey,
                  struct move_list moves, struct error *err)
{
    struct client *client = invocation->client;
    struct arena *arena = &invocation->arena;
    bool throttles = invocation->given & OPTION(THROTTLE);

    if (throttles && moves.count > 0 &&
        !throttle_set(client, survey, moves, invocation->numbers[OPTION_THROTTLE], arena, err))
        return false;
    client_renew_timeout(client);
    if (moves.count > 0 && !moves_see_through(client, moves, err))
        return false;
    if (throttles && !throttle_clear(client, survey, arena, err))
        return false;
    client_renew_timeout(client);
    return elect_preferred_leaders(client, arena, err);
}

static bool propose(struct invocation *invocation, const struct survey *survey,
                    const struct plan *plan, struct error *err)
{
    bool execute = invocation->given & OPTION(EXECUTE), as_json = invocation->given & OPTION(JSON);

    if (!plan_make(plan, &invocation->arena, err))
        return false;
    struct move_list moves = moves_of_plan(survey, plan, &invocation->arena);
    if (!as_json && moves.count == 0) {
        puts("Nothing needs to move.");
    } else if (!as_json) {
        moves_print(invocation, moves, false);
        print_outcome(survey, plan, &invocation->arena);
        if (!execute)
            puts("\nThis is a preview. Add --execute to apply it.");
    }
    fflush(stdout);

    bool ok = !execute || apply(invocation, survey, moves, err);
    if (as_json)
        moves_print(invocation, moves, execute && ok);
    if (!ok)
        output_complain("moves that have started go on; run this command again to finish");
    return ok;
}

static bool run_balance(struct invocation *invocation, struct error *err)
{
    struct arena *arena = &invocation->arena;
    struct survey survey;
    struct error why;
    size_t pinned = 0;

    if (!survey_take_settled(invocation->client, arena, &survey, err))
        return false;
    struct plan plan = moves_draft_plan(&survey, PLAN_MOVE, arena);
    for (size_t i = 0; i < plan.count; i++) {
        plan.items[i].pinned = !moves_check_movable(&survey, &survey.partitions.items[i],
                                                    (struct int32_list){0}, arena, &why);
        pinned += plan.items[i].pinned;
    }
    if (pinned > 0)
        output_complain("leaving %zu of the partitions alone; for one, %s", pinned, why.message);
    return propose(invocation, &survey, &plan, err);
}

static bool read_leavers(struct invocation *invocation, const struct survey *survey,
                         struct int32_list *leaving, struct error *err)
{
    *leaving = ids_new(invocation->operands.count, &invocation->arena);
    EACH(word, invocation->operands) {
        int64_t id;

        if (!parse_id(*word, &id, err))
            return false;
        if (survey_broker(survey, (int32_t)id) == NULL &&
            share_of(survey, (int32_t)id).replicas == 0)
            output_complain("broker %s is not running and has no replicas", *word);
        leaving->items[leaving->count++] = (int32_t)id;
    }
    return true;
}

static bool run_drain(struct invocation *invocation, struct error *err)
{
    struct arena *arena = &invocation->arena;
    struct survey survey;
    struct int32_list leaving;

    if (!survey_take_settled(invocation->client, arena, &survey, err) ||
        !read_leavers(invocation, &survey, &leaving, err))
        return false;
    struct plan plan = moves_draft_plan(&survey, PLAN_REORDER, arena);
    plan.brokers = (struct metadata_broker_list){
        arena_array(arena, survey.brokers.count, sizeof(struct metadata_broker)), 0};
    EACH(broker, survey.brokers)
        if (!ids_have(leaving, broker->node_id))
            plan.brokers.items[plan.brokers.count++] = *broker;

    for (size_t i = 0; i < plan.count; i++) {
        const struct surveyed_partition *partition = &survey.partitions.items[i];

        if (moves_check_movable(&survey, partition, leaving, arena, err))
            continue;
        if (ids_without(partition->replicas, leaving, arena).count < partition->replicas.count)
            return false;
        plan.items[i].pinned = true;
    }
    return propose(invocation, &survey, &plan, err);
}

#define PLAN_CHOICE                                \
    {                                              \
        .among = OPTION(EXECUTE) | OPTION(DRY_RUN) \
    }
#define PLAN_DETAILS                                                                     \
    "Nothing changes without --execute. With it, the command reports until all has\n"    \
    "moved, and then elects the preferred leaders. If it is interrupted, the moves go\n" \
    "on; run it again to finish."

static const struct command table[] = {
    {.family = "brokers",
     .name = "list",
     .options = CLUSTER_OPTIONS,
     .choices = {CLUSTER_ADDRESS},
     .summary = "List the brokers, with their replicas and leaderships.",
     .details = "A broker that is down is listed last, and only if it has replicas.",
     .examples = {EXAMPLE_SERVER},
     .run = run_list},

    {.family = "brokers",
     .name = "drain",
     .operand = "BROKER",
     .operand_repeats = true,
     .parse_operand = parse_id,
     .options = CLUSTER_OPTIONS | OPTION(THROTTLE),
     .choices = {CLUSTER_ADDRESS, PLAN_CHOICE},
     .summary = "Move every replica off a broker.",
     .details =
         "BROKER is an id, and may be of one that is down. No other replica moves.\n" PLAN_DETAILS,
     .examples = {"1 " EXAMPLE_SERVER, "1 --execute --throttle 50000000 " EXAMPLE_SERVER},
     .run = run_drain},

    {.name = "balance",
     .options = CLUSTER_OPTIONS | OPTION(THROTTLE),
     .choices = {CLUSTER_ADDRESS, PLAN_CHOICE},
     .summary = "Even out replicas and leaders, with the fewest moves.",
     .details =
         "It keeps each partition's replicas in different racks as far as it can.\n" PLAN_DETAILS,
     .examples = {EXAMPLE_SERVER, "--execute --throttle 50000000 " EXAMPLE_SERVER},
     .run = run_balance},
};

const struct command_list brokers_commands = {table, ARRAY_LEN(table)};

#include "broker/cli/elect.h"

#include "broker/cli/invocation.h"
#include "broker/cli/output.h"
#include "broker/cli/survey.h"
#include "broker/cli/values.h"

/* On the wire. */
enum {
    ELECTION_PREFERRED,
    ELECTION_UNCLEAN,
};

static struct verdict election_verdict(const void *response)
{
    const struct elect_leaders_response *answer = response;

    /* Kafka says these of each partition, though they hold for the whole request. */
    EACH(topic, answer->topics)
        EACH(result, topic->partitions)
            if (result->error_code == ERR_NOT_CONTROLLER ||
                result->error_code == ERR_REQUEST_TIMED_OUT)
                return (struct verdict){result->error_code, result->error_message};
    return (struct verdict){.code = answer->error_code};
}

static const struct elect_leaders_response *hold_elections(struct client *client,
                                                           const struct partition_set *set,
                                                           bool unclean, struct arena *arena,
                                                           struct error *err)
{
    struct elect_leaders_request request = {unclean ? ELECTION_UNCLEAN : ELECTION_PREFERRED,
                                            partitions_by_topic(set, arena),
                                            client_timeout_ms(client)};
    struct question question = {.route = TO_CONTROLLER,
                                .api = API_ELECT_LEADERS,
                                .request = &request,
                                .verdict = election_verdict};

    return client_ask(client, &question, err);
}

static bool awaits_preferred_leader(const struct survey *survey,
                                    const struct surveyed_partition *partition)
{
    int32_t preferred = partition->replicas.items[0];

    return !partition->moving && partition->leader != preferred &&
           ids_have(partition->isr, preferred) && survey_broker(survey, preferred) != NULL;
}

bool elect_preferred_leaders(struct client *client, struct arena *arena, struct error *err)
{
    do {
        struct partition_set waiting = {0};
        struct survey survey;

        if (!survey_take(client, MOVES_REQUIRED, arena, &survey, err))
            return false;
        EACH(partition, survey.partitions)
            if (awaits_preferred_leader(&survey, partition))
                VEC_PUSH(waiting, partition->name);
        if (waiting.count == 0)
            return true;
        if (hold_elections(client, &waiting, false, arena, err) != NULL)
            error_set(err, ERR_LEADER_NOT_AVAILABLE,
                      "partition %d of topic '%.*s' is not with its preferred leader",
                      waiting.items[0].index, SLICE_ARGS(waiting.items[0].topic));
        VEC_FREE(waiting);
    } while (client_retry(client, err));
    return false;
}

static bool choose_partitions(struct invocation *invocation, const struct survey *survey,
                              struct partition_set *set, struct error *err)
{
    EACH(partition, survey->partitions)
        if (!(invocation->given & OPTION(TOPIC)))
            VEC_PUSH(*set, partition->name);
    EACH(text, invocation->values[OPTION_TOPIC]) {
        struct topic_choice choice = topic_choice_of(*text, &invocation->arena);
        const struct surveyed_topic *topic = survey_topic(survey, choice.topic, err);

        if (topic == NULL)
            return false;
        EACH(index, choice.partitions)
            if (!survey_partition(survey, (struct partition_name){topic->name, *index}, err))
                return false;
        EACH(partition, topic->partitions)
            if (choice.partitions.count == 0 || ids_have(choice.partitions, partition->name.index))
                VEC_PUSH(*set, partition->name);
    }
    partitions_sort(set);
    return true;
}

static int32_t leader_of(const struct survey *survey, struct partition_name name)
{
    const struct surveyed_partition *partition = survey_partition(survey, name, &(struct error){0});

    return partition != NULL ? partition->leader : NO_BROKER;
}

/* Whether the survey shows the outcome of each election that was won. */
static bool shows_winners(const struct survey *survey, const struct elect_leaders_response *results,
                          bool unclean)
{
    EACH(topic, results->topics) {
        EACH(result, topic->partitions) {
            const struct surveyed_partition *partition = survey_partition(
                survey, (struct partition_name){topic->name, result->index}, &(struct error){0});

            if (result->error_code == ERR_NONE && partition != NULL &&
                (unclean ? partition->leader == NO_BROKER
                         : partition->leader != partition->replicas.items[0]))
                return false;
        }
    }
    return true;
}

static bool await_winners(struct invocation *invocation,
                          const struct elect_leaders_response *results, struct survey *survey,
                          struct error *err)
{
    do {
        if (!survey_take(invocation->client, MOVES_IF_KNOWN, &invocation->arena, survey, err))
            return false;
        if (shows_winners(survey, results, invocation->given & OPTION(UNCLEAN)))
            return true;
        error_set(err, ERR_LEADER_NOT_AVAILABLE, "a leader was elected and has not taken over");
    } while (client_retry(invocation->client, err));
    return false;
}

static bool report(struct invocation *invocation, const struct partition_set *set,
                   const struct elect_leaders_response *results, const struct survey *before,
                   const struct survey *after, struct error *err)
{
    const struct partition_verdict **verdicts =
        arena_array(&invocation->arena, set->count, sizeof *verdicts);
    json_t *rows = json_array();
    size_t failures = 0;

    EACH(topic, results->topics) {
        EACH(result, topic->partitions) {
            size_t at = partitions_find(set, topic->name, result->index);
            if (at != SIZE_MAX && result->error_code != ERR_ELECTION_NOT_NEEDED)
                verdicts[at] = result;
        }
    }
    for (size_t i = 0; i < set->count; i++) {
        struct partition_name name = set->items[i];

        if (verdicts[i] == NULL)
            continue;
        bool failed = verdicts[i]->error_code != ERR_NONE;
        failures += failed;
        json_array_append_new(
            rows,
            json_pack("{so si so so so}", "topic", output_name(name.topic), "partition", name.index,
                      "old_leader", output_count(leader_of(before, name)), "new_leader",
                      output_count(leader_of(after, name)), "error",
                      failed ? output_text(partition_verdict_text(verdicts[i])) : json_null()));
    }
    if (json_array_size(rows) == 0 && !(invocation->given & OPTION(JSON)))
        puts("No election is needed.");
    output_rows(invocation->given & OPTION(JSON), rows,
                COLUMNS("topic", "partition", "old_leader", "new_leader", "error"));
    return failures == 0 ||
           fail(err, ERR_LEADER_NOT_AVAILABLE, "%zu of the elections failed", failures);
}

static bool run_elect(struct invocation *invocation, struct error *err)
{
    const struct elect_leaders_response *results = NULL;
    struct partition_set set = {0};
    struct survey before, after;

    if (survey_take(invocation->client, MOVES_IF_KNOWN, &invocation->arena, &before, err) &&
        choose_partitions(invocation, &before, &set, err))
        results = hold_elections(invocation->client, &set, invocation->given & OPTION(UNCLEAN),
                                 &invocation->arena, err);
    bool ok = results != NULL && await_winners(invocation, results, &after, err) &&
              report(invocation, &set, results, &before, &after, err);
    VEC_FREE(set);
    return ok;
}

static const struct command table[] = {
    {.name = "elect",
     .options = CLUSTER_OPTIONS | OPTION(TOPIC) | OPTION(UNCLEAN),
     .choices = {CLUSTER_ADDRESS},
     .summary = "Give partitions back to their preferred leaders.",
     .details = "The preferred leader is the first replica, and must be in sync. Without --topic,\n"
                "every partition is meant. --unclean acts only on offline partitions, and loses\n"
                "for good the records that the new leader lacks.",
     .examples = {EXAMPLE_SERVER, "--topic orders:3 --unclean " EXAMPLE_SERVER},
     .run = run_elect},
};

const struct command_list elect_commands = {table, ARRAY_LEN(table)};

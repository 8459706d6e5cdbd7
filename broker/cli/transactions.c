/* transactions.c - `rookery transactions`, as far as the coordinators answer for it. */
#include "broker/cli/transactions.h"

#include "common/base/clock.h"
#include "common/base/topic_name.h"

/* Listing ------------------------------------------------------------------------------------- */

static struct verdict list_verdict(const void *response)
{
    return (struct verdict){.code =
                                ((const struct list_transactions_response *)response)->error_code};
}

static bool ask_every_broker(struct client *client, const struct list_transactions_request *request,
                             struct transaction_census *census, struct error *err)
{
    struct slice state_topic = slice_of(TOPIC_TRANSACTION_STATE);
    const struct metadata_response *cluster =
        client_metadata(client, (struct string_list){&state_topic, 1}, err);

    if (cluster == NULL)
        return false;
    census->known.count = census->leaderless = 0;
    EACH(topic, cluster->topics) {
        census->hidden = topic->error_code == ERR_TOPIC_AUTHORIZATION_FAILED;
        EACH(partition, topic->partitions)
            census->leaderless += partition->leader_id == NO_BROKER;
    }
    EACH(broker, cluster->brokers) {
        struct question question = {.route = TO_BROKER,
                                    .broker_id = broker->node_id,
                                    .api = API_LIST_TRANSACTIONS,
                                    .request = request,
                                    .verdict = list_verdict};
        const struct list_transactions_response *response = client_ask_once(client, &question, err);

        if (response == NULL)
            return false;
        EACH(listed, response->transactions)
            VEC_PUSH(census->known, (struct known_transaction){listed, broker->node_id});
    }
    return true;
}

static int compare_known(const void *left, const void *right)
{
    const struct known_transaction *a = left, *b = right;

    return slice_compare(a->listed->transactional_id, b->listed->transactional_id);
}

bool transactions_ask_all(struct client *client, struct int64_list producer_ids,
                          struct transaction_census *census, struct error *err)
{
    struct list_transactions_request request = {.producer_ids = producer_ids, .duration_ms = -1};
    size_t count = 0;

    /* All over again, since the ids of a broker that failed move to ones already asked. */
    while (!ask_every_broker(client, &request, census, err))
        if (!client_retry(client, err))
            return false;
    if (census->known.count > 0)
        qsort(census->known.items, census->known.count, sizeof *census->known.items, compare_known);
    /* An id that is moving may be listed by both brokers. */
    EACH(known, census->known)
        if (count == 0 || compare_known(&census->known.items[count - 1], known) != 0)
            census->known.items[count++] = *known;
    census->known.count = count;
    return true;
}

static bool run_list(struct invocation *invocation, struct error *err)
{
    struct transaction_census census = {0};

    if (invocation->given & OPTION(TOPIC))
        return run_transactions_in_partitions(invocation, err);
    if (!transactions_ask_all(invocation->client, (struct int64_list){0}, &census, err)) {
        VEC_FREE(census.known);
        return false;
    }

    json_t *rows = json_array();
    EACH(known, census.known)
        json_array_append_new(rows, json_pack("{so so sI si}", "id",
                                              output_name(known->listed->transactional_id), "state",
                                              output_text(known->listed->state), "producer",
                                              (json_int_t)known->listed->producer_id, "coordinator",
                                              known->coordinator_id));
    output_rows(invocation->given & OPTION(JSON), rows,
                COLUMNS("id", "state", "producer", "coordinator"));
    if (census.leaderless > 0)
        output_complain("ids may be missing, since " TOPIC_TRANSACTION_STATE
                        " is offline in %zu of its partitions",
                        census.leaderless);
    VEC_FREE(census.known);
    return true;
}

/* Describing ---------------------------------------------------------------------------------- */

static void name_id(struct error *err, const char *id)
{
    if (err->code == ERR_TRANSACTIONAL_ID_NOT_FOUND)
        error_set(err, err->code, "transactional id '%.100s' does not exist", id);
    else
        error_prefix(err, "transactional id '%.100s'", id);
}

static struct verdict describe_verdict(const void *response)
{
    struct described_transaction_list described =
        ((const struct describe_transactions_response *)response)->transactions;

    return (struct verdict){.code = described.count == 1 ? described.items[0].error_code
                                                         : ERR_UNKNOWN_SERVER_ERROR};
}

const struct described_transaction *transaction_ask(struct client *client, struct slice id,
                                                    int32_t *coordinator_id, struct error *err)
{
    struct question question = {.route = TO_TRANSACTION_COORDINATOR,
                                .group = id,
                                .api = API_DESCRIBE_TRANSACTIONS,
                                .request = &(struct describe_transactions_request){{&id, 1}},
                                .verdict = describe_verdict,
                                .quick = true};
    const struct describe_transactions_response *response = client_ask(client, &question, err);

    if (coordinator_id != NULL)
        *coordinator_id = question.broker_id;
    return response != NULL ? response->transactions.items : NULL;
}

bool transaction_is_open(const struct described_transaction *transaction)
{
    return slice_is(transaction->state, "Ongoing") ||
           slice_is(transaction->state, "PrepareCommit") ||
           slice_is(transaction->state, "PrepareAbort");
}

static json_t *partition_names(struct topic_partitions_list topics, struct arena *arena)
{
    json_t *names = json_array();

    EACH(topic, topics)
        EACH(index, topic->partitions)
            json_array_append_new(names, output_name(arena_printf(
                                             arena, "%.*s-%d", SLICE_ARGS(topic->name), *index)));
    return names;
}

static bool describe(struct invocation *invocation, struct slice id, json_t *rows,
                     struct error *err)
{
    int32_t coordinator_id;
    const struct described_transaction *found =
        transaction_ask(invocation->client, id, &coordinator_id, err);

    if (found == NULL)
        return false;
    int64_t open_ms =
        transaction_is_open(found) ? MAX(clock_wall_ms() - MAX(found->start_time_ms, 0), 0) : -1;
    json_array_append_new(
        rows, json_pack("{so so sI si si si so so}", "id", output_name(id), "state",
                        output_text(found->state), "producer", (json_int_t)found->producer_id,
                        "epoch", found->producer_epoch, "coordinator", coordinator_id, "timeout_ms",
                        found->timeout_ms, "open_ms", output_count(open_ms), "partitions",
                        partition_names(found->topics, &invocation->arena)));
    return true;
}

static bool run_describe(struct invocation *invocation, struct error *err)
{
    json_t *rows = json_array();
    bool ok = operands_each(invocation, describe, name_id, rows, err);

    output_rows(invocation->given & OPTION(JSON), rows,
                COLUMNS("id", "state", "producer", "epoch", "coordinator", "timeout_ms", "open_ms",
                        "partitions"));
    return ok;
}

/* Aborting ------------------------------------------------------------------------------------ */

static struct verdict init_verdict(const void *response)
{
    return (struct verdict){.code =
                                ((const struct init_producer_id_response *)response)->error_code};
}

/* By doing what a new instance of the producer would. */
static bool abort_ongoing(struct invocation *invocation, struct slice id, json_t *rows,
                          struct error *err)
{
    const struct described_transaction *found = transaction_ask(invocation->client, id, NULL, err);
    bool executes = invocation->given & OPTION(EXECUTE);

    if (found == NULL)
        return false;
    if (!slice_is(found->state, "Ongoing"))
        return fail(err, ERR_INVALID_TXN_STATE,
                    "it is in the state %.*s, so there is nothing to abort",
                    SLICE_ARGS(found->state));

    struct question question = {
        .route = TO_TRANSACTION_COORDINATOR,
        .group = id,
        .api = API_INIT_PRODUCER_ID,
        .request = &(struct init_producer_id_request){id, found->timeout_ms, -1, NO_EPOCH},
        .verdict = init_verdict};
    if (executes && client_ask(invocation->client, &question, err) == NULL)
        return false;
    json_array_append_new(rows, json_pack("{so sI si so sb}", "id", output_name(id), "producer",
                                          (json_int_t)found->producer_id, "epoch",
                                          found->producer_epoch, "partitions",
                                          partition_names(found->topics, &invocation->arena),
                                          "fenced", executes));
    return true;
}

static bool run_abort(struct invocation *invocation, struct error *err)
{
    bool by_topic = invocation->given & OPTION(TOPIC);

    if (by_topic == (invocation->operands.count > 0))
        return fail(err, ERR_INVALID_REQUEST, "give either transactional ids or --topic");
    if (by_topic)
        return run_transactions_abort_hanging(invocation, err);

    json_t *rows = json_array();
    bool ok = operands_each(invocation, abort_ongoing, name_id, rows, err);
    output_rows(invocation->given & OPTION(JSON), rows,
                COLUMNS("id", "producer", "epoch", "partitions", "fenced"));
    if (ok && !(invocation->given & (OPTION(EXECUTE) | OPTION(JSON))))
        puts("\n" ABORT_PREVIEW);
    return ok;
}

static const struct command table[] = {
    {.family = "transactions",
     .name = "list",
     .options = CLUSTER_OPTIONS | OPTION(TOPIC),
     .choices = {CLUSTER_ADDRESS},
     .summary = "List the transactional ids, or what holds a partition back.",
     .details = "With --topic, it lists the transactions that are open in those partitions, and\n"
                "marks as Hanging any that no coordinator is going to end.",
     .examples = {EXAMPLE_SERVER, "--topic orders:0,1 " EXAMPLE_SERVER},
     .run = run_list},

    {.family = "transactions",
     .name = "describe",
     .operand = "ID",
     .operand_repeats = true,
     .options = CLUSTER_OPTIONS,
     .choices = {CLUSTER_ADDRESS},
     .summary = "Show a transactional id's producer and its open transaction.",
     .details = "Once a transaction is decided, the partitions are those that lack its marker.",
     .examples = {"payments-1 " EXAMPLE_SERVER},
     .run = run_describe},

    {.family = "transactions",
     .name = "abort",
     .operand = "ID",
     .operand_repeats = true,
     .operand_optional = true,
     .options = CLUSTER_OPTIONS | OPTION(TOPIC),
     .choices = {CLUSTER_ADDRESS, {.among = OPTION(EXECUTE) | OPTION(DRY_RUN)}},
     .summary = "Abort an id's transaction, or those that hang in a topic.",
     .details = "Nothing changes without --execute. Given an ID, it also fences the producer; a\n"
                "commit that reaches the coordinator first stands. Given --topic instead, it\n"
                "aborts only what `transactions list --topic` marks as Hanging.",
     .examples = {"payments-1 --execute " EXAMPLE_SERVER,
                  "--topic orders:0 --execute " EXAMPLE_SERVER},
     .run = run_abort},
};

const struct command_list transactions_commands = {table, ARRAY_LEN(table)};

/* transactions_hanging.c - The transactions that are open in a partition, as its leader sees them,
 * and the aborting of those that no coordinator is going to end. */
#include "broker/cli/transactions.h"
#include "broker/cli/values.h"
#include "common/base/topic_name.h"

struct holder {
    struct partition_name partition;
    struct described_producer producer;
    struct slice id;    /* Null if no coordinator knows the producer. */
    struct slice state; /* Null if it has ended meanwhile. */
    bool hanging;
};

typedef VEC(struct holder) holder_list;

static const void *ask_leader_once(struct client *client, struct partition_name name,
                                   struct question *question, struct error *err)
{
    const struct metadata_response *cluster =
        client_metadata(client, (struct string_list){&name.topic, 1}, err);

    if (cluster == NULL)
        return NULL;
    error_set(err, ERR_UNKNOWN_TOPIC_OR_PARTITION, "it does not exist");
    EACH(topic, cluster->topics) {
        EACH(partition, topic->partitions) {
            if (partition->index != name.index)
                continue;
            question->route = TO_BROKER;
            question->broker_id = partition->leader_id;
            if (partition->leader_id != NO_BROKER)
                return client_ask_once(client, question, err);
            error_set(err, ERR_LEADER_NOT_AVAILABLE, "it has no leader");
        }
    }
    return NULL;
}

static const void *ask_leader(struct client *client, struct partition_name name,
                              struct question question, struct error *err)
{
    const void *response;

    do
        response = ask_leader_once(client, name, &question, err);
    while (response == NULL && client_retry(client, err));
    if (response == NULL)
        error_prefix(err, "partition %d of topic '%.*s'", name.index, SLICE_ARGS(name.topic));
    return response;
}

static struct verdict producers_verdict(const void *response)
{
    struct describe_producers_topic_list topics =
        ((const struct describe_producers_response *)response)->topics;

    return topics.count == 1 ? ONLY_VERDICT(topics.items->partitions)
                             : (struct verdict){.code = ERR_UNKNOWN_SERVER_ERROR};
}

static const struct described_producer_list *
ask_producers(struct client *client, struct partition_name name, struct error *err)
{
    struct topic_partitions topic = {name.topic, {&name.index, 1}};
    const struct describe_producers_response *response =
        ask_leader(client, name,
                   (struct question){.api = API_DESCRIBE_PRODUCERS,
                                     .request = &(struct describe_producers_request){{&topic, 1}},
                                     .verdict = producers_verdict},
                   err);

    return response != NULL ? &response->topics.items->partitions.items->producers : NULL;
}

static bool includes(const struct described_transaction *transaction, struct partition_name name)
{
    EACH(topic, transaction->topics)
        EACH(index, topic->partitions)
            if (*index == name.index && slice_equal(topic->name, name.topic))
                return true;
    return false;
}

/* Brokers leave out the ids that the caller may not see, so that none is listed proves nothing
 * unless the caller may see any id at all. */
static bool check_unlisted(struct client *client, const struct transaction_census *census,
                           struct error *err)
{
    struct uuid_text name = uuid_format(uuid_random());
    struct slice any_id = slice_of(name.text);
    struct question question = {.api = API_DESCRIBE_TRANSACTIONS,
                                .request = &(struct describe_transactions_request){{&any_id, 1}}};
    const struct describe_transactions_response *response = client_ask(client, &question, err);
    bool hidden = census->hidden;

    if (response == NULL)
        return false;
    EACH(described, response->transactions)
        hidden |= described->error_code == ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
    if (hidden)
        return fail(err, ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                    "cannot tell what hangs without Describe on every transactional id and "
                    "on " TOPIC_TRANSACTION_STATE);
    return census->leaderless == 0 ||
           fail(err, ERR_COORDINATOR_NOT_AVAILABLE,
                "cannot tell what hangs while " TOPIC_TRANSACTION_STATE " is partly offline");
}

/* Sets the state if a coordinator has it open with this partition in it. */
static bool find_owner(struct client *client, struct holder *holder, struct error *err)
{
    struct transaction_census census = {0};
    bool ok = transactions_ask_all(client, (struct int64_list){&holder->producer.producer_id, 1},
                                   &census, err);

    if (ok && census.known.count > 0)
        holder->id = census.known.items->listed->transactional_id;
    VEC_FREE(census.known);
    if (!ok)
        return false;
    if (holder->id.data == NULL)
        return check_unlisted(client, &census, err);

    const struct described_transaction *found = transaction_ask(client, holder->id, NULL, err);
    if (found != NULL && transaction_is_open(found) && includes(found, holder->partition))
        holder->state = found->state;
    return found != NULL;
}

/* A coordinator lets go of a partition only after its marker is written. So a transaction that is
 * open both before and after its coordinator disowns it will never get one. */
static bool judge(struct client *client, struct holder *holder, struct error *err)
{
    if (!find_owner(client, holder, err))
        return false;
    if (holder->state.data != NULL)
        return true;

    const struct described_producer_list *again = ask_producers(client, holder->partition, err);
    if (again == NULL)
        return false;
    EACH(producer, *again)
        holder->hanging |= producer->producer_id == holder->producer.producer_id &&
                           producer->txn_start_offset == holder->producer.txn_start_offset;
    if (holder->hanging)
        holder->state = slice_of("Hanging");
    return true;
}

static int compare_holders(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;
    int64_t a_offset = a->producer.txn_start_offset, b_offset = b->producer.txn_start_offset;
    int order = partition_names_compare(&a->partition, &b->partition);

    return order != 0 ? order : (a_offset > b_offset) - (a_offset < b_offset);
}

static bool add_holders(struct client *client, struct partition_name name, holder_list *holders,
                        struct error *err)
{
    const struct described_producer_list *producers = ask_producers(client, name, err);

    if (producers == NULL)
        return false;
    EACH(producer, *producers) {
        struct holder holder = {name, .producer = *producer};

        if (producer->txn_start_offset >= 0 && !judge(client, &holder, err))
            return false;
        if (holder.state.data != NULL)
            VEC_PUSH(*holders, holder);
    }
    return true;
}

static bool find_holders(struct invocation *invocation, holder_list *holders, struct error *err)
{
    struct partition_set set = {0};
    bool ok = true;

    EACH(text, invocation->values[OPTION_TOPIC])
        ok = ok && partitions_add_choice(invocation->client, &set,
                                         topic_choice_of(*text, &invocation->arena), err);
    partitions_sort(&set);
    EACH(name, set)
        ok = ok && add_holders(invocation->client, *name, holders, err);
    if (holders->count > 0)
        qsort(holders->items, holders->count, sizeof *holders->items, compare_holders);
    VEC_FREE(set);
    return ok;
}

static json_t *row_of(const struct holder *holder)
{
    return json_pack("{so si sI sI si so so}", "topic", output_name(holder->partition.topic),
                     "partition", holder->partition.index, "first_offset",
                     (json_int_t)holder->producer.txn_start_offset, "producer",
                     (json_int_t)holder->producer.producer_id, "epoch",
                     holder->producer.producer_epoch, "id", output_text(holder->id), "state",
                     output_text(holder->state));
}

#define HOLDER_COLUMNS \
    COLUMNS("topic", "partition", "first_offset", "producer", "epoch", "id", "state")

bool run_transactions_in_partitions(struct invocation *invocation, struct error *err)
{
    holder_list holders = {0};
    bool ok = find_holders(invocation, &holders, err);

    if (ok) {
        json_t *rows = json_array();

        EACH(holder, holders)
            json_array_append_new(rows, row_of(holder));
        output_rows(invocation->given & OPTION(JSON), rows, HOLDER_COLUMNS);
    }
    VEC_FREE(holders);
    return ok;
}

static struct verdict marker_verdict(const void *response)
{
    EACH(marker, ((const struct write_txn_markers_response *)response)->markers)
        EACH(topic, marker->topics)
            if (topic->partitions.count == 1)
                return (struct verdict){.code = topic->partitions.items->error_code};
    return (struct verdict){.code = ERR_UNKNOWN_SERVER_ERROR};
}

/* It is not repeated, since by then the producer may have begun another transaction. */
static bool write_abort(struct client *client, struct holder *holder, struct error *err)
{
    struct topic_partitions topic = {holder->partition.topic, {&holder->partition.index, 1}};
    struct txn_marker marker = {.producer_id = holder->producer.producer_id,
                                .producer_epoch = (int16_t)holder->producer.producer_epoch,
                                .topics = {&topic, 1},
                                .coordinator_epoch = MAX(holder->producer.coordinator_epoch, 0)};

    if (ask_leader(client, holder->partition,
                   (struct question){.api = API_WRITE_TXN_MARKERS,
                                     .request = &(struct write_txn_markers_request){{&marker, 1}},
                                     .verdict = marker_verdict,
                                     .unrepeatable = true},
                   err) == NULL)
        return false;
    holder->state = slice_of("Aborted");
    return true;
}

bool run_transactions_abort_hanging(struct invocation *invocation, struct error *err)
{
    holder_list holders = {0};
    json_t *rows = json_array();
    bool ok = find_holders(invocation, &holders, err);

    EACH(holder, holders) {
        if (ok && holder->hanging && invocation->given & OPTION(EXECUTE))
            ok = write_abort(invocation->client, holder, err);
        if (ok && holder->hanging)
            json_array_append_new(rows, row_of(holder));
    }
    size_t count = json_array_size(rows);
    output_rows(invocation->given & OPTION(JSON), rows, HOLDER_COLUMNS);
    if (ok && count == 0)
        output_complain("no transaction hangs there");
    else if (ok && !(invocation->given & (OPTION(EXECUTE) | OPTION(JSON))))
        puts("\n" ABORT_PREVIEW);
    VEC_FREE(holders);
    return ok;
}

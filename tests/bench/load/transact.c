#include "tests/bench/load/transact.h"

#include "tests/bench/load/link.h"
#include "tests/bench/load/payload.h"
#include "tests/bench/load/topic.h"

#include <pthread.h>
#include <unistd.h>

enum {
    /* The last versions of the protocol that Kafka 3.9 and 4 share. */
    FIND_COORDINATOR_VERSION = 3,
    INIT_VERSION = 4,
    ADD_VERSION = 3,
    PRODUCE_VERSION = 9,
    END_VERSION = 3,

    KEY_TYPE_TRANSACTION = 1,
    WIDTH = 2, /* Partitions in a transaction. */
    TIMEOUT_MS = 60000,
    RETRY_US = 1000,
    SETUP_RETRY_US = 20000,
};

struct producer {
    const struct options *options;
    struct slice id;
    int32_t partitions[WIDTH];
    struct link coordinator;
    struct link leaders[WIDTH];
    struct batch batch; /* Its `data` is the producer's own. */
    struct arena arena; /* For one transaction. */

    pthread_t thread;
    int64_t stop_at_ns;
    struct delays delays;
    struct error err;
};

static void *receive(struct producer *p, struct link *link, const struct request_header *header)
{
    struct slice frame;

    return link_await_frame(link, &frame, &p->err)
               ? frame_decode_response(header, frame, &p->arena, &p->err)
               : NULL;
}

static void *call(struct producer *p, enum api_key api, int16_t version, const void *request)
{
    struct request_header header = link_header(api, version);

    return link_send(&p->coordinator, &header, request, &p->err)
               ? receive(p, &p->coordinator, &header)
               : NULL;
}

static bool check(struct producer *p, const char *what, int code)
{
    return code == ERR_NONE || fail(&p->err, (enum error_code)code, "%s for %.*s gave %s", what,
                                    SLICE_ARGS(p->id), error_name(code));
}

static bool will_pass(int code, int64_t since_ns, useconds_t pause_us)
{
    if ((code != ERR_CONCURRENT_TRANSACTIONS && code != ERR_COORDINATOR_NOT_AVAILABLE &&
         code != ERR_COORDINATOR_LOAD_IN_PROGRESS && code != ERR_NOT_COORDINATOR) ||
        read_ns(CLOCK_MONOTONIC) - since_ns > TIMEOUT_MS * NS_PER_MS)
        return false;
    usleep(pause_us);
    return true;
}

static bool connect_all(struct producer *p)
{
    struct request_header header = link_header(API_FIND_COORDINATOR, FIND_COORDINATOR_VERSION);
    struct find_coordinator_request request = {.key = p->id, .key_type = KEY_TYPE_TRANSACTION};
    int64_t since_ns = read_ns(CLOCK_MONOTONIC);
    const struct find_coordinator_response *found;

    do
        found = link_call(broker_port(p->options, 1), &header, &request, &p->arena, &p->err);
    while (found != NULL && will_pass(found->error_code, since_ns, SETUP_RETRY_US));

    bool ok = found != NULL && check(p, "FindCoordinator", found->error_code) &&
              link_open(&p->coordinator, (uint16_t)found->port, &p->err);
    for (size_t i = 0; ok && i < WIDTH; i++)
        ok = link_open(&p->leaders[i], leader_port(p->options, (size_t)p->partitions[i]), &p->err);
    return ok;
}

/* It succeeds only once the last transaction's markers are all written. */
static bool take_epoch(struct producer *p)
{
    struct init_producer_id_request request = {p->id, TIMEOUT_MS, -1, -1};
    int64_t since_ns = read_ns(CLOCK_MONOTONIC);
    const struct init_producer_id_response *given;

    do
        given = call(p, API_INIT_PRODUCER_ID, INIT_VERSION, &request);
    while (given != NULL && will_pass(given->error_code, since_ns, SETUP_RETRY_US));
    if (given == NULL)
        return false;
    p->batch.producer_id = given->producer_id;
    p->batch.producer_epoch = given->producer_epoch;
    p->batch.base_sequence = 0;
    return check(p, "InitProducerId", given->error_code);
}

static int first_error(struct topic_outcome_list topics)
{
    EACH(topic, topics)
        EACH(outcome, topic->partitions)
            if (outcome->error_code != ERR_NONE)
                return outcome->error_code;
    return ERR_NONE;
}

static bool add_partitions(struct producer *p, int64_t since_ns)
{
    struct topic_partitions topic = {p->options->topic, {p->partitions, WIDTH}};
    struct add_partitions_to_txn_request request = {.transactional_id = p->id,
                                                    .producer_id = p->batch.producer_id,
                                                    .producer_epoch = p->batch.producer_epoch,
                                                    .topics = {&topic, 1}};
    const struct add_partitions_to_txn_response *added;

    do
        added = call(p, API_ADD_PARTITIONS_TO_TXN, ADD_VERSION, &request);
    while (added != NULL && will_pass(first_error(added->topics), since_ns, RETRY_US));
    return added != NULL && check(p, "AddPartitionsToTxn", first_error(added->topics));
}

static bool write_batches(struct producer *p)
{
    struct request_header header = link_header(API_PRODUCE, PRODUCE_VERSION);
    struct produce_partition partition = {.records.bytes = {p->batch.data, p->batch.size}};
    struct produce_topic topic = {p->options->topic, {&partition, 1}};
    struct produce_request request = {p->id, -1, LINK_TIMEOUT_MS, {&topic, 1}};

    batch_seal((uint8_t *)p->batch.data, &p->batch);
    p->batch.base_sequence += p->batch.record_count;
    for (size_t i = 0; i < WIDTH; i++) {
        partition.index = p->partitions[i];
        if (!link_send(&p->leaders[i], &header, &request, &p->err))
            return false;
    }
    for (size_t i = 0; i < WIDTH; i++) {
        const struct produce_response *written = receive(p, &p->leaders[i], &header);

        if (written == NULL)
            return false;
        bool whole = written->topics.count == 1 && written->topics.items->partitions.count == 1;
        if (!check(p, "Produce",
                   whole ? written->topics.items->partitions.items->error_code
                         : ERR_INVALID_REQUEST))
            return false;
    }
    return true;
}

static bool commit(struct producer *p)
{
    struct end_txn_request request = {p->id, p->batch.producer_id, p->batch.producer_epoch, true};
    const struct end_txn_response *ended = call(p, API_END_TXN, END_VERSION, &request);

    return ended != NULL && check(p, "EndTxn", ended->error_code);
}

static void *keep_committing(void *argument)
{
    struct producer *p = argument;

    for (int64_t since_ns = read_ns(CLOCK_MONOTONIC); since_ns < p->stop_at_ns;) {
        if (!add_partitions(p, since_ns) || !write_batches(p) || !commit(p))
            break;

        int64_t now_ns = read_ns(CLOCK_MONOTONIC);
        VEC_PUSH(p->delays.ns, now_ns - since_ns);
        since_ns = now_ns;
        arena_free(&p->arena);
    }
    return NULL;
}

static bool prepare(struct producer *p, const struct options *options, size_t number,
                    struct arena *arena)
{
    *p =
        (struct producer){.options = options,
                          .id = arena_printf(arena, "%.*s-%zu", SLICE_ARGS(options->topic), number),
                          .coordinator.fd = -1};
    for (size_t i = 0; i < WIDTH; i++) {
        p->partitions[i] = (int32_t)((number + i) % options->partitions);
        p->leaders[i].fd = -1;
    }
    if (!batch_read_header(
            payload_batch(options->batch_records, options->value_bytes, COMPRESSION_NONE, arena),
            &p->batch, &p->err))
        return false;
    p->batch.attributes |= BATCH_TRANSACTIONAL;
    return connect_all(p) && take_epoch(p);
}

static void run_all(struct producer *producers, const struct options *options,
                    struct replay_result *result)
{
    int64_t cpu_before_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID);
    int64_t started_at_ns = read_ns(CLOCK_MONOTONIC);

    for (size_t i = 0; i < options->connections; i++) {
        producers[i].stop_at_ns = started_at_ns + (int64_t)options->max_ms * NS_PER_MS;
        INVARIANT(pthread_create(&producers[i].thread, NULL, keep_committing, &producers[i]) == 0);
    }
    for (size_t i = 0; i < options->connections; i++)
        pthread_join(producers[i].thread, NULL);
    result->elapsed_ns = read_ns(CLOCK_MONOTONIC) - started_at_ns;
    result->cpu_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before_ns;
}

/* Each transaction leaves its records and a marker in each of its partitions. */
static void collect(struct producer *p, struct replay_result *result)
{
    result->requests += p->delays.ns.count;
    result->batch_bytes = WIDTH * p->batch.size;
    EACH(delay, p->delays.ns)
        VEC_PUSH(result->acks.ns, *delay);
    for (size_t i = 0; i < WIDTH; i++) {
        result->ends[p->partitions[i]] += (int64_t)p->delays.ns.count * (p->batch.record_count + 1);
        link_close(&p->leaders[i]);
    }
    link_close(&p->coordinator);
    VEC_FREE(p->delays.ns);
    arena_free(&p->arena);
}

bool transact_run(const struct options *options, struct replay_result *result, struct arena *arena,
                  struct error *err)
{
    struct producer *producers = arena_array(arena, options->connections, sizeof *producers);
    size_t count = 0;
    bool ok = true;

    if (options->partitions < WIDTH || options->ends.count != options->partitions)
        return fail(err, ERR_INVALID_CONFIG, "transactions need %d partitions, and their ends",
                    WIDTH);
    result->ends = arena_memdup(arena, options->ends.items, options->ends.count * sizeof(int64_t));
    for (; ok && count < options->connections; count++)
        ok = prepare(&producers[count], options, count, arena);
    if (ok)
        run_all(producers, options, result);
    for (size_t i = 0; i < count; i++) {
        if (producers[i].err.code != ERR_NONE || (ok && !take_epoch(&producers[i]))) {
            *err = producers[i].err;
            ok = false;
        }
        collect(&producers[i], result);
    }
    return ok;
}

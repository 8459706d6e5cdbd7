/* fetch.c - What a fetch returns, when it returns, and what its session remembers. */
#include "tests/support/support.h"

static void given_a_topic(const char *assignment)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", assignment, NULL);
}

static const char *words_at(int64_t offset)
{
    struct fetch_partition_result *result = fetch(1, ORDERS, offset);

    CHECK_CODE(result->error_code, ERR_NONE);
    return words_in(result->records.bytes);
}

SCENARIO(fetch, an_empty_or_failed_partition_has_empty_records_and_never_null)
{
    given_a_topic("1");

    for (int version = 4; version <= 17; version++) {
        for (int64_t offset = 0; offset <= 1; offset++) {
            scenario_step("v%d at %d", version, (int)offset);
            struct fetch_partition_result *result =
                fetch_result(broker_call(1, API_FETCH, version, new_fetch(ORDERS, offset)));
            CHECK_CODE(result->error_code, offset == 0 ? ERR_NONE : ERR_OFFSET_OUT_OF_RANGE);
            CHECK(result->records.bytes.data != NULL);
            CHECK_EQ(result->records.bytes.len, 0);
        }
    }
}

SCENARIO(fetch, it_starts_with_the_whole_batch_that_holds_the_offset)
{
    given_a_topic("1");
    produce(1, ORDERS, ACKS_ALL, BATCH("a b"));
    produce(1, ORDERS, ACKS_ALL, BATCH("c d"));

    CHECK_TEXT(words_at(1), "a b c d");
    CHECK_TEXT(words_at(3), "c d");
    CHECK_TEXT(words_at(4), "");
}

/* Partitions 0 to `count` - 1, each from offset 0. */
/* As in "0: a b; 1: c". */
static const char *contents(const struct fetch_response *response)
{
    const char *text = "";

    CHECK_CODE(response->error_code, ERR_NONE);
    EACH(topic, response->topics) {
        EACH(partition, topic->partitions) {
            CHECK_CODE(partition->error_code, ERR_NONE);
            text = textf("%s%s%d: %s", text, *text ? "; " : "", partition->index,
                         words_in(partition->records.bytes));
        }
    }
    return text;
}

SCENARIO(fetch, only_the_first_batch_may_exceed_the_limits_and_it_comes_whole)
{
    const char *large = long_word(300000);

    given_a_topic("1 1");
    write_words(1, ORDERS, ACKS_ALL, textf("%s next", large));
    write_words(1, (struct topic_partition){"orders", 1}, ACKS_ALL, large);

    struct fetch_request *request = new_fetch_of_many(2);
    request->max_bytes = 10;
    CHECK_TEXT(contents(broker_call(1, API_FETCH, NEWEST, request)), textf("0: %s; 1: ", large));

    request = new_fetch_of_many(2);
    EACH(partition, request->topics.items->partitions)
        partition->max_bytes = 10;
    CHECK_TEXT(contents(broker_call(1, API_FETCH, NEWEST, request)), textf("0: %s; 1: ", large));
}

SCENARIO(fetch, a_parked_one_is_woken_by_the_append_that_gives_it_enough)
{
    given_a_topic("1");
    struct client *client = broker_connect(1);
    struct fetch_request *request = new_fetch(ORDERS, 0);

    request->max_wait_ms = 2 * PATIENCE_MS;
    request->min_bytes = BATCH("a").len + 1;
    const struct request_header *ticket = client_send(client, API_FETCH, NEWEST, request);
    write_words(1, ORDERS, ACKS_ALL, "a");
    CHECK(client_hears_nothing(client));

    write_words(1, ORDERS, ACKS_ALL, "b");
    CHECK_TEXT(contents(client_receive(client, ticket)), "0: a b");
}

SCENARIO(fetch, a_parked_one_is_woken_by_the_high_watermark)
{
    CLUSTER(.brokers = 2, .proxied = true);
    topic_create("orders", "1,2", NULL);
    replication_hold(1, 2);
    struct client *client = broker_connect(1);
    struct fetch_request *request = new_fetch(ORDERS, 0);

    request->max_wait_ms = 2 * PATIENCE_MS;
    const struct request_header *ticket = client_send(client, API_FETCH, NEWEST, request);
    write_words(1, ORDERS, ACKS_LEADER, "a");
    CHECK(client_hears_nothing(client));

    replication_release(1, 2);
    CHECK_TEXT(contents(client_receive(client, ticket)), "0: a");
}

SCENARIO(fetch, one_that_waits_in_vain_ends_empty_and_not_in_a_timeout_error)
{
    given_a_topic("1");
    struct fetch_request *request = new_fetch(ORDERS, 0);
    int64_t since_ms = clock_monotonic_ms();

    request->max_wait_ms = 300;
    CHECK_TEXT(contents(broker_call(1, API_FETCH, NEWEST, request)), "0: ");
    CHECK(clock_monotonic_ms() - since_ms >= 250);
}

SCENARIO(fetch, a_wrong_leader_epoch_or_topic_id_is_fenced)
{
    given_a_topic("1");
    broker_stop(1);
    broker_start(1);
    AWAIT_LEADER(ORDERS, 1, "1");
    struct fetch_request *request = new_fetch(ORDERS, 0);
    struct fetch_partition *partition = request->topics.items->partitions.items;

    partition->current_leader_epoch = status_of(ORDERS).leader_epoch - 1;
    CHECK_CODE(fetch_result(broker_call(1, API_FETCH, NEWEST, request))->error_code,
               ERR_FENCED_LEADER_EPOCH);
    partition->current_leader_epoch += 2;
    CHECK_CODE(fetch_result(broker_call(1, API_FETCH, NEWEST, request))->error_code,
               ERR_UNKNOWN_LEADER_EPOCH);
    request->topics.items->topic_id = uuid_random();
    CHECK_CODE(fetch_result(broker_call(1, API_FETCH, NEWEST, request))->error_code,
               ERR_UNKNOWN_TOPIC_ID);
}

struct session {
    struct client *client;
    int32_t id;
    int32_t next_epoch;
};

/* On three empty partitions. */
static struct session given_a_session(void)
{
    given_a_topic("1 1 1");
    struct client *client = broker_connect(1);
    struct fetch_request *request = new_fetch_of_many(3);

    request->session_epoch = 0;
    struct fetch_response *response = client_call(client, API_FETCH, NEWEST, request);
    CHECK_TEXT(contents(response), "0: ; 1: ; 2: ");
    CHECK(response->session_id != 0);
    return (struct session){client, response->session_id, 1};
}

static struct fetch_request *no_change(void)
{
    struct fetch_request *request = new_fetch(ORDERS, 0);

    request->topics.count = 0;
    return request;
}

static struct fetch_response *session_fetch(struct session *session, struct fetch_request *request)
{
    request->session_id = session->id;
    request->session_epoch = session->next_epoch++;
    return client_call(session->client, API_FETCH, NEWEST, request);
}

SCENARIO(fetch, a_session_reports_only_what_has_changed)
{
    struct topic_partition second = {"orders", 1};
    struct session session = given_a_session();

    CHECK_TEXT(contents(session_fetch(&session, no_change())), "");

    write_words(1, second, ACKS_ALL, "a");
    CHECK_TEXT(contents(session_fetch(&session, no_change())), "1: a");
    CHECK_TEXT(contents(session_fetch(&session, no_change())), "1: a"); /* It has not moved on. */
    CHECK_TEXT(contents(session_fetch(&session, new_fetch(second, 1))), "");

    write_words(1, second, ACKS_ALL, "b");
    CHECK_TEXT(contents(session_fetch(&session, no_change())), "1: b");
}

SCENARIO(fetch, a_session_sees_a_write_that_came_just_before_its_request)
{
    struct session session = given_a_session();
    struct request_header produce = {API_PRODUCE, 7}, fetch = {API_FETCH, 17};
    struct fetch_request *request = no_change();
    struct buffer frames = {0};

    request->session_id = session.id;
    request->session_epoch = session.next_epoch;
    struct slice first = request_frame(&produce, new_produce(ORDERS, ACKS_ALL, BATCH("a")));
    struct slice second = request_frame(&fetch, request);
    buffer_append(&frames, first.data, first.len);
    buffer_append(&frames, second.data, second.len);
    client_send_bytes(session.client, buffer_slice(&frames));
    buffer_free(&frames);

    CHECK_CODE(produce_result(client_receive(session.client, &produce))->error_code, ERR_NONE);
    CHECK_TEXT(contents(client_receive(session.client, &fetch)), "0: a");
}

static struct fetch_request *forget_the_first(void)
{
    struct fetch_request *forget = no_change();

    forget->forgotten_topics = MESSAGE_LIST(test_arena(), fetch_forgotten_topic, 1);
    forget->forgotten_topics.items->topic_id = topic_id_of("orders");
    forget->forgotten_topics.items->partitions = ids_parse("0");
    return forget;
}

SCENARIO(fetch, a_consumer_that_sets_aside_a_backlog_is_not_kept_waiting_for_the_rest)
{
    struct session session = given_a_session();
    struct fetch_request *sip = new_fetch(ORDERS, 0), *forget = forget_the_first();

    write_words(1, ORDERS, ACKS_ALL, "a");
    write_words(1, ORDERS, ACKS_ALL, "b");
    sip->topics.items->partitions.items->max_bytes = 1;
    CHECK_TEXT(contents(session_fetch(&session, sip)), "0: a");

    forget->max_wait_ms = 2 * PATIENCE_MS;
    CHECK_TEXT(contents(session_fetch(&session, forget)), "");
}

SCENARIO(fetch, a_session_forgets_a_partition_and_takes_it_back)
{
    struct session session = given_a_session();

    write_words(1, ORDERS, ACKS_ALL, "a");
    CHECK_TEXT(contents(session_fetch(&session, forget_the_first())), "");
    CHECK_TEXT(contents(session_fetch(&session, no_change())), "");
    CHECK_TEXT(contents(session_fetch(&session, new_fetch(ORDERS, 0))), "0: a");
}

SCENARIO(fetch, a_session_under_a_byte_limit_starves_no_partition)
{
    struct session session = given_a_session();
    bool served[3] = {false};

    for (struct topic_partition partition = ORDERS; partition.index < 3; partition.index++)
        write_words(1, partition, ACKS_ALL, "a");
    for (int round = 0; round < 3; round++) {
        struct fetch_request *request = no_change();

        request->max_bytes = 1;
        struct fetch_response *response = session_fetch(&session, request);
        EACH(topic, response->topics)
            EACH(partition, topic->partitions)
                served[partition->index] |= partition->records.bytes.len > 0;
    }
    CHECK(served[0] && served[1] && served[2]);
}

SCENARIO(fetch, a_session_is_known_only_on_its_connection_in_sequence_until_closed)
{
    struct session session = given_a_session();
    struct session elsewhere = {broker_connect(1), session.id, 1};
    struct session other_id = {session.client, session.id ^ 0x100, 1};
    struct session skipping = {session.client, session.id, 5};
    struct session closing = {session.client, session.id, -1};

    CHECK_CODE(session_fetch(&elsewhere, no_change())->error_code, ERR_FETCH_SESSION_ID_NOT_FOUND);
    CHECK_CODE(session_fetch(&other_id, no_change())->error_code, ERR_FETCH_SESSION_ID_NOT_FOUND);
    CHECK_CODE(session_fetch(&skipping, no_change())->error_code, ERR_INVALID_FETCH_SESSION_EPOCH);
    CHECK_CODE(session_fetch(&session, no_change())->error_code, ERR_NONE);

    CHECK_EQ(session_fetch(&closing, no_change())->session_id, 0);
    CHECK_CODE(session_fetch(&session, no_change())->error_code, ERR_FETCH_SESSION_ID_NOT_FOUND);
}

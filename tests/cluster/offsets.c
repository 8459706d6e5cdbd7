/* offsets.c - Finding an offset by its place, its time or its leader epoch. */
#include "tests/support/support.h"

SCENARIO(offsets, they_are_found_by_position_and_by_time)
{
    static const struct {
        int64_t asked;
        int64_t offset;
        int64_t timestamp;
    } rows[] = {
        {TIMESTAMP_EARLIEST, 0, -1},
        {TIMESTAMP_EARLIEST_LOCAL, 0, -1},
        {TIMESTAMP_LATEST, 9, -1},
        {TIMESTAMP_MAX, 5, 3020},
        {0, 0, 1000},
        {1010, 1, 1010},
        {1011, 2, 1020},
        {2000, 3, 3000}, /* The first that late, though offset 6 is nearer. */
        {3015, 5, 3020},
        {3021, -1, -1},
    };

    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    CHECK_EQ(list_offsets(1, ORDERS, TIMESTAMP_LATEST)->offset, 0);
    CHECK_EQ(list_offsets(1, ORDERS, 0)->offset, -1);
    produce(1, ORDERS, ACKS_ALL, BATCH("a b c", .timestamp = 1000));
    produce(1, ORDERS, ACKS_ALL, BATCH("d e f", COMPRESSION_LZ4, .timestamp = 3000));
    produce(1, ORDERS, ACKS_ALL, BATCH("g h i", .timestamp = 2000));

    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        scenario_step("timestamp %d", (int)rows[i].asked);
        struct list_offsets_partition_result *result = list_offsets(1, ORDERS, rows[i].asked);
        CHECK_CODE(result->error_code, ERR_NONE);
        CHECK_EQ(result->offset, rows[i].offset);
        CHECK_EQ(result->timestamp, rows[i].timestamp);
    }
}

SCENARIO(offsets, a_consumer_finds_none_above_the_high_watermark)
{
    CLUSTER(.brokers = 2, .proxied = true);
    topic_create("orders", "1,2", NULL);
    produce(1, ORDERS, ACKS_ALL, BATCH("a", .timestamp = 1000));
    replication_hold(1, 2);
    produce(1, ORDERS, ACKS_LEADER, BATCH("b", .timestamp = 2000));

    CHECK_EQ(log_end(1, ORDERS), 2);
    CHECK_EQ(list_offsets(1, ORDERS, TIMESTAMP_LATEST)->offset, 1);
    CHECK_EQ(list_offsets(1, ORDERS, 1500)->offset, -1);
}

SCENARIO(offsets, the_latest_is_not_available_after_an_election_and_never_smaller)
{
    CLUSTER(.brokers = 3, .proxied = true);
    topic_create("orders", "1,2,3", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");

    /* Broker 2 gets a record that 3 lacks, so as leader it cannot tell what was committed. */
    replication_hold(1, 3);
    replication_hold(2, 3);
    write_words(1, ORDERS, ACKS_LEADER, "c");
    EVENTUALLY_EQ(log_end(2, ORDERS), 3);
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2,3");

    struct list_offsets_request *latest = new_list_offsets(ORDERS, TIMESTAMP_LATEST);
    CHECK_CODE(list_offsets_result(broker_call(2, API_LIST_OFFSETS, 5, latest))->error_code,
               ERR_OFFSET_NOT_AVAILABLE);
    CHECK_CODE(list_offsets_result(broker_call(2, API_LIST_OFFSETS, 4, latest))->error_code,
               ERR_LEADER_NOT_AVAILABLE);
    CHECK_EQ(list_offsets(2, ORDERS, TIMESTAMP_EARLIEST)->offset, 0);

    replication_release(2, 3);
    EVENTUALLY_EQ(high_watermark(2, ORDERS), 3);
}

static struct epoch_end_partition_result *end_of_epoch(int broker, int32_t epoch)
{
    return epoch_end_result(
        broker_call(broker, API_OFFSET_FOR_LEADER_EPOCH, NEWEST, new_epoch_end(ORDERS, epoch)));
}

SCENARIO(offsets, a_leader_epoch_ends_where_the_next_begins)
{
    CLUSTER(.brokers = 3);
    topic_create("orders", "1,2,3", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b c");
    int32_t first = status_of(ORDERS).leader_epoch;
    broker_crash(1);
    AWAIT_LEADER(ORDERS, 2, "2,3");
    write_words(2, ORDERS, ACKS_ALL, "d e");
    int32_t current = status_of(ORDERS).leader_epoch;

    CHECK_EQ(end_of_epoch(2, first)->leader_epoch, first);
    CHECK_EQ(end_of_epoch(2, first)->end_offset, 3);
    CHECK_EQ(end_of_epoch(2, current)->end_offset, 5);
    CHECK_EQ(end_of_epoch(2, current + 1)->end_offset, -1);
    CHECK_CODE(end_of_epoch(3, first)->error_code, ERR_NOT_LEADER_OR_FOLLOWER);
    CHECK_EQ(list_offsets(2, ORDERS, TIMESTAMP_EARLIEST)->leader_epoch, first);
    CHECK_EQ(list_offsets(2, ORDERS, TIMESTAMP_LATEST)->leader_epoch, current);

    struct offset_for_leader_epoch_request *stale = new_epoch_end(ORDERS, first);
    stale->topics.items->partitions.items->current_leader_epoch = first;
    CHECK_CODE(
        epoch_end_result(broker_call(2, API_OFFSET_FOR_LEADER_EPOCH, NEWEST, stale))->error_code,
        ERR_FENCED_LEADER_EPOCH);
}

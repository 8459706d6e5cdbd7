/* scrub.c - Bits that flip on a disk are found, and the replica is mended from a sound one. */
#include "tests/support/alerts.h"
#include "tests/support/support.h"

#include <fcntl.h>
#include <unistd.h>

#define OFTEN "log.scrub.interval.ms=100"
#define ONE_BY_ONE "replica.fetch.max.bytes=1"
#define CUTTING "cutting the damaged log from offset"

enum {
    BASE_OFFSET_AT = 7,
    LENGTH_AT = 11,
    EPOCH_AT = 15,
    MAGIC_AT = 16,
    RECORDS_AT = 65,
};

static struct slice sound_bytes;
static struct batch_producer writer;

static void write_batches(int from, int to, enum acks acks)
{
    for (int i = from; i < to; i++, writer.base_sequence++) {
        struct slice batch = BATCH(numbers(i, i + 1), .producer = &writer);
        CHECK_CODE(produce(1, ORDERS, acks, batch)->error_code, ERR_NONE);
    }
    sound_bytes = replica_bytes(1, ORDERS);
}

static void given_ten_records(const char *replicas)
{
    topic_create("orders", replicas, NULL);
    writer = new_idempotent_producer(1);
    write_batches(0, 10, ACKS_ALL);
}

static void flip_bits(int broker, size_t batch, size_t byte, uint8_t bits)
{
    size_t position = (size_t)(batches_in(sound_bytes).items[batch].data - sound_bytes.data) + byte;
    uint8_t flipped = sound_bytes.data[position] ^ bits;
    int fd = open(replica_files(broker, ORDERS, ".log")[0], O_WRONLY);

    REQUIRE(fd >= 0 && pwrite(fd, &flipped, 1, (off_t)position) == 1);
    close(fd);
}

static void flip(int broker, size_t batch, size_t byte)
{
    flip_bits(broker, batch, byte, 0x10);
}

static bool is_sound(int broker)
{
    return slice_equal(replica_bytes(broker, ORDERS), sound_bytes);
}

static void expect_nothing_cut(int broker)
{
    CHECK_EQ(replica_bytes(broker, ORDERS).len, sound_bytes.len);
    CHECK(strstr(broker_log(broker), CUTTING) == NULL);
}

SCENARIO(scrub, a_damaged_leader_yields_and_fetches_again_whichever_field_was_hit)
{
    const size_t fields[] = {RECORDS_AT, BASE_OFFSET_AT, LENGTH_AT, EPOCH_AT, MAGIC_AT};
    int leader = 1;

    CLUSTER(.brokers = 3, .settings = OFTEN);
    given_ten_records("1,2");
    for (size_t i = 0; i < ARRAY_LEN(fields); i++, leader = 3 - leader) {
        scenario_step("byte %zu", fields[i]);
        flip(leader, 2 * i, fields[i]);
        AWAIT_LEADER(ORDERS, 3 - leader, "1,2");
        CHECK(is_sound(1) && is_sound(2));
        CHECK_CONTAINS(broker_log(leader), textf(CUTTING " 10 to %zu,", 2 * i));
    }
    CHECK_TEXT(read_words(leader, ORDERS), numbers(0, 10));
}

SCENARIO(scrub, a_damaged_follower_is_out_of_every_set_before_it_cuts_and_survives_a_crash)
{
    CLUSTER(.brokers = 3, .settings = OFTEN, .proxied = true);
    given_ten_records("1,2");
    replication_hold(1, 2);
    flip(2, 4, RECORDS_AT);
    broker_await_log(2, "checking the copy on broker 1");
    CHECK_TEXT(status_of(ORDERS).summary, "leader 1, ISR 1");
    expect_nothing_cut(2);
    EVENTUALLY(alert_path("log-damaged@2:orders-0") != NULL);

    broker_crash(2);
    replication_release(1, 2);
    broker_start(2);
    EVENTUALLY(is_sound(2));
    AWAIT_LEADER(ORDERS, 1, "1,2");
}

SCENARIO(scrub, the_only_copy_is_not_cut_and_goes_on_serving)
{
    CLUSTER(.brokers = 1, .settings = OFTEN);
    given_ten_records("1");
    flip(1, 4, RECORDS_AT);
    broker_await_log(1, "No other replica is in sync, so nothing is cut");
    CHECK_CONTAINS(broker_log(1), "00000000000000000000.log is damaged at byte");
    controller_settle();
    expect_nothing_cut(1);
    write_words(1, ORDERS, ACKS_ALL, "10");
    CHECK_TEXT(words_in(fetch(1, ORDERS, 5)->records.bytes), numbers(5, 11));
    EVENTUALLY_TEXT(alert_names(), "log-damaged@1:orders-0");
}

/* Broker 1 scrubs only when it has a suspicion, so broker 2 is the first to know of its damage. */
SCENARIO(scrub, two_replicas_damaged_in_different_places_both_keep_their_logs)
{
    CLUSTER(.brokers = 3, .settings_of[2] = OFTEN);
    given_ten_records("1,2");
    flip(1, 7, RECORDS_AT);
    flip(2, 3, RECORDS_AT);
    broker_await_log(2, "is damaged, and was not stored");
    broker_await_log(1, "is damaged at byte");
    AWAIT_LEADER(ORDERS, 1, "1,2");
    write_words(1, ORDERS, ACKS_ALL, "10");
    for (int id = 1; id <= 2; id++)
        CHECK(replica_bytes(id, ORDERS).len > sound_bytes.len &&
              strstr(broker_log(id), CUTTING) == NULL);
}

SCENARIO(scrub, two_damaged_replicas_are_both_mended_from_a_third)
{
    CLUSTER(.brokers = 3, .settings_of[2] = OFTEN);
    given_ten_records("1,2,3");
    flip(1, 7, RECORDS_AT);
    flip(2, 3, RECORDS_AT);
    AWAIT_LEADER(ORDERS, 3, "1,2,3");
    CHECK(is_sound(1) && is_sound(2) && is_sound(3));
    EVENTUALLY_TEXT(alert_names(), "");
}

SCENARIO(scrub, a_follower_never_stores_a_bad_checksum_from_its_leader)
{
    CLUSTER(.brokers = 3);
    given_ten_records("1,2");
    broker_stop(2);
    tree_remove(broker_data_dir(2));
    flip(1, 4, RECORDS_AT);
    broker_start(2);
    broker_await_log(2, "is damaged, and was not stored");
    broker_await_log(1, "is damaged at byte");
    CHECK(batches_in(replica_bytes(2, ORDERS)).count <= 4);
    CHECK_TEXT(status_of(ORDERS).summary, "leader 1, ISR 1");
}

/* No CRC covers the byte, and the batch is the last of those that a fetch brings. */
static void a_new_follower_stops_at_the_fifth_batch(size_t byte, size_t batches_per_fetch)
{
    CLUSTER(.brokers = 3);
    given_ten_records("1,2");
    broker_stop(2);
    tree_remove(broker_data_dir(2));
    flip_bits(1, 4, byte, 0x01);
    broker_configure(
        2, textf("replica.fetch.max.bytes=%zu", batches_per_fetch * sound_bytes.len / 10));
    broker_start(2);
    EVENTUALLY(strstr(broker_log(1), "No other replica is in sync") != NULL ||
               log_end(2, ORDERS) > 4);
    CHECK(log_end(2, ORDERS) <= 4);
    CHECK_TEXT(status_of(ORDERS).summary, "leader 1, ISR 1");
    expect_nothing_cut(1);
}

SCENARIO(scrub, a_raised_offset_is_not_copied_in_a_fetch_of_its_own)
{
    a_new_follower_stops_at_the_fifth_batch(BASE_OFFSET_AT, 1);
}

SCENARIO(scrub, a_raised_offset_is_not_copied_at_the_end_of_a_fetch)
{
    a_new_follower_stops_at_the_fifth_batch(BASE_OFFSET_AT, 5);
}

SCENARIO(scrub, a_raised_epoch_is_not_copied_in_a_fetch_of_its_own)
{
    a_new_follower_stops_at_the_fifth_batch(EPOCH_AT, 1);
}

SCENARIO(scrub, a_raised_epoch_is_not_copied_at_the_end_of_a_fetch)
{
    a_new_follower_stops_at_the_fifth_batch(EPOCH_AT, 5);
}

/* A fetch that was waiting may take the first of the new batches, so the damage is in the next. */
static void a_leader_yields_rather_than_commit_damage(size_t byte)
{
    CLUSTER(.brokers = 4, .settings = ONE_BY_ONE, .proxied = true);
    given_ten_records("1,2,3");
    replication_hold(1, 2);
    replication_hold(1, 3);
    write_batches(10, 13, ACKS_LEADER);
    flip(1, 11, byte);
    replication_release(1, 2);
    EVENTUALLY(log_end(2, ORDERS) >= 11); /* Or it could be made leader without the sound batch. */
    replication_release(1, 3);
    AWAIT_LEADER(ORDERS, 2, "1,2,3");
    CHECK_TEXT(read_words(2, ORDERS), numbers(0, 11));
    CHECK(replicas_identical(ORDERS, "1,2,3"));
}

SCENARIO(scrub, followers_that_refuse_an_uncommitted_checksum_make_the_leader_yield)
{
    a_leader_yields_rather_than_commit_damage(RECORDS_AT);
}

SCENARIO(scrub, followers_that_refuse_an_uncommitted_offset_make_the_leader_yield)
{
    a_leader_yields_rather_than_commit_damage(BASE_OFFSET_AT);
}

SCENARIO(scrub, followers_that_refuse_an_uncommitted_epoch_make_the_leader_yield)
{
    a_leader_yields_rather_than_commit_damage(EPOCH_AT);
}

/* Broker 1 leads. Broker 2 has not got the last two records, and will not be fetched from. */
static void given_a_tail_behind_a_bad_length(void)
{
    given_ten_records("1,2");
    replication_hold(1, 2);
    replication_hold(2, 1);
    write_batches(10, 12, ACKS_LEADER);
    flip(1, 2, LENGTH_AT);
}

static void expect_the_tail_to_be_replaced(void)
{
    EVENTUALLY_EQ(high_watermark(2, ORDERS), 10);
    write_words(2, ORDERS, ACKS_ALL, "a b c");
    replication_release(2, 1);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    CHECK(replicas_identical(ORDERS, "1,2"));
    CHECK_CONTAINS(broker_log(1), CUTTING " 12 to 2,");
}

SCENARIO(scrub, a_proof_that_meets_a_divergence_ends_in_a_cut_at_the_damage)
{
    CLUSTER(.brokers = 3, .settings = OFTEN " " ONE_BY_ONE, .proxied = true);
    given_a_tail_behind_a_bad_length();
    expect_the_tail_to_be_replaced();
    CHECK(strstr(broker_log(1), "truncating from") == NULL);
}

SCENARIO(scrub, a_truncation_that_meets_unknown_damage_has_it_mended)
{
    CLUSTER(.brokers = 3, .settings_of[1] = SHORT_SESSION, .proxied = true);
    given_a_tail_behind_a_bad_length();
    broker_pause(1);
    AWAIT_LEADER(ORDERS, 2, "2");
    broker_resume(1);
    expect_the_tail_to_be_replaced();
}

static const char *bookmark(void)
{
    return file_text(textf("%s/rookery-scrub", broker_data_dir(1)));
}

SCENARIO(scrub, a_restart_takes_up_the_pass_where_it_was)
{
    CLUSTER(.brokers = 1, .settings = OFTEN " log.scrub.bytes.per.second=0");
    given_ten_records("1");
    topic_create("zebras", "1", NULL);
    write_words(1, (struct topic_partition){"zebras", 0}, ACKS_ALL, "z");
    broker_stop(1);
    file_replace(textf("%s/rookery-scrub", broker_data_dir(1)),
                 slice_of("0\n2\n(began) 0 1\nzebras 0 0\n"));
    const char *segment = replica_files(1, ORDERS, ".log")[0];
    flip(1, 4, RECORDS_AT);

    broker_configure(1, "log.scrub.bytes.per.second=1000000 logging.level=DEBUG");
    broker_start(1);
    broker_await_log(1, "is damaged at byte");
    const char *finished = strstr(broker_log(1), "finished a scrub");
    CHECK(finished != NULL);
    CHECK_CONTAINS(finished, segment); /* Only the pass after it came to that. */

    /* The next start is to find the damage again, whenever the next pass is due. */
    broker_stop(1);
    CHECK_CONTAINS(bookmark(), "\norders 0 4\n");
}

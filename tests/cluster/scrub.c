/* scrub.c - Bits that flip on a disk are found, and the replica is mended from a sound one. */
#include "tests/support/support.h"

#include <fcntl.h>
#include <unistd.h>

#define OFTEN "log.scrub.interval.ms=100"
#define CUTTING "cutting the damaged log from offset"

enum {
    BASE_OFFSET_AT = 7,
    LENGTH_AT = 11,
    EPOCH_AT = 15,
    MAGIC_AT = 16,
    RECORDS_AT = 65,
};

static struct slice sound_bytes;

static void given_ten_records(const char *replicas)
{
    topic_create("orders", replicas, NULL);
    struct batch_producer producer = new_idempotent_producer(1);

    for (int i = 0; i < 10; i++, producer.base_sequence++) {
        struct slice batch = BATCH(numbers(i, i + 1), .producer = &producer);
        CHECK_CODE(produce(1, ORDERS, ACKS_ALL, batch)->error_code, ERR_NONE);
    }
    sound_bytes = replica_bytes(1, ORDERS);
}

static void flip(int broker, size_t batch, size_t byte)
{
    size_t position = (size_t)(batches_in(sound_bytes).items[batch].data - sound_bytes.data) + byte;
    uint8_t flipped = sound_bytes.data[position] ^ 0x10;
    int fd = open(replica_files(broker, ORDERS, ".log")[0], O_WRONLY);

    REQUIRE(fd >= 0 && pwrite(fd, &flipped, 1, (off_t)position) == 1);
    close(fd);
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

    broker_configure(1, "log.scrub.bytes.per.second=1000000");
    broker_start(1);
    broker_await_log(1, "is damaged at byte");
    const char *finished = strstr(broker_log(1), "finished a scrub");
    CHECK(finished != NULL);
    CHECK_CONTAINS(finished, segment); /* Only the pass after it came to that. */

    /* The next start is to find the damage again, whenever the next pass is due. */
    broker_stop(1);
    CHECK_CONTAINS(bookmark(), "\norders 0 4\n");
}

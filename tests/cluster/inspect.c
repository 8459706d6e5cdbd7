/* inspect.c - `rookery dump-log` and `rookery check`, on the files of a real broker. */
#include "tests/support/support.h"

#include <unistd.h>

/* Two segments: one of two small batches, and one of a long word. */
static void given_a_log(void)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", "segment.bytes=1000 index.interval.bytes=1");
    struct batch_producer producer = new_idempotent_producer(1);

    CHECK_CODE(produce(1, ORDERS, ACKS_ALL, BATCH("a b", .producer = &producer))->error_code,
               ERR_NONE);
    CHECK_CODE(
        produce(1, ORDERS, ACKS_ALL, BATCH("c \xff", .compression = COMPRESSION_GZIP))->error_code,
        ERR_NONE);
    write_words(1, ORDERS, ACKS_ALL, long_word(900));
    CHECK_EQ(count_of(replica_files(1, ORDERS, ".log")), 2);
}

static void flip_last_byte(const char *path)
{
    struct slice bytes = file_bytes(path);

    ((uint8_t *)bytes.data)[bytes.len - 1] ^= 1;
    file_replace(path, bytes);
}

/* The name and the checksum of every file. */
static const char *fingerprint(const char *dir)
{
    const char *patterns[] = {"*.*", "*-checkpoint", "rookery-*", ".[a-z]*", "*/*"}, *all = "";

    for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
        for (char **path = files_matching(textf("%s/%s", dir, patterns[i])); *path != NULL;
             path++) {
            struct slice bytes = file_bytes(*path);
            all = textf("%s%s %08x\n", all, *path, crc32c(0, bytes.data, bytes.len));
        }
    return all;
}

SCENARIO(inspect, dump_log_sums_up_the_padding_of_an_index_that_kafka_has_open)
{
    static const uint8_t zeros[2400];
    const char *suffixes[] = {".index", ".timeindex"};

    given_a_log();
    for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
        const char *index = replica_files(1, ORDERS, suffixes[i])[0];
        const char *entries = strstr(OFFLINE(0, "dump-log", index), "entry ");

        CHECK(entries != NULL);
        file_append(index, (struct slice){zeros, sizeof zeros});
        CHECK_CONTAINS(OFFLINE(0, "dump-log", index), textf("%spadding bytes=2400\n", entries));
    }
}

SCENARIO(inspect, dump_log_shows_each_kind_of_file_and_finds_damage)
{
    given_a_log();
    const char *segment = replica_files(1, ORDERS, ".log")[0];

    const char *batches = OFFLINE(0, "dump-log", segment);
    CHECK_CONTAINS(batches, "batch base_offset=2 last_offset=3 records=2");
    CHECK_CONTAINS(batches, "compression=\"gzip\" crc_ok=true");
    CHECK(strstr(batches, "value=") == NULL);
    const char *records = OFFLINE(0, "dump-log", segment, "--records");
    CHECK_CONTAINS(records, "key=null value=\"c\"");
    CHECK_CONTAINS(records, "value={\"base64\":\"/w==\"}");
    char **lines = split(OFFLINE(0, "dump-log", segment, "--records", "--json"), "\n");
    CHECK_EQ(count_of(lines), 7);
    for (; *lines != NULL; lines++) {
        json_t *line = json_loads(*lines, 0, NULL);
        CHECK(json_is_string(json_object_get(line, "type")));
        json_decref(line);
    }

    broker_stop(1);
    const char *others = OFFLINE(0, "dump-log", replica_files(1, ORDERS, ".index")[0],
                                 replica_files(1, ORDERS, ".timeindex")[0],
                                 replica_files(1, ORDERS, ".snapshot")[0]);
    CHECK_CONTAINS(others, "entry offset=3 position=");
    CHECK_CONTAINS(others, "entry timestamp=");
    CHECK_CONTAINS(others, "\"last_offset\":1,\"last_sequence\":1");

    flip_last_byte(segment);
    CHECK_CONTAINS(OFFLINE(1, "dump-log", segment), "crc_ok=false");
    file_append(replica_files(1, ORDERS, ".log")[1], slice_of("torn"));
    CHECK_CONTAINS(OFFLINE(1, "dump-log", replica_files(1, ORDERS, ".log")[1]), "at byte");
    flip_last_byte(replica_files(1, ORDERS, ".snapshot")[0]);
    CHECK_CONTAINS(OFFLINE(1, "dump-log", replica_files(1, ORDERS, ".snapshot")[0]), "damaged");
    CHECK_CONTAINS(OFFLINE(1, "dump-log", scratch_path("absent.log")), "absent.log");
    CHECK_CONTAINS(OFFLINE(1, "dump-log", replica_files(1, ORDERS, ".metadata")[0]),
                   "it is no .log");
}

SCENARIO(inspect, check_passes_a_sound_directory_and_refuses_a_running_one)
{
    given_a_log();

    CHECK_CONTAINS(OFFLINE(1, "check", broker_data_dir(1)), "a broker is running");
    broker_crash(1);
    CHECK_CONTAINS(OFFLINE(0, "check", broker_data_dir(1)), "No problem in 1 logs");
    broker_start(1);
    broker_stop(1);
    CHECK_CONTAINS(OFFLINE(0, "check", broker_data_dir(1), "--json"), "\"stopped_cleanly\": true");
    CHECK_CONTAINS(OFFLINE(1, "check", broker_home(1)), "no meta.properties");
    CHECK_CONTAINS(OFFLINE(1, "check", scratch_path("absent")), "not a directory");
}

static void expect_line(const char *report, const char *file, const char *next_start)
{
    const char *line = strstr(report, file);

    if (line == NULL)
        FAIL("%s is not named in:\n%s", file, report);
    CHECK_CONTAINS(split(line, "\n")[0], next_start);
}

SCENARIO(inspect, check_names_each_problem_and_foretells_the_next_start_but_changes_nothing)
{
    given_a_log();
    broker_stop(1);
    const char *dir = broker_data_dir(1);
    char **segments = replica_files(1, ORDERS, ".log");
    const char *snapshot = replica_files(1, ORDERS, ".snapshot")[0];
    const char *epochs = replica_files(1, ORDERS, "leader-epoch-checkpoint")[0];
    const char *recovery_points = textf("%s/recovery-point-offset-checkpoint", dir);

    flip_last_byte(segments[0]);
    file_append(segments[1], slice_of("torn"));
    flip_last_byte(snapshot);
    file_replace(epochs, slice_of("garbage"));
    file_replace(recovery_points, slice_of("garbage"));
    file_replace(textf("%s/replication-offset-checkpoint", dir), slice_of("0\n1\ngone 0 5\n"));
    const char *before = fingerprint(dir);

    const char *report = OFFLINE(1, "check", dir);
    expect_line(report, segments[0], "nothing, and readers fail there");
    expect_line(report, segments[1], "the log is cut there");
    expect_line(report, snapshot, "rebuilt");
    expect_line(report, epochs, "rebuilt");
    expect_line(report, recovery_points, "counts as empty");
    expect_line(report, "gone-0", "reports a loss");
    CHECK_CONTAINS(report, "has 6 problems");
    CHECK_TEXT(fingerprint(dir), before);

    broker_start(1);
    CHECK_CONTAINS(broker_log(1), textf("cutting %s", segments[1]));
    broker_stop(1);
    report = OFFLINE(1, "check", dir);
    CHECK(strstr(report, segments[1]) == NULL);
    expect_line(report, segments[0], "delete this segment's .index");

    REQUIRE(unlink(replica_files(1, ORDERS, ".index")[0]) == 0);
    expect_line(OFFLINE(1, "check", dir), segments[0], "the log is cut there");
}

static void write_keyed(const char *key, const struct batch_producer *producer)
{
    struct record record = {
        .timestamp = clock_wall_ms(), .key = slice_of(key), .value = slice_of(long_word(600))};
    struct buffer batch = {0};

    batch_build(&record, 1, COMPRESSION_NONE, producer, &batch);
    CHECK_CODE(produce(1, ORDERS, ACKS_ALL, buffer_slice(&batch))->error_code, ERR_NONE);
    buffer_free(&batch);
}

SCENARIO(inspect, the_gaps_and_empty_batches_of_a_compacted_log_are_no_problem)
{
    CLUSTER(.brokers = 1, .settings = "log.cleaner.backoff.ms=20 log.initial.task.delay.ms=0");
    topic_create("orders", "1",
                 "cleanup.policy=compact segment.bytes=1000 min.cleanable.dirty.ratio=0.01");
    struct batch_producer producer = new_idempotent_producer(1);

    write_keyed("k", &producer);
    for (int i = 0; i < 5; i++)
        write_keyed("k", NULL);
    EVENTUALLY(count_of(split(consume_words(ORDERS), " ")) == 2);
    broker_stop(1);

    CHECK_CONTAINS(OFFLINE(0, "dump-log", replica_files(1, ORDERS, ".log")[0], "--records"),
                   "base_offset=0 last_offset=0 records=0");
    CHECK_CONTAINS(OFFLINE(0, "check", broker_data_dir(1)), "No problem");
}

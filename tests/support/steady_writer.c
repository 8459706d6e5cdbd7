#include "tests/support/steady_writer.h"

#include "tests/support/batches.h"
#include "tests/support/librdkafka.h"
#include "tests/support/scenario.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    PACE_NS = 2 * 1000 * 1000
};

struct lane {
    _Atomic int acknowledged;
    int64_t acknowledged_at_ms;
};

struct steady_writer {
    const char *topic;
    int partitions;
    rd_kafka_t *handle;
    pthread_t thread;
    struct lane *lanes;
    _Atomic int written;
    _Atomic bool stopping;
    _Atomic rd_kafka_resp_err_t failure;
    int64_t longest_gap_ms;
};

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *context)
{
    struct steady_writer *writer = context;
    int64_t now_ms = clock_monotonic_ms();

    (void)handle;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        writer->failure = message->err;
        return;
    }
    struct lane *lane = &writer->lanes[message->partition];
    if (lane->acknowledged++ > 0)
        writer->longest_gap_ms = MAX(writer->longest_gap_ms, now_ms - lane->acknowledged_at_ms);
    lane->acknowledged_at_ms = now_ms;
}

static void *write_on(void *argument)
{
    struct steady_writer *writer = argument;

    while (!writer->stopping) {
        char word[16];
        size_t len = (size_t)snprintf(word, sizeof word, "%d", writer->written++);

        for (int index = 0; index < writer->partitions; index++) {
            rd_kafka_resp_err_t code = rd_kafka_producev(
                writer->handle, RD_KAFKA_V_TOPIC(writer->topic), RD_KAFKA_V_PARTITION(index),
                RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_VALUE(word, len),
                RD_KAFKA_V_END);
            if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
                writer->failure = code;
        }
        rd_kafka_poll(writer->handle, 0);
        nanosleep(&(struct timespec){.tv_nsec = PACE_NS}, NULL);
    }
    return NULL;
}

struct steady_writer *steady_writer_start(const char *topic, int partitions)
{
    struct steady_writer *writer = arena_alloc(test_arena(), sizeof *writer);
    rd_kafka_conf_t *conf = librdkafka_conf("enable.idempotence=true acks=all linger.ms=2");
    char problem[256];

    writer->topic = topic;
    writer->partitions = partitions;
    writer->lanes = arena_array(test_arena(), partitions, sizeof *writer->lanes);
    rd_kafka_conf_set_opaque(conf, writer);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    writer->handle = rd_kafka_new(RD_KAFKA_PRODUCER, conf, problem, sizeof problem);
    if (writer->handle == NULL)
        FAIL("librdkafka: %s", problem);
    REQUIRE(pthread_create(&writer->thread, NULL, write_on, writer) == 0);
    steady_writer_await(writer);
    return writer;
}

void steady_writer_await(struct steady_writer *writer)
{
    int written = writer->written;

    for (int index = 0; index < writer->partitions; index++)
        EVENTUALLY(writer->failure != 0 || writer->lanes[index].acknowledged > written);
    CHECK_TEXT(rd_kafka_err2name(writer->failure), "NO_ERROR");
}

int64_t steady_writer_stop(struct steady_writer *writer)
{
    steady_writer_await(writer);
    writer->stopping = true;
    REQUIRE(pthread_join(writer->thread, NULL) == 0);
    CHECK_TEXT(rd_kafka_err2name(rd_kafka_flush(writer->handle, PATIENCE_MS)), "NO_ERROR");
    CHECK_TEXT(rd_kafka_err2name(writer->failure), "NO_ERROR");
    rd_kafka_destroy(writer->handle);

    for (int index = 0; index < writer->partitions; index++)
        CHECK_TEXT(consume_words((struct topic_partition){writer->topic, index}),
                   numbers(0, writer->written));
    return writer->longest_gap_ms;
}

#include "tests/support/librdkafka.h"

#include "common/base/buffer.h"
#include "tests/support/cluster.h"
#include "tests/support/scenario.h"
#include "tests/support/security.h"

#define QUICK_SETTINGS                                                                    \
    "log_level=0 reconnect.backoff.ms=20 reconnect.backoff.max.ms=200 "                   \
    "topic.metadata.refresh.fast.interval.ms=50 topic.metadata.refresh.interval.ms=1000 " \
    "socket.nagle.disable=true"

struct producer {
    rd_kafka_t *handle;
    rd_kafka_resp_err_t first_failure;
};

rd_kafka_conf_t *librdkafka_conf(const char *settings)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    const char *all =
        textf("bootstrap.servers=%s " QUICK_SETTINGS " %s %s", cluster_bootstrap_servers(),
              librdkafka_as(ADMIN), settings ? settings : "");
    char problem[256];

    for (char **pair = split(all, " "); *pair != NULL; pair++) {
        const char *key = strsep(pair, "=");
        if (rd_kafka_conf_set(conf, key, *pair, problem, sizeof problem) != RD_KAFKA_CONF_OK)
            FAIL("librdkafka: %s", problem);
    }
    return conf;
}

rd_kafka_t *librdkafka_new(rd_kafka_type_t type, rd_kafka_conf_t *conf)
{
    char problem[256];
    rd_kafka_t *handle = rd_kafka_new(type, conf, problem, sizeof problem);

    if (handle == NULL)
        FAIL("librdkafka: %s", problem);
    return handle;
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *context)
{
    struct producer *producer = context;

    (void)handle;
    if (producer->first_failure == RD_KAFKA_RESP_ERR_NO_ERROR)
        producer->first_failure = message->err;
}

static void destroy_handle(void *handle)
{
    rd_kafka_destroy(handle);
}

struct producer *producer_start(const char *settings)
{
    struct producer *producer = arena_alloc(test_arena(), sizeof *producer);
    rd_kafka_conf_t *conf = librdkafka_conf(settings);

    rd_kafka_conf_set_opaque(conf, producer);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    producer->handle = librdkafka_new(RD_KAFKA_PRODUCER, conf);
    defer(destroy_handle, producer->handle);
    return producer;
}

static void check_success(const char *doing, rd_kafka_resp_err_t code)
{
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        FAIL("librdkafka, %s: %s", doing, rd_kafka_err2str(code));
}

void producer_send(struct producer *producer, struct topic_partition partition, const char *words)
{
    for (char **word = split(words, " "); *word != NULL; word++)
        check_success("queueing",
                      rd_kafka_producev(producer->handle, RD_KAFKA_V_TOPIC(partition.topic),
                                        RD_KAFKA_V_PARTITION(partition.index),
                                        RD_KAFKA_V_VALUE(*word, strlen(*word)), RD_KAFKA_V_END));
}

void producer_flush(struct producer *producer)
{
    check_success("flushing", rd_kafka_flush(producer->handle, PATIENCE_MS));
    check_success("delivering", producer->first_failure);
}

/* False at the end of the partition. */
static bool consume_word(rd_kafka_topic_t *topic, int32_t index, struct buffer *words)
{
    rd_kafka_message_t *message = rd_kafka_consume(topic, index, PATIENCE_MS);

    if (message == NULL)
        FAIL("librdkafka never reached the end of the partition");
    bool at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (!at_end) {
        check_success("consuming", message->err);
        if (words->len > 0)
            buffer_append(words, " ", 1);
        buffer_append(words, message->payload, message->len);
    }
    rd_kafka_message_destroy(message);
    return !at_end;
}

const char *consume_words(struct topic_partition partition)
{
    return consume_words_with(partition, "");
}

const char *consume_words_with(struct topic_partition partition, const char *settings)
{
    rd_kafka_t *handle =
        librdkafka_new(RD_KAFKA_CONSUMER,
                       librdkafka_conf(textf("enable.partition.eof=true check.crcs=true "
                                             "fetch.wait.max.ms=10 fetch.error.backoff.ms=20 "
                                             "auto.offset.reset=error enable.auto.commit=false %s",
                                             settings)));
    rd_kafka_topic_t *topic = rd_kafka_topic_new(handle, partition.topic, NULL);
    struct buffer words = {0};

    CHECK_EQ(rd_kafka_consume_start(topic, partition.index, 0), 0);
    while (consume_word(topic, partition.index, &words))
        continue;
    rd_kafka_consume_stop(topic, partition.index);
    rd_kafka_topic_destroy(topic);
    rd_kafka_destroy(handle);

    const char *text = text_of(buffer_slice(&words));
    buffer_free(&words);
    return text;
}

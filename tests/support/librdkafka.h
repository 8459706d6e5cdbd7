/* librdkafka.h - A real client's view of the cluster.
 *
 * Owns:   its handles, which go before the brokers stop. Settings are written as for a broker.
 * Thread: the test's.
 */
#pragma once

#include "tests/support/topics.h"

#include <librdkafka/rdkafka.h>

/* Settings that reach the responsive brokers and retry quickly, with `settings` on top. */
rd_kafka_conf_t *librdkafka_conf(const char *settings);

/* The caller destroys it. */
rd_kafka_t *librdkafka_new(rd_kafka_type_t type, rd_kafka_conf_t *conf);

struct producer;

struct producer *producer_start(const char *settings);

/* Queues a record for each word, and returns at once. */
void producer_send(struct producer *producer, struct topic_partition partition, const char *words);

/* Waits for all that was queued, and fails the test unless each record was acknowledged. */
void producer_flush(struct producer *producer);

/* What a new consumer reads, from the start of the partition to its end. */
const char *consume_words(struct topic_partition partition);
const char *consume_words_with(struct topic_partition partition, const char *settings);

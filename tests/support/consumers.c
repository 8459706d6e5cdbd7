#include "tests/support/consumers.h"

#include "common/base/buffer.h"
#include "common/base/containers.h"
#include "tests/support/cluster.h"
#include "tests/support/librdkafka.h"
#include "tests/support/scenario.h"

#define GROUP_SETTINGS                                                                  \
    "auto.offset.reset=earliest auto.commit.interval.ms=100 heartbeat.interval.ms=100 " \
    "fetch.wait.max.ms=100 fetch.error.backoff.ms=50 "

enum {
    NUMBERS_MAX = 20000
};

struct consumer {
    const char *group;
    rd_kafka_t *handle; /* NULL once it is closed. */
    rd_kafka_queue_t *queue;
    rd_kafka_topic_partition_list_t *owned;
    struct buffer words;
    const char *failing_word;
    int rebalances;
    bool assigned;
    bool closing;
    struct consumer *next;
};

static struct consumer *consumers;

static bool is_in(const struct consumer *consumer, const char *group)
{
    return consumer->handle != NULL && strcmp(consumer->group, group) == 0;
}

struct consumer *consumer_owning(const char *group, struct topic_partition partition)
{
    for (struct consumer *each = consumers; each != NULL; each = each->next)
        if (is_in(each, group) &&
            rd_kafka_topic_partition_list_find(each->owned, partition.topic, partition.index))
            return each;
    return NULL;
}

static void take(struct consumer *consumer, struct topic_partition partition)
{
    const struct consumer *owner = consumer_owning(consumer->group, partition);

    if (owner != NULL)
        FAIL("%s was given %s-%d, which %s still owns", consumer_id(consumer), partition.topic,
             partition.index, consumer_id(owner));
    rd_kafka_topic_partition_list_add(consumer->owned, partition.topic, partition.index);
}

static bool apply_change(rd_kafka_t *handle, const char *protocol, bool gains,
                         const rd_kafka_topic_partition_list_t *list)
{
    if (strcmp(protocol, "COOPERATIVE") != 0)
        return rd_kafka_assign(handle, gains ? list : NULL) == RD_KAFKA_RESP_ERR_NO_ERROR;

    rd_kafka_error_t *error = gains ? rd_kafka_incremental_assign(handle, list)
                                    : rd_kafka_incremental_unassign(handle, list);
    bool applied = error == NULL;
    rd_kafka_error_destroy(error);
    return applied;
}

static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t event,
                         rd_kafka_topic_partition_list_t *list, void *context)
{
    struct consumer *consumer = context;
    bool gains = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    const char *protocol = rd_kafka_rebalance_protocol(handle);

    /* An event can still be queued when a close has ended the membership. */
    if (protocol == NULL) {
        CHECK(consumer->closing);
        return;
    }
    consumer->rebalances++;
    consumer->assigned = gains;
    for (const rd_kafka_topic_partition_t *each = list->elems; each < list->elems + list->cnt;
         each++) {
        if (gains)
            take(consumer, (struct topic_partition){each->topic, each->partition});
        else
            rd_kafka_topic_partition_list_del(consumer->owned, each->topic, each->partition);
    }

    CHECK(apply_change(handle, protocol, gains, list) || consumer->closing);
}

static void read_record(struct consumer *consumer, const rd_kafka_message_t *message)
{
    struct slice word = {message->payload, message->len};

    if (consumer->words.len > 0)
        buffer_append(&consumer->words, " ", 1);
    buffer_append(&consumer->words, word.data, word.len);
    if (consumer->failing_word != NULL && slice_is(word, consumer->failing_word)) {
        consumer->failing_word = NULL;
        CHECK_EQ(rd_kafka_seek(message->rkt, message->partition, message->offset, PATIENCE_MS), 0);
    }
}

/* Errors other than fatal ones are librdkafka's news of what it is retrying. */
static void poll_one(struct consumer *consumer)
{
    for (rd_kafka_message_t *message; (message = rd_kafka_consumer_poll(consumer->handle, 0));) {
        CHECK(message->err != RD_KAFKA_RESP_ERR__FATAL);
        if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR)
            read_record(consumer, message);
        rd_kafka_message_destroy(message);
    }
    if (consumer->closing && rd_kafka_consumer_closed(consumer->handle)) {
        rd_kafka_queue_destroy(consumer->queue);
        rd_kafka_destroy(consumer->handle);
        rd_kafka_topic_partition_list_destroy(consumer->owned);
        consumer->handle = NULL;
    }
}

void consumers_poll(void)
{
    for (struct consumer *each = consumers; each != NULL; each = each->next)
        if (each->handle != NULL)
            poll_one(each);
}

/* A close that blocked could wait for a rebalance that needs the other consumers to be polled. */
void consumer_dismiss(struct consumer *consumer)
{
    if (!consumer->closing)
        CHECK(rd_kafka_consumer_close_queue(consumer->handle, consumer->queue) == NULL);
    consumer->closing = true;
}

static bool has_closed(const struct consumer *consumer)
{
    consumers_poll();
    return consumer->handle == NULL;
}

void consumer_close(struct consumer *consumer)
{
    consumer_dismiss(consumer);
    EVENTUALLY(has_closed(consumer));
}

static void close_all(void *context)
{
    (void)context;
    for (struct consumer *each = consumers; each != NULL; each = each->next)
        consumer_dismiss(each);
    for (struct consumer *each = consumers; each != NULL; each = each->next) {
        consumer_close(each);
        buffer_free(&each->words);
    }
}

struct consumer *consumer_start(const char *group, const char *topics, const char *settings)
{
    struct consumer *consumer = arena_alloc(test_arena(), sizeof *consumer);
    rd_kafka_conf_t *conf =
        librdkafka_conf(textf("group.id=%s " GROUP_SETTINGS "%s", group, settings ? settings : ""));
    rd_kafka_topic_partition_list_t *subscription = rd_kafka_topic_partition_list_new(1);

    rd_kafka_conf_set_opaque(conf, consumer);
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    consumer->group = group;
    consumer->owned = rd_kafka_topic_partition_list_new(1);
    consumer->handle = librdkafka_new(RD_KAFKA_CONSUMER, conf);
    rd_kafka_poll_set_consumer(consumer->handle);
    consumer->queue = rd_kafka_queue_get_consumer(consumer->handle);
    for (char **topic = split(topics, " "); *topic != NULL; topic++)
        rd_kafka_topic_partition_list_add(subscription, *topic, RD_KAFKA_PARTITION_UA);
    CHECK_EQ(rd_kafka_subscribe(consumer->handle, subscription), 0);
    rd_kafka_topic_partition_list_destroy(subscription);

    if (consumers == NULL)
        defer(close_all, NULL);
    LL_APPEND(consumers, consumer);
    return consumer;
}

void consumer_fail_once(struct consumer *consumer, const char *word)
{
    consumer->failing_word = word;
}

const char *consumer_id(const struct consumer *consumer)
{
    char *id = rd_kafka_memberid(consumer->handle);
    const char *kept = textf("%s", id ? id : "");

    rd_kafka_mem_free(consumer->handle, id);
    return kept;
}

int consumer_rebalances(const struct consumer *consumer)
{
    return consumer->rebalances;
}

const char *consumer_words(const struct consumer *consumer)
{
    consumers_poll();
    return textf("%.*s", SLICE_ARGS(buffer_slice(&consumer->words)));
}

static int most_first(const void *a, const void *b)
{
    return *(const int *)b - *(const int *)a;
}

const char *consumers_shares(const char *group)
{
    VEC(int) shares = {0};
    const char *text = "";

    consumers_poll();
    for (struct consumer *each = consumers; each != NULL; each = each->next)
        if (is_in(each, group))
            VEC_PUSH(shares, each->assigned ? each->owned->cnt : -1);
    if (shares.items != NULL)
        qsort(shares.items, shares.count, sizeof *shares.items, most_first);
    EACH(share, shares)
        text = textf("%s%s%s", text, *text ? " " : "", *share < 0 ? "?" : textf("%d", *share));
    VEC_FREE(shares);
    return text;
}

int consumers_progress(const char *group)
{
    bool seen[NUMBERS_MAX] = {0};
    int count = 0;

    consumers_poll();
    for (struct consumer *each = consumers; each != NULL; each = each->next) {
        if (strcmp(each->group, group) != 0 || each->words.len == 0)
            continue;
        char *words = slice_dup(buffer_slice(&each->words));
        for (char *rest = words; rest != NULL;) {
            long number = strtol(strsep(&rest, " "), NULL, 10);

            CHECK(number >= 0 && number < NUMBERS_MAX);
            count += !seen[number];
            seen[number] = true;
        }
        free(words);
    }
    return count;
}

void write_numbers(struct producer *producer, int partitions, int from, int to)
{
    CHECK(to <= NUMBERS_MAX);
    for (int number = from; number < to; number++)
        producer_send(producer, (struct topic_partition){"orders", number % partitions},
                      textf("%d", number));
    producer_flush(producer);
}

struct process *kcat_start(const char *prefix, const char *name, const char *group,
                           const char *settings)
{
    struct process *process = process_new(name);
    const char *all = textf("bootstrap.servers=%s client.id=%s " GROUP_SETTINGS "%s",
                            cluster_bootstrap_servers(), name, settings);
    const char *command = textf("%s kcat -u -f <%%s>\\n", prefix);

    for (char **setting = split(all, " "); *setting != NULL; setting++)
        command = textf("%s -X %s", command, *setting);
    process_start(process,
                  (const char *const *)split(textf("%s -G %s orders", command, group), " "));
    return process;
}

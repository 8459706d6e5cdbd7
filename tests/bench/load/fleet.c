#include "tests/bench/load/fleet.h"

#include "common/base/clock.h"
#include "tests/bench/load/link.h"
#include "tests/bench/load/payload.h"
#include "tests/bench/load/topic.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    PAUSE_MIN_MS = 5,
    /* So that no request runs into its timeout merely by its size. */
    PARTITIONS_PER_PRODUCE = 1000,
};

struct fleet {
    const struct options *options;
    size_t next_broker; /* Those before it have been seen ready. */
    bool *has_record;   /* By topic, then by partition. */
    size_t with_record;
    bool is_hopeless;
    struct arena arena; /* Of one attempt. */
};

/* Where a partition is in `has_record`, or SIZE_MAX if it is none of ours. */
static size_t place_of(const struct options *options, struct slice name, int32_t index)
{
    struct slice prefix;
    struct slice dash;
    int64_t number;

    if (!slice_take(&name, options->topic.len, &prefix) || !slice_equal(prefix, options->topic) ||
        !slice_take(&name, 1, &dash) || !slice_to_int64(name, &number) || number < 0 ||
        number > INT32_MAX || index < 0 || (size_t)index >= options->partitions_per)
        return SIZE_MAX;

    size_t place = (size_t)number * options->partitions_per + (size_t)index;
    return place < options->partitions ? place : SIZE_MAX;
}

static struct metadata_response *ask_metadata(struct fleet *fleet, size_t broker, struct error *err)
{
    struct request_header header = link_header(API_METADATA, 9);
    struct metadata_request all_topics = {0};

    return link_call(broker_port(fleet->options, broker), &header, &all_topics, &fleet->arena, err);
}

static bool check_ready(struct fleet *fleet, size_t broker, struct error *err)
{
    const struct options *options = fleet->options;
    struct metadata_response *view = ask_metadata(fleet, broker, err);
    size_t ready = 0;

    if (view == NULL)
        return false;
    EACH(topic, view->topics) {
        EACH(partition, topic->partitions) {
            if (place_of(options, topic->name, partition->index) != SIZE_MAX &&
                partition->leader_id > 0 && (size_t)partition->leader_id != options->dead &&
                partition->isr.count >= options->min_isr)
                ready++;
        }
    }
    if (ready != options->partitions)
        return fail(err, ERR_LEADER_NOT_AVAILABLE,
                    "broker %zu lists %zu of %zu partitions with a live leader and an ISR of %zu",
                    broker, ready, options->partitions, options->min_isr);
    return true;
}

static bool try_await(struct fleet *fleet, struct error *err)
{
    for (; fleet->next_broker <= BROKER_COUNT; fleet->next_broker++) {
        if (fleet->next_broker != fleet->options->dead &&
            !check_ready(fleet, fleet->next_broker, err))
            return false;
    }
    return true;
}

/* Whether a client would try again. */
static bool is_passing(int code)
{
    return code == ERR_UNKNOWN_TOPIC_OR_PARTITION || code == ERR_NOT_LEADER_OR_FOLLOWER ||
           code == ERR_LEADER_NOT_AVAILABLE || code == ERR_REQUEST_TIMED_OUT ||
           code == ERR_NOT_ENOUGH_REPLICAS || code == ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND;
}

static bool note_result(struct fleet *fleet, struct slice name,
                        const struct produce_partition_result *result, struct error *err)
{
    size_t place = place_of(fleet->options, name, result->index);

    if (place != SIZE_MAX && !fleet->has_record[place] && result->error_code == ERR_NONE &&
        result->base_offset >= fleet->options->ends.items[0]) {
        fleet->has_record[place] = true;
        fleet->with_record++;
        return true;
    }
    fleet->is_hopeless = !is_passing(result->error_code);
    return fail(err, ERR_INVALID_REQUEST, "Produce to %.*s-%d answered %s and offset %" PRId64,
                SLICE_ARGS(name), result->index, error_name(result->error_code),
                result->base_offset);
}

static bool send_produce(struct fleet *fleet, size_t broker, struct produce_topic_list topics,
                         struct error *err)
{
    struct request_header header = link_header(API_PRODUCE, 11);
    struct produce_request request = {
        .acks = -1, .timeout_ms = LINK_TIMEOUT_MS / 2, .topics = topics};
    struct produce_response *response =
        link_call(broker_port(fleet->options, broker), &header, &request, &fleet->arena, err);
    bool ok = true;

    if (response == NULL)
        return false;
    EACH(topic, response->topics) {
        EACH(result, topic->partitions) {
            ok = note_result(fleet, topic->name, result, err) && ok;
            if (fleet->is_hopeless)
                return false;
        }
    }
    return ok;
}

/* Writes to the partitions that `broker` leads in its own view and that have no record yet. */
static bool touch_broker(struct fleet *fleet, size_t broker, struct error *err)
{
    struct metadata_response *view = ask_metadata(fleet, broker, err);
    struct slice batch =
        payload_batch(1, fleet->options->value_bytes, COMPRESSION_NONE, &fleet->arena);
    size_t gathered = 0;

    if (view == NULL)
        return false;

    struct produce_topic_list topics =
        MESSAGE_LIST(&fleet->arena, produce_topic, view->topics.count);
    topics.count = 0;
    EACH(topic, view->topics) {
        struct produce_partition_list list =
            MESSAGE_LIST(&fleet->arena, produce_partition, topic->partitions.count);

        list.count = 0;
        EACH(partition, topic->partitions) {
            size_t place = place_of(fleet->options, topic->name, partition->index);

            if (place != SIZE_MAX && !fleet->has_record[place] &&
                partition->leader_id == (int32_t)broker)
                list.items[list.count++] = (struct produce_partition){.index = partition->index,
                                                                      .records = {.bytes = batch}};
        }
        if (list.count > 0)
            topics.items[topics.count++] =
                (struct produce_topic){.name = topic->name, .partitions = list};
        gathered += list.count;
        if (gathered >= PARTITIONS_PER_PRODUCE) {
            if (!send_produce(fleet, broker, topics, err))
                return false;
            topics.count = gathered = 0;
        }
    }
    return gathered == 0 || send_produce(fleet, broker, topics, err);
}

static bool try_touch(struct fleet *fleet, struct error *err)
{
    for (size_t broker = 1; broker <= BROKER_COUNT; broker++) {
        if (broker != fleet->options->dead && !touch_broker(fleet, broker, err))
            return false;
    }
    if (fleet->with_record < fleet->options->partitions)
        return fail(err, ERR_LEADER_NOT_AVAILABLE, "only %zu of %zu partitions took a record",
                    fleet->with_record, fleet->options->partitions);
    return true;
}

static bool keep_trying(struct fleet *fleet, bool (*attempt)(struct fleet *, struct error *),
                        struct error *err)
{
    int64_t started_at_ms = clock_monotonic_ms();

    for (;;) {
        bool ok = attempt(fleet, err);
        int64_t waited_ms = clock_monotonic_ms() - started_at_ms;

        arena_free(&fleet->arena);
        if (ok || fleet->is_hopeless)
            return ok;
        if (waited_ms > (int64_t)fleet->options->max_ms) {
            error_prefix(err, "gave up after %" PRId64 " ms", waited_ms);
            return false;
        }
        /* Listing every partition costs the brokers much. This errs by a twentieth at most. */
        usleep((useconds_t)(MAX(waited_ms / 20, PAUSE_MIN_MS) * 1000));
    }
}

bool fleet_await(const struct options *options, struct error *err)
{
    struct fleet fleet = {.options = options, .next_broker = 1};

    return keep_trying(&fleet, try_await, err);
}

bool fleet_touch(const struct options *options, struct error *err)
{
    if (options->ends.count != 1)
        return fail(err, ERR_INVALID_CONFIG,
                    "touch needs ends, with one offset for all partitions");

    struct fleet fleet = {.options = options,
                          .has_record = xcalloc(options->partitions, sizeof(bool))};
    bool ok = keep_trying(&fleet, try_touch, err);
    free(fleet.has_record);
    return ok;
}

#include "broker/http/picture.h"

#include "common/base/topic_name.h"
#include "common/protocol/codec.h"

struct report *report_copy(const struct report_status_response *status)
{
    const struct layout layout = {.flexible = true};
    struct report *report = xcalloc(1, sizeof *report);
    struct encoded encoded = {0};

    codec_encode(report_status_response_schema(), layout, status, &encoded);
    report->bytes = encoded.bytes;

    struct slice input = buffer_slice(&report->bytes);
    report->status = codec_decode(report_status_response_schema(), layout, &input, &report->arena,
                                  &(struct error){0});
    INVARIANT(report->status != NULL); /* It has been decoded once. */
    return report;
}

void report_free(struct report *report)
{
    if (report == NULL)
        return;
    buffer_free(&report->bytes);
    arena_free(&report->arena);
    free(report);
}

struct pictured_broker *picture_broker(struct picture *picture, int32_t id)
{
    EACH(broker, picture->brokers)
        if (broker->id == id)
            return broker;
    VEC_PUSH(picture->brokers, (struct pictured_broker){
                                   .id = id, .registration = cluster_broker(picture->cluster, id)});
    return &picture->brokers.items[picture->brokers.count - 1];
}

static int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_offsets(const void *a, const void *b)
{
    const struct status_partition *x = a, *y = b;
    int order = slice_compare(x->topic, y->topic);

    return order != 0 ? order : compare_numbers(x->index, y->index);
}

static int compare_partitions(const void *a, const void *b)
{
    const struct pictured_partition *x = a, *y = b;
    int order = compare_numbers(x->condition, y->condition);

    if (order == 0)
        order = compare_numbers(topic_name_is_internal(x->topic), topic_name_is_internal(y->topic));
    if (order == 0)
        order = slice_compare(x->topic, y->topic);
    return order != 0 ? order : compare_numbers(x->index, y->index);
}

static int compare_brokers(const void *a, const void *b)
{
    return compare_numbers(((const struct pictured_broker *)a)->id,
                           ((const struct pictured_broker *)b)->id);
}

static int compare_groups(const void *a, const void *b)
{
    return slice_compare(((const struct pictured_group *)a)->status->id,
                         ((const struct pictured_group *)b)->status->id);
}

static enum condition condition_of(const struct pictured_partition *partition)
{
    const struct cluster_partition *state = partition->state;
    const struct status_partition *offsets = partition->offsets;

    if (state->leader < 0)
        return CONDITION_OFFLINE;
    if (state->isr.count >= state->replicas.count || (offsets != NULL && offsets->moving))
        return CONDITION_HEALTHY;
    if (offsets != NULL && (int64_t)state->isr.count < offsets->min_isr)
        return CONDITION_BELOW_MINIMUM;
    return CONDITION_UNDER_REPLICATED;
}

static void add_partition(struct picture *picture, struct slice topic, int32_t index,
                          const struct cluster_partition *state)
{
    struct pictured_partition partition = {.topic = topic, .index = index, .state = state};

    EACH(id, state->replicas) {
        struct pictured_broker *broker = picture_broker(picture, *id);

        broker->replicas++;
        /* The last member stays in the ISR when it dies. */
        broker->replicas_in_sync += state->leader >= 0 && cluster_ids_contain(state->isr, *id);
        if (*id != state->leader)
            continue;
        broker->leaders++;
        if (broker->report != NULL) {
            struct status_partition_list led = broker->report->status->partitions;

            partition.offsets = bsearch(&(struct status_partition){.topic = topic, .index = index},
                                        led.items, led.count, sizeof *led.items, compare_offsets);
        }
    }
    partition.condition = condition_of(&partition);
    picture->in_condition[partition.condition]++;
    VEC_PUSH(picture->partitions, partition);
}

static void add_groups(struct picture *picture)
{
    picture->groups_whole = true;
    EACH(broker, picture->brokers) {
        if (broker->report == NULL) {
            picture->groups_whole &= broker->registration == NULL;
            continue;
        }
        picture->groups_whole &= broker->report->status->groups_whole;
        EACH(group, broker->report->status->groups)
            VEC_PUSH(picture->groups, (struct pictured_group){broker->id, group});
    }
    EACH(partition, picture->partitions)
        if (partition->condition == CONDITION_OFFLINE &&
            slice_is(partition->topic, TOPIC_CONSUMER_OFFSETS))
            picture->groups_whole = false;
}

/* One that has no replicas is in the snapshot no more. */
static void add_lost_brokers(struct picture *picture)
{
    int64_t id;

    EACH(alert, picture->alerts)
        if (alert->kind == ALERT_BROKER_LOST && slice_to_int64(slice_of(alert->subject), &id) &&
            id >= 0 && id <= INT32_MAX)
            picture_broker(picture, (int32_t)id);
}

#define SORT(vec, compare) \
    ((vec).count > 0 ? qsort((vec).items, (vec).count, sizeof *(vec).items, compare) : (void)0)

void picture_develop(struct picture *picture)
{
    picture_broker(picture, picture->seen_by);
    EACH(broker, picture->cluster->brokers)
        picture_broker(picture, broker->id);
    add_lost_brokers(picture);
    EACH(entry, picture->cluster->topics) {
        const struct cluster_topic *topic = *entry;

        for (size_t i = 0; i < topic->partitions.count; i++)
            if (topic->partitions.items[i].exists)
                add_partition(picture, topic->name, (int32_t)i, &topic->partitions.items[i]);
    }
    add_groups(picture);
    SORT(picture->brokers, compare_brokers);
    SORT(picture->partitions, compare_partitions);
    SORT(picture->groups, compare_groups);
}

void picture_free(struct picture *picture)
{
    if (picture == NULL)
        return;
    EACH(broker, picture->brokers)
        report_free(broker->report);
    VEC_FREE(picture->brokers);
    VEC_FREE(picture->partitions);
    VEC_FREE(picture->groups);
    cluster_release(picture->cluster);
    arena_free(&picture->arena);
    free(picture);
}

int64_t picture_end_offset(const struct pictured_partition *partition, int32_t broker_id)
{
    const struct status_partition *offsets = partition->offsets;

    for (size_t i = 0; offsets != NULL && i < offsets->replicas.count; i++)
        if (offsets->replicas.items[i] == broker_id && i < offsets->end_offsets.count)
            return offsets->end_offsets.items[i];
    return -1;
}

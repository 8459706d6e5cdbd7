#include "broker/monitor/lag.h"

#include "broker/metadata/link.h"
#include "common/base/containers.h"
#include "common/protocol/codec.h"

enum {
    ANSWER_WAIT_MS = 2000
};

struct leader {
    struct lag_meter *meter;
    int32_t id;
    struct link *link;
    struct leader *next;
};

/* A partition that some group has an offset in, and that another broker leads. */
struct mark {
    struct slice topic;
    int32_t index;
    int32_t leader_id;
    int64_t high_watermark;
};

struct lag_meter {
    struct node *node;
    struct loop *loop;
    void (*done)(void *context);
    void *context;
    struct leader *leaders;

    struct census *census;
    VEC(struct mark) marks; /* In order, and each once. */
    size_t awaited;
};

static int compare_places(struct slice topic_a, int32_t a, struct slice topic_b, int32_t b)
{
    int order = slice_compare(topic_a, topic_b);

    return order != 0 ? order : (a > b) - (a < b);
}

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;

    return compare_places(a->topic, a->index, b->topic, b->index);
}

static int compare_offsets(const void *left, const void *right)
{
    const struct census_offset *a = left, *b = right;

    return compare_places(a->topic, a->partition, b->topic, b->partition);
}

static struct mark *find_mark(const struct lag_meter *meter, struct slice topic, int32_t index)
{
    struct mark key = {.topic = topic, .index = index};

    if (meter->marks.count == 0)
        return NULL;
    return bsearch(&key, meter->marks.items, meter->marks.count, sizeof key, compare_marks);
}

static void list_marks(struct lag_meter *meter)
{
    const struct census *census = meter->census;
    size_t kept = 0;

    EACH(group, census->groups) {
        EACH(offset, group->report->offsets) {
            const struct cluster_partition *partition =
                cluster_partition(cluster_topic(census->cluster, offset->topic), offset->partition);

            if (partition != NULL && partition->leader != census->broker_id)
                VEC_PUSH(meter->marks,
                         (struct mark){offset->topic, offset->partition, partition->leader, -1});
        }
    }
    if (meter->marks.count > 0)
        qsort(meter->marks.items, meter->marks.count, sizeof(struct mark), compare_marks);
    EACH(mark, meter->marks)
        if (kept == 0 || compare_marks(mark, &meter->marks.items[kept - 1]) != 0)
            meter->marks.items[kept++] = *mark;
    meter->marks.count = kept;
}

static int64_t high_watermark_of(const struct lag_meter *meter, struct slice topic, int32_t index)
{
    const struct partition_report *led = census_partition(meter->census, topic, index);

    if (led != NULL)
        return led->high_watermark;
    const struct mark *mark = find_mark(meter, topic, index);
    return mark != NULL ? mark->high_watermark : -1;
}

static void settle_group(const struct lag_meter *meter, struct census_group *group)
{
    struct census_offset_list *offsets = &group->offsets;

    offsets->items =
        arena_array(&meter->census->arena, group->report->offsets.count, sizeof *offsets->items);
    EACH(offset, group->report->offsets) {
        int64_t end = high_watermark_of(meter, offset->topic, offset->partition);
        /* A client may commit any number. A negative one stands for none. */
        int64_t lag = end < 0 || offset->offset < 0 ? -1 : MAX(end - offset->offset, 0);

        offsets->items[offsets->count++] =
            (struct census_offset){offset->topic, offset->partition, offset->offset, end, lag};
        group->lag += MAX(lag, 0);
    }
    qsort(offsets->items, offsets->count, sizeof *offsets->items, compare_offsets);
}

static void finish(struct lag_meter *meter)
{
    EACH(group, meter->census->groups)
        settle_group(meter, group);
    VEC_FREE(meter->marks);
    meter->census = NULL;
    meter->done(meter->context);
}

static void on_answer(void *context, void *answer, const struct error *err)
{
    struct lag_meter *meter = ((struct leader *)context)->meter;
    const struct list_offsets_response *response = answer;

    (void)err; /* The census then says that those lags are unknown. */
    if (response != NULL) {
        EACH(topic, response->topics) {
            EACH(partition, topic->partitions) {
                struct mark *mark = find_mark(meter, topic->name, partition->index);

                if (mark != NULL && partition->error_code == ERR_NONE)
                    mark->high_watermark = MAX(partition->offset, -1);
            }
        }
    }
    if (--meter->awaited == 0)
        finish(meter);
}

static struct leader *leader_with(struct lag_meter *meter, int32_t id)
{
    struct leader *leader;

    LL_SEARCH_SCALAR(meter->leaders, leader, id, id);
    if (leader == NULL) {
        leader = xmalloc(sizeof *leader);
        *leader = (struct leader){meter, id, link_new(meter->node, meter->loop, "lag", id), NULL};
        LL_PREPEND(meter->leaders, leader);
    }
    return leader;
}

static void ask(struct lag_meter *meter, int32_t leader_id)
{
    struct arena arena = {0};
    size_t count = 0;

    EACH(mark, meter->marks)
        count += mark->leader_id == leader_id;
    if (count == 0)
        return;

    struct list_offsets_request *request = MESSAGE_NEW(&arena, list_offsets_request);
    struct list_offsets_partition *next = MESSAGE_LIST(&arena, list_offsets_partition, count).items;
    struct list_offsets_topic *topic = NULL;
    request->topics.items = MESSAGE_LIST(&arena, list_offsets_topic, count).items;
    EACH(mark, meter->marks) {
        if (mark->leader_id != leader_id)
            continue;
        if (topic == NULL || !slice_equal(topic->name, mark->topic)) {
            topic = &request->topics.items[request->topics.count++];
            *topic = (struct list_offsets_topic){mark->topic, {next, 0}};
        }
        next->index = mark->index;
        next++->timestamp = TIMESTAMP_LATEST;
        topic->partitions.count++;
    }

    struct leader *leader = leader_with(meter, leader_id);
    meter->awaited++;
    link_send(leader->link, API_LIST_OFFSETS, request, ANSWER_WAIT_MS, on_answer, leader);
    arena_free(&arena);
}

void lag_meter_measure(struct lag_meter *meter, struct census *census)
{
    INVARIANT(meter->census == NULL);
    meter->census = census;
    list_marks(meter);
    EACH(broker, census->cluster->brokers)
        ask(meter, broker->id);
    if (meter->awaited == 0)
        finish(meter);
}

struct lag_meter *lag_meter_new(struct node *node, struct loop *loop, void (*done)(void *context),
                                void *context)
{
    struct lag_meter *meter = xmalloc(sizeof *meter);

    *meter = (struct lag_meter){.node = node, .loop = loop, .done = done, .context = context};
    return meter;
}

void lag_meter_free(struct lag_meter *meter)
{
    struct leader *leader, *next;

    LL_FOREACH_SAFE(meter->leaders, leader, next) {
        link_free(leader->link);
        free(leader);
    }
    VEC_FREE(meter->marks);
    free(meter);
}

#include "broker/txn/places.h"

#include "common/protocol/codec.h"

static int compare(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    int order = slice_compare(a->topic, b->topic);

    return order != 0 ? order : (a->index > b->index) - (a->index < b->index);
}

static bool begins_topic(const struct place *sorted, size_t i)
{
    return i == 0 || !slice_equal(sorted[i - 1].topic, sorted[i].topic);
}

struct places places_new(struct place_list loose)
{
    size_t count = 0, name_bytes = 0;

    if (loose.count == 0)
        return (struct places){0};
    qsort(loose.items, loose.count, sizeof *loose.items, compare);
    for (size_t i = 0; i < loose.count; i++) {
        if (count > 0 && compare(&loose.items[count - 1], &loose.items[i]) == 0)
            continue;
        loose.items[count] = loose.items[i];
        name_bytes += begins_topic(loose.items, count) ? loose.items[count].topic.len : 0;
        count++;
    }

    struct place *items = xmalloc(count * sizeof *items + name_bytes);
    uint8_t *names = (uint8_t *)(items + count);
    struct slice topic = {0};
    for (size_t i = 0; i < count; i++) {
        if (begins_topic(loose.items, i)) {
            topic = (struct slice){names, loose.items[i].topic.len};
            names = mempcpy(names, loose.items[i].topic.data, topic.len);
        }
        items[i] = (struct place){topic, .index = loose.items[i].index};
    }
    return (struct places){items, count};
}

void places_free(struct places *places)
{
    free(places->items);
    *places = (struct places){0};
}

struct place *places_find(struct places places, struct slice topic, int32_t index)
{
    return places.count == 0 ? NULL
                             : bsearch(&(struct place){topic, .index = index}, places.items,
                                       places.count, sizeof *places.items, compare);
}

void places_drop_done(struct places *places)
{
    size_t count = 0;

    EACH(place, *places)
        if (!place->done)
            places->items[count++] = *place;
    places->count = count;
}

struct topic_partitions_list places_by_topic(const struct place *sorted, size_t count,
                                             struct arena *arena)
{
    int32_t *indexes = arena_array(arena, count, sizeof *indexes);
    size_t topic_count = 0;

    for (size_t i = 0; i < count; i++)
        topic_count += begins_topic(sorted, i);

    struct topic_partitions_list topics = MESSAGE_LIST(arena, topic_partitions, topic_count);
    topic_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (begins_topic(sorted, i))
            topics.items[topic_count++] =
                (struct topic_partitions){arena_copy(arena, sorted[i].topic), {&indexes[i], 0}};
        indexes[i] = sorted[i].index;
        topics.items[topic_count - 1].partitions.count++;
    }
    return topics;
}

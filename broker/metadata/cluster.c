#include "broker/metadata/cluster.h"

#include "common/base/topic_name.h"

typedef struct slice topic_key(const struct cluster_topic *topic);

static struct slice name_key(const struct cluster_topic *topic)
{
    return topic->name;
}

static struct slice id_key(const struct cluster_topic *topic)
{
    return (struct slice){topic->id.bytes, sizeof topic->id.bytes};
}

/* Returns the topic with this key, if any, and sets `position` to where it is or belongs. */
static struct cluster_topic *search(const cluster_topics *topics, topic_key *key_of,
                                    struct slice key, size_t *position)
{
    size_t low = 0, high = topics->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (slice_compare(key_of(topics->items[middle]), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *position = low;
    return low < topics->count && slice_equal(key_of(topics->items[low]), key) ? topics->items[low]
                                                                               : NULL;
}

static void insert(cluster_topics *topics, topic_key *key_of, struct cluster_topic *topic)
{
    size_t at;

    if (search(topics, key_of, key_of(topic), &at) == NULL) {
        VEC_PUSH(*topics, topic);
        memmove(&topics->items[at + 1], &topics->items[at],
                (topics->count - 1 - at) * sizeof(struct cluster_topic *));
    }
    topics->items[at] = topic;
}

static void erase(cluster_topics *topics, topic_key *key_of, const struct cluster_topic *topic)
{
    size_t at;

    if (search(topics, key_of, key_of(topic), &at) == topic)
        memmove(&topics->items[at], &topics->items[at + 1],
                (--topics->count - at) * sizeof(struct cluster_topic *));
}

static void topic_release(struct cluster_topic *topic)
{
    if (--topic->references == 0)
        arena_free(&topic->arena);
}

static struct int32_list copy_ids(struct arena *arena, struct int32_list ids)
{
    return (struct int32_list){arena_memdup(arena, ids.items, ids.count * sizeof(int32_t)),
                               ids.count};
}

static bool index_valid(int32_t index)
{
    return index >= 0 && index < PARTITIONS_PER_TOPIC_MAX;
}

/* `old` may be NULL. Gives NULL if no partition is left. */
static struct cluster_topic *topic_merge(const struct cluster_topic *old,
                                         const struct update_metadata_topic *update)
{
    if (old != NULL && !uuid_is_zero(old->id) && !uuid_is_zero(update->topic_id) &&
        !uuid_equal(old->id, update->topic_id))
        old = NULL; /* Another topic of the same name. */

    size_t count = old ? old->partitions.count : 0;
    EACH(state, update->partitions)
        if (index_valid(state->index))
            count = MAX(count, (size_t)state->index + 1);

    struct arena arena = {0};
    struct cluster_partition *partitions = arena_array(&arena, count, sizeof *partitions);
    if (old != NULL)
        memcpy(partitions, old->partitions.items, old->partitions.count * sizeof *partitions);
    EACH(state, update->partitions)
        if (index_valid(state->index))
            partitions[state->index] = (struct cluster_partition){
                state->leader != LEADER_DURING_DELETE,
                state->leader,
                state->leader_epoch,
                state->replicas,
                state->isr,
                state->offline_replicas,
            };
    while (count > 0 && !partitions[count - 1].exists)
        count--;
    if (count == 0) {
        arena_free(&arena);
        return NULL;
    }

    struct cluster_topic *topic = arena_alloc(&arena, sizeof *topic);
    topic->name = arena_copy(&arena, update->name);
    topic->id = old && uuid_is_zero(update->topic_id) ? old->id : update->topic_id;
    topic->partitions = (struct cluster_partition_list){partitions, count};
    EACH(partition, topic->partitions) {
        partition->replicas = copy_ids(&arena, partition->replicas);
        partition->isr = copy_ids(&arena, partition->isr);
        partition->offline_replicas = copy_ids(&arena, partition->offline_replicas);
    }
    topic->references = 1;
    topic->arena = arena;
    return topic;
}

static void update_topic(struct cluster *cluster, const struct update_metadata_topic *update)
{
    struct cluster_topic *old = search(&cluster->topics, name_key, update->name, &(size_t){0});
    struct cluster_topic *topic = topic_merge(old, update);

    /* Inserting first replaces in place, so the usual update moves nothing. */
    if (topic != NULL) {
        insert(&cluster->topics, name_key, topic);
        if (!uuid_is_zero(topic->id))
            insert(&cluster->topics_by_id, id_key, topic);
    }
    if (old != NULL) {
        erase(&cluster->topics, name_key, old);
        erase(&cluster->topics_by_id, id_key, old);
        topic_release(old);
    }
}

static struct cluster_broker copy_broker(struct arena *arena,
                                         const struct update_metadata_broker *from)
{
    struct update_metadata_endpoint v0 = {.host = from->v0_host, .port = from->v0_port};
    struct update_metadata_endpoint_list endpoints =
        from->v0_host.data ? (struct update_metadata_endpoint_list){&v0, 1} : from->endpoints;
    struct cluster_broker broker = {
        .id = from->id,
        .rack = arena_copy(arena, from->rack),
        .endpoints.items = arena_array(arena, endpoints.count, sizeof(struct cluster_endpoint)),
    };

    EACH(endpoint, endpoints)
        broker.endpoints.items[broker.endpoints.count++] = (struct cluster_endpoint){
            endpoint->listener.data ? arena_copy(arena, endpoint->listener) : slice_of("PLAINTEXT"),
            arena_copy(arena, endpoint->host),
            endpoint->port,
        };
    return broker;
}

static cluster_topics copy_topics(const cluster_topics *topics)
{
    return (cluster_topics){xmemdup(topics->items, topics->count * sizeof(struct cluster_topic *)),
                            topics->count, topics->count};
}

static void inherit_all(struct cluster *cluster, const struct cluster *old)
{
    cluster->topics = copy_topics(&old->topics);
    cluster->topics_by_id = copy_topics(&old->topics_by_id);
    EACH(topic, cluster->topics)
        (*topic)->references++;
}

static void inherit(struct cluster *cluster, const struct cluster *old, struct slice name)
{
    struct cluster_topic *topic = search(&old->topics, name_key, name, &(size_t){0});

    if (topic == NULL || cluster_topic(cluster, name) != NULL)
        return;
    topic->references++;
    insert(&cluster->topics, name_key, topic);
    if (!uuid_is_zero(topic->id))
        insert(&cluster->topics_by_id, id_key, topic);
}

struct cluster *cluster_new(void)
{
    struct cluster *cluster = xcalloc(1, sizeof *cluster);

    cluster->controller_id = NO_BROKER;
    cluster->references = 1;
    return cluster;
}

struct cluster *cluster_update(const struct cluster *old,
                               const struct update_metadata_request *request)
{
    struct cluster *cluster = cluster_new();
    struct error ignored;

    cluster->controller_id = request->controller_id;
    cluster->broker_epoch = request->broker_epoch;
    if (request->serial == 0) /* Our controller names a topic whole, and may undo an edit to it. */
        memcpy(cluster->extents, old->extents, sizeof cluster->extents);
    cluster->brokers.items =
        arena_array(&cluster->arena, request->live_brokers.count, sizeof(struct cluster_broker));
    EACH(broker, request->live_brokers)
        cluster->brokers.items[cluster->brokers.count++] = copy_broker(&cluster->arena, broker);

    /* A topic that a full update does not name was deleted while this broker was out of touch. */
    if (request->type == UPDATE_TYPE_FULL) {
        EACH(update, request->topics)
            inherit(cluster, old, update->name);
    } else {
        inherit_all(cluster, old);
    }
    EACH(update, request->topics)
        if (topic_name_check(update->name, &ignored))
            update_topic(cluster, update);
    return cluster;
}

static void note_departure(struct cluster *cluster, const struct cluster_broker *from,
                           int64_t recent_until_ms)
{
    if (cluster_broker(cluster, from->id) != NULL)
        return;

    struct arena *arena = &cluster->arena;
    struct cluster_broker broker = {
        .id = from->id,
        .rack = arena_copy(arena, from->rack),
        .endpoints.items = arena_array(arena, from->endpoints.count, sizeof *from->endpoints.items),
    };

    EACH(endpoint, from->endpoints)
        broker.endpoints.items[broker.endpoints.count++] =
            (struct cluster_endpoint){arena_copy(arena, endpoint->listener),
                                      arena_copy(arena, endpoint->host), endpoint->port};
    cluster->departures.items[cluster->departures.count++] =
        (struct cluster_departure){broker, recent_until_ms};
}

void cluster_note_departures(struct cluster *cluster, const struct cluster *old, int64_t now_ms)
{
    cluster->departures.items =
        arena_array(&cluster->arena, old->brokers.count + old->departures.count,
                    sizeof *cluster->departures.items);
    EACH(departure, old->departures)
        if (now_ms < departure->recent_until_ms)
            note_departure(cluster, &departure->broker, departure->recent_until_ms);
    EACH(broker, old->brokers)
        note_departure(cluster, broker, now_ms + DEPARTURE_RECENT_MS);
}

struct cluster *cluster_retain(struct cluster *cluster)
{
    cluster->references++;
    return cluster;
}

void cluster_release(struct cluster *cluster)
{
    if (cluster == NULL || --cluster->references > 0)
        return;
    EACH(topic, cluster->topics)
        topic_release(*topic);
    VEC_FREE(cluster->topics);
    VEC_FREE(cluster->topics_by_id);
    arena_free(&cluster->arena);
    free(cluster);
}

const struct cluster_topic *cluster_topic(const struct cluster *cluster, struct slice name)
{
    return search(&cluster->topics, name_key, name, &(size_t){0});
}

const struct cluster_topic *cluster_topic_by_id(const struct cluster *cluster, struct uuid id)
{
    return search(&cluster->topics_by_id, id_key, (struct slice){id.bytes, sizeof id.bytes},
                  &(size_t){0});
}

const struct cluster_partition *cluster_partition(const struct cluster_topic *topic, int32_t index)
{
    if (topic == NULL || index < 0 || (size_t)index >= topic->partitions.count)
        return NULL;
    return topic->partitions.items[index].exists ? &topic->partitions.items[index] : NULL;
}

size_t cluster_partition_count(const struct cluster *cluster, const struct cluster_topic *topic)
{
    size_t count = topic ? topic->partitions.count : 0;

    for (size_t i = 0; topic != NULL && i < ARRAY_LEN(cluster->extents); i++)
        if (uuid_equal(cluster->extents[i].topic_id, topic->id))
            count = MAX(count, cluster->extents[i].partitions);
    return count;
}

const struct cluster_broker *cluster_broker(const struct cluster *cluster, int32_t id)
{
    EACH(broker, cluster->brokers)
        if (broker->id == id)
            return broker;
    return NULL;
}

const struct cluster_endpoint *cluster_endpoint(const struct cluster_broker *broker,
                                                const char *listener)
{
    if (broker == NULL)
        return NULL;
    EACH(endpoint, broker->endpoints)
        if (slice_is(endpoint->listener, listener))
            return endpoint;
    return NULL;
}

bool cluster_ids_contain(struct int32_list ids, int32_t wanted)
{
    EACH(id, ids)
        if (*id == wanted)
            return true;
    return false;
}

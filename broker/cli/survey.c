#include "broker/cli/survey.h"

#include <poll.h>

enum {
    SETTLE_MS = 200
};

static int compare_ids(const void *left, const void *right)
{
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;

    return (a > b) - (a < b);
}

static int compare_brokers(const void *left, const void *right)
{
    const struct metadata_broker *a = left, *b = right;

    return compare_ids(&a->node_id, &b->node_id);
}

static int compare_topics(const void *left, const void *right)
{
    const struct surveyed_topic *a = left, *b = right;

    return slice_compare(a->name, b->name);
}

static int compare_partitions(const void *left, const void *right)
{
    const struct surveyed_partition *a = left, *b = right;

    return partition_names_compare(&a->name, &b->name);
}

static struct surveyed_partition *find_partition(const struct survey *survey,
                                                 struct partition_name name)
{
    return bsearch(&(struct surveyed_partition){.name = name}, survey->partitions.items,
                   survey->partitions.count, sizeof(struct surveyed_partition), compare_partitions);
}

static void gather_partitions(struct survey *survey, const struct metadata_response *cluster,
                              struct arena *arena)
{
    struct surveyed_partition_list *all = &survey->partitions;
    size_t room = 0;

    EACH(topic, cluster->topics)
        room += topic->partitions.count;
    all->items = arena_array(arena, room, sizeof *all->items);
    EACH(topic, cluster->topics)
        EACH(partition, topic->partitions)
            if (partition->replicas.count > 0)
                all->items[all->count++] =
                    (struct surveyed_partition){.name = {topic->name, partition->index},
                                                .leader = MAX(partition->leader_id, NO_BROKER),
                                                .replicas = partition->replicas,
                                                .isr = partition->isr,
                                                .target = partition->replicas};
    qsort(all->items, all->count, sizeof *all->items, compare_partitions);
}

static void gather_topics(struct survey *survey, const struct metadata_response *cluster,
                          struct arena *arena)
{
    struct surveyed_topic_list *all = &survey->topics;

    all->items = arena_array(arena, cluster->topics.count, sizeof *all->items);
    EACH(partition, survey->partitions) {
        if (all->count == 0 || !slice_equal(partition->name.topic, partition[-1].name.topic))
            all->items[all->count++] =
                (struct surveyed_topic){partition->name.topic, .partitions.items = partition};
        all->items[all->count - 1].partitions.count++;
    }
    EACH(topic, cluster->topics) {
        struct surveyed_topic *found =
            bsearch(&(struct surveyed_topic){.name = topic->name}, all->items, all->count,
                    sizeof *found, compare_topics);
        if (found != NULL)
            found->internal = topic->is_internal;
    }
}

static void note_moves(struct survey *survey, const struct list_reassignments_response *moves,
                       struct arena *arena)
{
    EACH(topic, moves->topics) {
        EACH(move, topic->partitions) {
            struct surveyed_partition *partition =
                find_partition(survey, (struct partition_name){topic->name, move->index});
            struct int32_list target = ids_without(move->replicas, move->removing_replicas, arena);

            if (partition == NULL || target.count == 0)
                continue;
            partition->moving = true;
            partition->replicas = move->replicas;
            partition->adding = move->adding_replicas;
            partition->removing = move->removing_replicas;
            partition->target = target;
        }
    }
    survey->knows_moves = true;
}

static struct verdict moves_verdict(const void *response)
{
    const struct list_reassignments_response *moves = response;

    return (struct verdict){moves->error_code, moves->error_message};
}

bool survey_take(struct client *client, enum survey_moves moves, struct arena *arena,
                 struct survey *survey, struct error *err)
{
    struct list_reassignments_request request = {.timeout_ms = client_timeout_ms(client)};
    struct question question = {.route = TO_CONTROLLER,
                                .api = API_LIST_REASSIGNMENTS,
                                .request = &request,
                                .verdict = moves_verdict,
                                .quick = true};

    /* Moves first: one that ended between the two questions would pass for extra replicas. */
    const struct list_reassignments_response *under_way =
        (moves == MOVES_REQUIRED ? client_ask : client_ask_once)(client, &question, err);
    if (under_way == NULL && moves == MOVES_REQUIRED)
        return false;
    const struct metadata_response *cluster = client_metadata_of_all(client, err);
    if (cluster == NULL)
        return false;

    size_t count = cluster->brokers.count, size = sizeof(struct metadata_broker);
    *survey = (struct survey){
        .brokers = {arena_memdup(arena, cluster->brokers.items, count * size), count},
        .controller_id = cluster->controller_id};
    qsort(survey->brokers.items, count, size, compare_brokers);
    gather_partitions(survey, cluster, arena);
    gather_topics(survey, cluster, arena);
    if (under_way != NULL)
        note_moves(survey, under_way, arena);
    return true;
}

static bool targets_agree(const struct survey *earlier, const struct survey *later)
{
    EACH(partition, later->partitions) {
        const struct surveyed_partition *before = find_partition(earlier, partition->name);

        if (before != NULL && !ids_equal(before->target, partition->target))
            return false;
    }
    return true;
}

/* A broker hears that a move has ended a moment after the controller stops listing it. A plan made
 * in that moment would take the old and the new replicas together for the partition's due. */
bool survey_take_settled(struct client *client, struct arena *arena, struct survey *survey,
                         struct error *err)
{
    if (!survey_take(client, MOVES_REQUIRED, arena, survey, err))
        return false;
    do {
        struct survey earlier = *survey;

        poll(NULL, 0, SETTLE_MS);
        if (!survey_take(client, MOVES_REQUIRED, arena, survey, err))
            return false;
        if (targets_agree(&earlier, survey))
            return true;
        error_set(err, ERR_REQUEST_TIMED_OUT, "someone else keeps reassigning partitions");
    } while (client_retry(client, err));
    return false;
}

const struct metadata_broker *survey_broker(const struct survey *survey, int32_t id)
{
    return bsearch(&(struct metadata_broker){.node_id = id}, survey->brokers.items,
                   survey->brokers.count, sizeof(struct metadata_broker), compare_brokers);
}

const struct surveyed_topic *survey_topic(const struct survey *survey, struct slice name,
                                          struct error *err)
{
    const struct surveyed_topic *topic =
        bsearch(&(struct surveyed_topic){.name = name}, survey->topics.items, survey->topics.count,
                sizeof *topic, compare_topics);

    if (topic == NULL)
        error_set(err, ERR_UNKNOWN_TOPIC_OR_PARTITION, "topic '%.*s' does not exist",
                  SLICE_ARGS(name));
    return topic;
}

const struct surveyed_partition *survey_partition(const struct survey *survey,
                                                  struct partition_name name, struct error *err)
{
    const struct surveyed_partition *partition = find_partition(survey, name);

    if (partition == NULL && survey_topic(survey, name.topic, err) != NULL)
        error_set(err, ERR_UNKNOWN_TOPIC_OR_PARTITION, "topic '%.*s' has no partition %d",
                  SLICE_ARGS(name.topic), name.index);
    return partition;
}

int32_t survey_first_down(const struct survey *survey, struct int32_list ids)
{
    EACH(id, ids)
        if (survey_broker(survey, *id) == NULL)
            return *id;
    return NO_BROKER;
}

struct int32_list survey_absentees(const struct survey *survey, struct arena *arena)
{
    size_t room = 0;

    EACH(partition, survey->partitions)
        room += partition->replicas.count;
    struct int32_list absent = ids_new(room, arena);
    EACH(partition, survey->partitions)
        EACH(id, partition->replicas)
            if (survey_broker(survey, *id) == NULL && !ids_have(absent, *id))
                absent.items[absent.count++] = *id;
    qsort(absent.items, absent.count, sizeof(int32_t), compare_ids);
    return absent;
}

size_t topic_replication_factor(const struct surveyed_topic *topic)
{
    size_t fewest = SIZE_MAX;

    EACH(partition, topic->partitions)
        fewest = MIN(fewest, partition->target.count);
    return fewest;
}

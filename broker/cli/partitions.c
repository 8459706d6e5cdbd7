#include "broker/cli/partitions.h"

int partition_names_compare(const struct partition_name *a, const struct partition_name *b)
{
    int order = slice_compare(a->topic, b->topic);

    return order != 0 ? order : (a->index > b->index) - (a->index < b->index);
}

static int compare_names(const void *left, const void *right)
{
    return partition_names_compare(left, right);
}

bool partitions_add_choice(struct client *client, struct partition_set *set,
                           struct topic_choice choice, struct error *err)
{
    const struct metadata_response *cluster =
        client_metadata(client, (struct string_list){&choice.topic, 1}, err);

    if (cluster == NULL)
        return false;
    const struct metadata_topic *topic = cluster->topics.items;
    if (cluster->topics.count != 1 || topic->error_code == ERR_UNKNOWN_TOPIC_OR_PARTITION)
        return fail(err, ERR_UNKNOWN_TOPIC_OR_PARTITION, "topic '%.*s' does not exist",
                    SLICE_ARGS(choice.topic));
    if (topic->error_code != ERR_NONE)
        return fail(err, topic->error_code, "topic '%.*s' got the answer %s",
                    SLICE_ARGS(choice.topic), error_name(topic->error_code));

    EACH(index, choice.partitions)
        VEC_PUSH(*set, (struct partition_name){choice.topic, *index});
    if (choice.partitions.count == 0)
        EACH(partition, topic->partitions)
            VEC_PUSH(*set, (struct partition_name){choice.topic, partition->index});
    return true;
}

void partitions_sort(struct partition_set *set)
{
    size_t kept = 1;

    if (set->count == 0)
        return;
    qsort(set->items, set->count, sizeof *set->items, compare_names);
    for (size_t i = 1; i < set->count; i++)
        if (compare_names(&set->items[kept - 1], &set->items[i]) != 0)
            set->items[kept++] = set->items[i];
    set->count = kept;
}

size_t partitions_find(const struct partition_set *set, struct slice topic, int32_t index)
{
    if (set->count == 0)
        return SIZE_MAX;
    const struct partition_name *found = bsearch(&(struct partition_name){topic, index}, set->items,
                                                 set->count, sizeof *set->items, compare_names);
    return found != NULL ? (size_t)(found - set->items) : SIZE_MAX;
}

size_t partitions_run_length(const struct partition_set *set, size_t first)
{
    size_t end = first + 1;

    while (end < set->count && slice_equal(set->items[end].topic, set->items[first].topic))
        end++;
    return end - first;
}

struct topic_partitions_list partitions_by_topic(const struct partition_set *set,
                                                 struct arena *arena)
{
    struct topic_partitions_list topics = {arena_array(arena, set->count, sizeof *topics.items), 0};
    int32_t *indexes = arena_array(arena, set->count, sizeof *indexes);

    for (size_t i = 0; i < set->count; i++)
        indexes[i] = set->items[i].index;
    for (size_t first = 0, run; first < set->count; first += run) {
        run = partitions_run_length(set, first);
        topics.items[topics.count++] =
            (struct topic_partitions){set->items[first].topic, {&indexes[first], run}};
    }
    return topics;
}

struct progress {
    int32_t leader; /* To ask in this round, or NO_BROKER. */
    int problem;    /* Why it is unanswered. */
};

struct search {
    struct client *client;
    struct arena *arena;
    const struct partition_set *set;
    int64_t timestamp;
    struct string_list topics;
    int64_t *offsets;
    struct progress *progress;
};

static void note_leaders(struct search *search, const struct metadata_response *cluster)
{
    for (size_t i = 0; i < search->set->count; i++)
        search->progress[i] = (struct progress){NO_BROKER, ERR_UNKNOWN_TOPIC_OR_PARTITION};
    EACH(topic, cluster->topics) {
        EACH(partition, topic->partitions) {
            size_t at = partitions_find(search->set, topic->name, partition->index);
            if (at != SIZE_MAX && search->offsets[at] == OFFSET_UNANSWERED)
                search->progress[at] =
                    (struct progress){partition->leader_id, ERR_LEADER_NOT_AVAILABLE};
        }
    }
}

static struct list_offsets_request *request_for(const struct search *search, int32_t leader)
{
    const struct partition_set *set = search->set;
    struct list_offsets_request *request = MESSAGE_NEW(search->arena, list_offsets_request);

    request->topics = MESSAGE_LIST(search->arena, list_offsets_topic, search->topics.count);
    request->topics.count = 0;
    for (size_t first = 0, run; first < set->count; first += run) {
        run = partitions_run_length(set, first);
        struct list_offsets_partition_list list =
            MESSAGE_LIST(search->arena, list_offsets_partition, run);

        list.count = 0;
        for (size_t i = first; i < first + run; i++) {
            if (search->progress[i].leader != leader)
                continue;
            list.items[list.count].index = set->items[i].index;
            list.items[list.count++].timestamp = search->timestamp;
        }
        if (list.count > 0)
            request->topics.items[request->topics.count++] =
                (struct list_offsets_topic){set->items[first].topic, list};
    }
    return request;
}

static void ask_leader(struct search *search, int32_t leader)
{
    struct list_offsets_request *request = request_for(search, leader);
    struct question question = {
        .route = TO_BROKER, .broker_id = leader, .api = API_LIST_OFFSETS, .request = request};
    struct error err;

    if (request->topics.count == 0)
        return;
    const struct list_offsets_response *response = client_ask_once(search->client, &question, &err);
    if (response == NULL) {
        for (size_t i = 0; i < search->set->count; i++)
            if (search->progress[i].leader == leader)
                search->progress[i].problem = err.code;
        return;
    }
    EACH(topic, response->topics) {
        EACH(result, topic->partitions) {
            size_t at = partitions_find(search->set, topic->name, result->index);
            if (at == SIZE_MAX)
                continue;
            /* The metadata has it, so a leader that does not has yet to hear of it. */
            if (result->error_code == ERR_UNKNOWN_TOPIC_OR_PARTITION)
                search->progress[at].problem = ERR_NOT_LEADER_OR_FOLLOWER;
            else if (result->error_code != ERR_NONE)
                search->progress[at].problem = result->error_code;
            else
                search->offsets[at] = MAX(result->offset, OFFSET_NONE);
        }
    }
}

static const char *explain(int problem)
{
    switch (problem) {
    case ERR_UNKNOWN_TOPIC_OR_PARTITION:
        return "does not exist";
    case ERR_LEADER_NOT_AVAILABLE:
        return "is offline";
    case ERR_NETWORK_EXCEPTION:
    case ERR_REQUEST_TIMED_OUT:
        return "has a leader that does not answer";
    default:
        return NULL;
    }
}

/* Names the first partition that is unanswered. */
static bool check_answered(const struct search *search, struct error *err)
{
    for (size_t i = 0; i < search->set->count; i++) {
        struct partition_name name = search->set->items[i];
        int problem = search->progress[i].problem;
        const char *why = explain(problem);

        if (search->offsets[i] == OFFSET_UNANSWERED)
            return fail(err, problem, "partition %d of topic '%.*s' %s%s", name.index,
                        SLICE_ARGS(name.topic), why ? why : "got the answer ",
                        why ? "" : error_name(problem));
    }
    return true;
}

bool partitions_list_offsets(struct client *client, const struct partition_set *set,
                             int64_t timestamp, int attempts, struct arena *arena,
                             int64_t **offsets, struct error *err)
{
    struct search search = {
        .client = client,
        .arena = arena,
        .set = set,
        .timestamp = timestamp,
        .topics.items = arena_array(arena, set->count, sizeof(struct slice)),
        .offsets = arena_array(arena, set->count, sizeof(int64_t)),
        .progress = arena_array(arena, set->count, sizeof(struct progress)),
    };

    *offsets = search.offsets;
    for (size_t i = 0; i < set->count; i++)
        search.offsets[i] = OFFSET_UNANSWERED;
    for (size_t i = 0; i < set->count; i += partitions_run_length(set, i))
        search.topics.items[search.topics.count++] = set->items[i].topic;
    do {
        const struct metadata_response *cluster = client_metadata(client, search.topics, err);
        if (cluster == NULL)
            return false;
        note_leaders(&search, cluster);
        EACH(broker, cluster->brokers)
            ask_leader(&search, broker->node_id);
        if (check_answered(&search, err))
            return true;
    } while (--attempts > 0 && client_retry(client, err));
    return false;
}

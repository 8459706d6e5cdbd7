#include "broker/api/auto_create.h"

#include "broker/metadata/link.h"
#include "common/base/containers.h"
#include "common/base/topic_name.h"

/* Creation goes on after this; only the Metadata requests stop waiting for it. */
enum {
    PATIENCE_MS = 1000
};

struct auto_creator {
    struct link *link;
    struct request *asked;   /* Their topics are in the request in flight. */
    struct request *waiting; /* Theirs go in the next. */
};

/* Both structs begin with the name. */
static int compare_names(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

struct wanted_topic *wish_find(const struct wish *wish, struct slice name)
{
    return wish->topics.count == 0 ? NULL
                                   : bsearch(&name, wish->topics.items, wish->topics.count,
                                             sizeof *wish->topics.items, compare_names);
}

static void resume_all(struct request **queue)
{
    while (*queue != NULL) {
        struct request *request = *queue;
        const struct wish *wish = request->state;

        *queue = request->next_queued;
        request_move(request, request->worker, wish->resume);
    }
}

static bool is_final(enum error_code code)
{
    return code != ERR_NONE && code != ERR_TOPIC_ALREADY_EXISTS && code != ERR_NOT_CONTROLLER &&
           code != ERR_REQUEST_TIMED_OUT;
}

static void ask(struct auto_creator *creator);

static void on_response(void *context, void *message, const struct error *err)
{
    struct auto_creator *creator = context;
    const struct create_topics_response *response = message;
    struct request *request;

    if (err == NULL) {
        EACH(result, response->topics) {
            LL_FOREACH2(creator->asked, request, next_queued)
            {
                struct wanted_topic *wanted = wish_find(request->state, result->name);
                if (wanted != NULL && is_final(result->error_code))
                    wanted->code = result->error_code;
            }
        }
    }
    resume_all(&creator->asked);
    ask(creator);
}

static struct create_topics_topic specify(struct node *node, struct slice name, struct arena *arena)
{
    const struct config *config = node->config;

    if (!topic_name_is_internal(name))
        return (struct create_topics_topic){.name = name,
                                            .num_partitions = config->num_partitions,
                                            .replication_factor =
                                                (int16_t)config->default_replication_factor};

    bool of_groups = slice_is(name, TOPIC_CONSUMER_OFFSETS);
    int32_t replicas = of_groups ? config->offsets_topic_replication_factor
                                 : config->transaction_topic_replication_factor;
    int32_t segment_bytes =
        of_groups ? config->offsets_topic_segment_bytes : config->transaction_topic_segment_bytes;

    /* Kafka would wait for enough brokers, and with one broker and its defaults, for ever. */
    struct cluster *cluster = node_cluster(node);
    replicas = MIN(replicas, (int32_t)cluster->brokers.count);
    cluster_release(cluster);

    const struct create_topics_config configs[] = {
        {slice_of("cleanup.policy"), slice_of("compact")},
        {slice_of("compression.type"), slice_of(of_groups ? "producer" : "uncompressed")},
        {slice_of("segment.bytes"), arena_printf(arena, "%d", segment_bytes)},
        /* These two are for transactions alone. */
        {slice_of("min.insync.replicas"),
         arena_printf(arena, "%d", config->transaction_topic_min_isr)},
        {slice_of("unclean.leader.election.enable"), slice_of("false")},
    };
    return (struct create_topics_topic){.name = name,
                                        .num_partitions =
                                            of_groups ? config->offsets_topic_partitions
                                                      : config->transaction_topic_partitions,
                                        .replication_factor = (int16_t)replicas,
                                        .configs = {arena_memdup(arena, configs, sizeof configs),
                                                    ARRAY_LEN(configs) - (of_groups ? 2 : 0)}};
}

static void ask(struct auto_creator *creator)
{
    VEC(struct create_topics_topic) topics = {0};
    struct arena arena = {0};
    struct request *request;
    size_t count = 0;

    if (creator->waiting == NULL || link_busy(creator->link))
        return;
    creator->asked = creator->waiting;
    creator->waiting = NULL;
    LL_FOREACH2(creator->asked, request, next_queued)
    EACH(wanted, ((const struct wish *)request->state)->topics)
        VEC_PUSH(topics, specify(request->service->node, wanted->name, &arena));

    /* The controller refuses a topic that is listed twice. */
    INVARIANT(topics.items != NULL);
    qsort(topics.items, topics.count, sizeof *topics.items, compare_names);
    EACH(topic, topics)
        if (count == 0 || !slice_equal(topics.items[count - 1].name, topic->name))
            topics.items[count++] = *topic;

    struct create_topics_request create = {.topics = {topics.items, count},
                                           .timeout_ms = PATIENCE_MS};
    link_send(creator->link, API_CREATE_TOPICS, &create, 2 * (int64_t)PATIENCE_MS, on_response,
              creator);
    VEC_FREE(topics);
    arena_free(&arena);
}

static void enqueue(struct request *request)
{
    struct auto_creator *creator = request->service->auto_creator;

    LL_PREPEND2(creator->waiting, request, next_queued);
    ask(creator);
}

void auto_create(struct request *request)
{
    request_move(request, request->service->node->home, enqueue);
}

struct auto_creator *auto_creator_new(struct node *node)
{
    struct auto_creator *creator = xcalloc(1, sizeof *creator);

    creator->link = link_new(node, node->home, "auto-create", LINK_TO_CONTROLLER);
    return creator;
}

void auto_creator_free(struct auto_creator *creator)
{
    resume_all(&creator->asked);
    resume_all(&creator->waiting);
    link_free(creator->link);
    free(creator);
}

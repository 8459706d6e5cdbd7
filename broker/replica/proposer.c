#include "broker/replica/proposer.h"

#include "broker/metadata/link.h"
#include "broker/replica/partition_private.h"
#include "common/base/logging.h"

enum {
    RETRY_MS = 100
};

typedef VEC(struct partition *) partitions;

struct question {
    struct partition_id id;
    struct partition *partition;
    struct alter_partition_partition asked;
    const struct alter_partition_partition_result *answer;
    UT_hash_handle hh;
};

struct proposer {
    struct node *node;
    struct link *link;
    struct task send;
    struct timer pause;
    bool failing;

    struct question *questions; /* In flight, in the arena. */
    struct arena arena;

    pthread_mutex_t mutex;
    partitions submitted; /* Each with a reference. */
};

static void forget_questions(struct proposer *proposer)
{
    for (struct question *q = proposer->questions; q != NULL; q = q->hh.next)
        partition_release(q->partition);
    HASH_CLEAR(hh, proposer->questions);
    arena_free(&proposer->arena);
}

static struct question *find_question(const struct proposer *proposer, struct partition_id id)
{
    struct question *question;

    HASH_FIND(hh, proposer->questions, &id, sizeof id, question);
    return question;
}

static void match_answers(struct proposer *proposer,
                          const struct alter_partition_response *response)
{
    EACH(topic, response->topics) {
        EACH(answer, topic->partitions) {
            struct question *question =
                find_question(proposer, (struct partition_id){topic->topic_id, answer->index});
            if (question != NULL)
                question->answer = answer;
        }
    }
}

static void on_response(void *context, void *message, const struct error *err)
{
    static const struct alter_partition_partition_result none = {.error_code =
                                                                     ERR_REQUEST_TIMED_OUT};
    struct proposer *proposer = context;
    const struct alter_partition_response *response = message;
    bool failed = err != NULL || response->error_code != ERR_NONE;
    bool refused = false;

    if (failed && !proposer->failing)
        LOG_WARN("the controller has not taken a change of ISR, and will be asked again: %s",
                 err ? err->message : error_name(response->error_code));
    proposer->failing = failed;
    if (!failed)
        match_answers(proposer, response);

    for (struct question *q = proposer->questions; q != NULL; q = q->hh.next) {
        const struct alter_partition_partition_result *answer = q->answer ? q->answer : &none;
        refused |= answer->error_code != ERR_NONE;
        partition_answered(q->partition, &q->asked, answer);
    }
    forget_questions(proposer);
    timer_start(&proposer->pause, refused ? RETRY_MS : 0);
}

/* Takes over the reference. */
static void ask(struct proposer *proposer, struct partition *partition,
                struct alter_partition_topic_list *topics)
{
    struct question *q = arena_alloc(&proposer->arena, sizeof *q);

    q->partition = partition;
    q->id.index = partition->index;
    if (!partition_proposal(partition, &proposer->arena, &q->id.topic_id, &q->asked) ||
        find_question(proposer, q->id) != NULL) {
        partition_release(partition);
        return;
    }
    HASH_ADD(hh, proposer->questions, id, sizeof q->id, q);
    topics->items[topics->count++] =
        (struct alter_partition_topic){.topic_id = q->id.topic_id, .partitions = {&q->asked, 1}};
}

static void send_submitted(struct task *task)
{
    struct proposer *proposer = CONTAINER_OF(task, struct proposer, send);
    struct node *node = proposer->node;

    if (link_busy(proposer->link) || timer_pending(&proposer->pause))
        return;
    pthread_mutex_lock(&proposer->mutex);
    partitions batch = proposer->submitted;
    proposer->submitted = (partitions){0};
    pthread_mutex_unlock(&proposer->mutex);

    struct alter_partition_request request = {.broker_id = node->id, .broker_epoch = node->epoch};
    request.topics.items = arena_array(&proposer->arena, batch.count, sizeof *request.topics.items);
    EACH(partition, batch)
        ask(proposer, *partition, &request.topics);
    VEC_FREE(batch);

    if (request.topics.count == 0)
        forget_questions(proposer);
    else
        link_send(proposer->link, API_ALTER_PARTITION, &request, node->config->request_timeout_ms,
                  on_response, proposer);
}

static void end_pause(struct timer *timer)
{
    send_submitted(&CONTAINER_OF(timer, struct proposer, pause)->send);
}

struct proposer *proposer_new(struct node *node)
{
    struct proposer *proposer = xcalloc(1, sizeof *proposer);

    proposer->node = node;
    proposer->link = link_new(node, node->home, "isr", LINK_TO_CONTROLLER);
    proposer->send.run = send_submitted;
    timer_init(&proposer->pause, node->home, end_pause);
    pthread_mutex_init(&proposer->mutex, NULL);
    return proposer;
}

void proposer_free(struct proposer *proposer)
{
    link_free(proposer->link);
    timer_stop(&proposer->pause);
    loop_cancel(proposer->node->home, &proposer->send);
    forget_questions(proposer);
    EACH(partition, proposer->submitted)
        partition_release(*partition);
    VEC_FREE(proposer->submitted);
    pthread_mutex_destroy(&proposer->mutex);
    free(proposer);
}

void proposer_submit(struct proposer *proposer, struct partition *partition)
{
    partition_retain(partition);
    pthread_mutex_lock(&proposer->mutex);
    VEC_PUSH(proposer->submitted, partition);
    pthread_mutex_unlock(&proposer->mutex);
    loop_post(proposer->node->home, &proposer->send);
}

#include "broker/http/gather.h"

#include "broker/metadata/alerts.h"
#include "broker/metadata/link.h"
#include "common/base/clock.h"
#include "common/base/containers.h"

enum {
    FRESH_MS = 1000,
    ROUND_MS = 2500, /* A broker that takes longer is not waited for until it has answered. */
    ANSWER_MS = 10000,
    UNWATCHED_MS = 10000,
    WAITERS_MAX = 256,
    WATCHED_GROUPS_MAX = 16,
};

struct step {
    int64_t number;
    struct rates rates;
};

/* A broker that has been seen alive since someone began to look. */
struct source {
    struct gatherer *gatherer;
    int32_t id;
    struct link *link;
    bool awaited;
    bool unreliable;
    struct report *report; /* Until a picture takes it. */
    struct error problem;
    struct step steps[2 * HISTORY_STEPS]; /* By number. They outlast the broker. */
    struct source *next;
};

struct watched_group {
    char *key;
    int64_t wanted_at_ms;
};

struct waiter {
    gather_done *done;
    void *context;
    uint64_t question;
    struct waiter *prev, *next;
};

struct gatherer {
    struct node *node;
    struct loop *loop;
    struct source *sources;
    struct waiter *waiters;
    size_t waiter_count;

    struct watched_group watched[WATCHED_GROUPS_MAX];
    uint64_t question;       /* Rises when another group is watched. */
    uint64_t asked_question; /* In the latest round. */

    struct timer round_end;      /* Pending during a round. */
    int64_t round_started_at_ms; /* By the wall clock. */
    struct picture *picture;
    int64_t fresh_until_ms;
    struct timer unwatched;
};

/* Throughput ---------------------------------------------------------------------------------- */

static struct step *step_of(struct source *source, int64_t number)
{
    return &source->steps[(uint64_t)number % ARRAY_LEN(source->steps)];
}

/* Ages rather than times are sent, so that the brokers' clocks need not agree. */
static void note_traffic(struct source *source, struct status_sample_list samples)
{
    int64_t now_ms = clock_wall_ms();

    EACH(sample, samples) {
        if (sample->duration_ms <= 0 || sample->age_ms < 0 ||
            sample->age_ms > (HISTORY_STEPS + 2) * HISTORY_STEP_MS)
            continue;

        int64_t number = history_step_at(now_ms - sample->age_ms);
        double seconds = (double)sample->duration_ms / 1000;
        *step_of(source, number) = (struct step){number,
                                                 {true, (double)sample->bytes_in / seconds,
                                                  (double)sample->bytes_out / seconds,
                                                  (double)sample->records_in / seconds}};
    }
}

/* Returns its latest rates. */
static struct rates add_traffic(struct picture *picture, struct source *source)
{
    int64_t first = picture->throughput_end_ms / HISTORY_STEP_MS - HISTORY_STEPS + 1;
    struct rates rates = {0};

    for (int64_t i = 0; i < HISTORY_STEPS; i++) {
        const struct step *step = step_of(source, first + i);
        struct rates *sum = &picture->throughput[i];

        rates = step->number == first + i ? step->rates : (struct rates){0};
        sum->known |= rates.known;
        sum->bytes_in += rates.bytes_in;
        sum->bytes_out += rates.bytes_out;
        sum->records_in += rates.records_in;
    }
    return rates;
}

/* Rounds -------------------------------------------------------------------------------------- */

static struct picture *take_picture(struct gatherer *gatherer)
{
    struct node *node = gatherer->node;
    struct picture *picture = xmalloc(sizeof *picture);
    /* The last step that every broker had sampled when it was asked. */
    int64_t last_step = history_step_at(gatherer->round_started_at_ms) - 1;

    *picture = (struct picture){.cluster_id = node->cluster_id,
                                .seen_by = node->id,
                                .taken_at_ms = clock_wall_ms(),
                                .cluster = node_cluster(node),
                                .throughput_end_ms = last_step * HISTORY_STEP_MS};
    picture->alerts = alerts_current(node->alerts, &picture->arena);
    for (struct source *source = gatherer->sources; source != NULL; source = source->next) {
        struct rates latest = add_traffic(picture, source);

        if (cluster_broker(picture->cluster, source->id) == NULL) {
            report_free(source->report);
        } else {
            struct pictured_broker *broker = picture_broker(picture, source->id);

            broker->rates = latest;
            broker->report = source->report;
            broker->runs_kafka = node_knows_as_kafka(node, source->id);
            if (source->report == NULL && !broker->runs_kafka)
                broker->problem =
                    (const char *)arena_copy(&picture->arena, slice_of(source->problem.message))
                        .data;
        }
        source->report = NULL;
    }
    picture_develop(picture);
    return picture;
}

static void serve_waiters(struct gatherer *gatherer, uint64_t question,
                          const struct picture *picture)
{
    while (gatherer->waiters != NULL && gatherer->waiters->question <= question) {
        struct waiter *waiter = gatherer->waiters;

        DL_DELETE(gatherer->waiters, waiter);
        gatherer->waiter_count--;
        waiter->done(waiter->context, picture);
        free(waiter);
    }
}

static void end_round_if_complete(struct gatherer *gatherer)
{
    for (struct source *source = gatherer->sources; source != NULL; source = source->next)
        if (source->awaited)
            return;
    if (timer_pending(&gatherer->round_end))
        timer_start(&gatherer->round_end, 0);
}

static void on_answer(void *context, void *message, const struct error *err)
{
    struct source *source = context;
    const struct report_status_response *status = message;

    report_free(source->report);
    source->report = NULL;
    if (status == NULL) {
        source->problem = *err;
    } else if (status->error_code != ERR_NONE) {
        error_set(&source->problem, ERR_BROKER_NOT_AVAILABLE, "%s: %.*s",
                  error_name(status->error_code), SLICE_ARGS(status->error_message));
    } else {
        source->report = report_copy(status);
        note_traffic(source, status->traffic);
    }
    /* A prompt refusal costs a round nothing. */
    source->unreliable = source->report == NULL && source->unreliable;
    source->awaited = false;
    end_round_if_complete(source->gatherer);
}

static struct source *source_for(struct gatherer *gatherer, int32_t id)
{
    struct source *source;

    LL_SEARCH_SCALAR(gatherer->sources, source, id, id);
    if (source == NULL) {
        source = xcalloc(1, sizeof *source);
        source->gatherer = gatherer;
        source->id = id;
        source->link = link_new(gatherer->node, gatherer->loop, "status", id);
        LL_PREPEND(gatherer->sources, source);
    }
    return source;
}

static void start_round(struct gatherer *gatherer)
{
    struct cluster *cluster = node_cluster(gatherer->node);
    struct slice keys[WATCHED_GROUPS_MAX];
    struct report_status_request request = {.detailed_groups.items = keys};

    for (size_t i = 0; i < WATCHED_GROUPS_MAX; i++)
        if (gatherer->watched[i].key != NULL)
            keys[request.detailed_groups.count++] = slice_of(gatherer->watched[i].key);
    gatherer->asked_question = gatherer->question;
    gatherer->round_started_at_ms = clock_wall_ms();
    timer_start(&gatherer->round_end, ROUND_MS);

    EACH(broker, cluster->brokers) {
        struct source *source = source_for(gatherer, broker->id);

        /* Kafka would hang up, and log an error each time. */
        if (link_busy(source->link) || node_knows_as_kafka(gatherer->node, broker->id))
            continue;
        source->awaited = !source->unreliable;
        request.broker_id = broker->id;
        link_send(source->link, API_REPORT_STATUS, &request, ANSWER_MS, on_answer, source);
    }
    cluster_release(cluster);
    end_round_if_complete(gatherer);
}

static void end_round(struct timer *timer)
{
    struct gatherer *gatherer = CONTAINER_OF(timer, struct gatherer, round_end);

    for (struct source *source = gatherer->sources; source != NULL; source = source->next) {
        if (source->awaited) {
            error_set(&source->problem, ERR_REQUEST_TIMED_OUT, "no answer within %d ms", ROUND_MS);
            source->unreliable = true;
            source->awaited = false;
        }
    }
    picture_free(gatherer->picture);
    gatherer->picture = take_picture(gatherer);
    gatherer->fresh_until_ms = clock_monotonic_ms() + FRESH_MS;
    serve_waiters(gatherer, gatherer->asked_question, gatherer->picture);
    if (gatherer->waiters != NULL)
        start_round(gatherer);
}

/* Watching ------------------------------------------------------------------------------------ */

static void unwatch(struct watched_group *group)
{
    free(group->key);
    *group = (struct watched_group){0};
}

static void watch_group(struct gatherer *gatherer, const char *key, int64_t now_ms)
{
    struct watched_group *oldest = gatherer->watched;

    for (size_t i = 0; i < WATCHED_GROUPS_MAX; i++) {
        struct watched_group *group = &gatherer->watched[i];

        if (key != NULL && group->key != NULL && strcmp(group->key, key) == 0) {
            group->wanted_at_ms = now_ms;
            key = NULL;
        }
        if (now_ms - group->wanted_at_ms > UNWATCHED_MS)
            unwatch(group);
        if (group->wanted_at_ms < oldest->wanted_at_ms)
            oldest = group;
    }
    if (key == NULL)
        return;
    unwatch(oldest);
    *oldest = (struct watched_group){xstrdup(key), now_ms};
    gatherer->question++;
}

static void forget_all(struct timer *timer)
{
    struct gatherer *gatherer = CONTAINER_OF(timer, struct gatherer, unwatched);

    timer_stop(&gatherer->round_end);
    serve_waiters(gatherer, UINT64_MAX, NULL);
    while (gatherer->sources != NULL) {
        struct source *source = gatherer->sources;

        gatherer->sources = source->next;
        link_free(source->link);
        report_free(source->report);
        free(source);
    }
    for (size_t i = 0; i < WATCHED_GROUPS_MAX; i++)
        unwatch(&gatherer->watched[i]);
    picture_free(gatherer->picture);
    gatherer->picture = NULL;
}

void gather(struct gatherer *gatherer, const char *group_key, gather_done *done, void *context)
{
    int64_t now_ms = clock_monotonic_ms();

    if (gatherer->waiter_count >= WAITERS_MAX) {
        done(context, NULL);
        return;
    }
    timer_start(&gatherer->unwatched, UNWATCHED_MS);
    watch_group(gatherer, group_key, now_ms);

    bool in_round = timer_pending(&gatherer->round_end);
    if (!in_round && gatherer->picture != NULL && now_ms < gatherer->fresh_until_ms &&
        gatherer->asked_question == gatherer->question) {
        done(context, gatherer->picture);
        return;
    }

    struct waiter *waiter = xmalloc(sizeof *waiter);
    *waiter = (struct waiter){.done = done, .context = context, .question = gatherer->question};
    DL_APPEND(gatherer->waiters, waiter);
    gatherer->waiter_count++;
    if (!in_round)
        start_round(gatherer);
}

struct gatherer *gatherer_new(struct node *node, struct loop *loop)
{
    struct gatherer *gatherer = xcalloc(1, sizeof *gatherer);

    gatherer->node = node;
    gatherer->loop = loop;
    timer_init(&gatherer->round_end, loop, end_round);
    timer_init(&gatherer->unwatched, loop, forget_all);
    return gatherer;
}

void gatherer_free(struct gatherer *gatherer)
{
    if (gatherer == NULL)
        return;
    timer_stop(&gatherer->unwatched);
    forget_all(&gatherer->unwatched);
    free(gatherer);
}

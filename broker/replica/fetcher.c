#include "broker/replica/fetcher.h"

#include "broker/metadata/link.h"
#include "broker/replica/partition_private.h"
#include "common/base/clock.h"
#include "common/base/logging.h"

enum {
    /* A new leader usually hears of it within a few milliseconds of its followers. */
    FIRST_BACKOFF_MS = 4,
    CALM_MS = 1000, /* After this long without trouble, backing off starts small again. */
    SESSION_OPENING = 0,
};

/* Each state but the last has a list. */
enum state {
    CURRENT,   /* The leader's session has its position. */
    MOVED,     /* The next fetch must give it. */
    RESTING,   /* After an error, until the back-off ends. */
    LOST,      /* Its offset is out of range, so the leader must be asked for its own. */
    THROTTLED, /* Behind, and waiting for its turn at the throttle. */
    CUTTING,
};

struct followed {
    struct partition_id id;
    struct partition *partition;
    int32_t leader_epoch;
    int64_t offset; /* Both as last sent. */
    int64_t start_offset;
    bool in_session;
    bool caught_up; /* Its last fetch began at the high watermark or above, as an ISR member's does.
                     */
    enum state state;
    enum error_code complaint; /* The last error logged. */
    struct followed *prev, *next;
    UT_hash_handle hh;
};

typedef VEC(struct partition *) partitions;

struct fetcher {
    struct node *node;
    struct loop *loop;
    int32_t leader;
    partitions reviews; /* The caller's thread's, until they are committed. */

    struct link *link;
    struct followed *followed;
    struct followed *lists[CUTTING];
    VEC(struct partition_id) forgotten;
    int32_t session_id;
    int32_t session_epoch;

    struct partition_id asked_id; /* For the ListOffsets in flight. */
    int32_t asked_epoch;
    int64_t asked_timestamp;

    struct watch flush_watch;
    struct partition *flushing; /* Whose flush the next fetch waits for; with a reference. */

    struct timer backoff;
    int64_t backoff_ms;
    int64_t calm_at_ms;
    bool unreachable;

    struct timer next_turn; /* Of the throttled. */
};

static void step(struct fetcher *fetcher);

static struct followed *find(const struct fetcher *fetcher, struct partition_id id)
{
    struct followed *f;

    HASH_FIND(hh, fetcher->followed, &id, sizeof id, f);
    return f;
}

static void set_state(struct fetcher *fetcher, struct followed *f, enum state state)
{
    if (f->state != CUTTING) {
        struct followed **list = &fetcher->lists[f->state];

        INVARIANT(*list != NULL && (*list != f || f->next != NULL || f->prev == f));
        DL_DELETE(*list, f);
    }
    if (state != CUTTING)
        DL_APPEND(fetcher->lists[state], f);
    f->state = state;

    /* Left in the session, it would be answered at once, again and again. */
    if (f->in_session && state != CURRENT && state != MOVED) {
        VEC_PUSH(fetcher->forgotten, f->id);
        f->in_session = false;
    }
}

static void drop(struct fetcher *fetcher, struct followed *f)
{
    set_state(fetcher, f, CUTTING);
    HASH_DEL(fetcher->followed, f);
    partition_release(f->partition);
    free(f);
}

static void back_off(struct fetcher *fetcher)
{
    int64_t now_ms = clock_monotonic_ms();

    if (timer_pending(&fetcher->backoff))
        return;
    if (now_ms >= fetcher->calm_at_ms)
        fetcher->backoff_ms = 0;
    fetcher->backoff_ms = MIN(MAX(2 * fetcher->backoff_ms, FIRST_BACKOFF_MS),
                              fetcher->node->config->replica_fetch_backoff_ms);
    fetcher->calm_at_ms = now_ms + fetcher->backoff_ms + CALM_MS;
    timer_start(&fetcher->backoff, fetcher->backoff_ms);
}

static void end_backoff(struct timer *timer)
{
    struct fetcher *fetcher = CONTAINER_OF(timer, struct fetcher, backoff);

    while (fetcher->lists[RESTING] != NULL)
        set_state(fetcher, fetcher->lists[RESTING], MOVED);
    step(fetcher);
}

static bool is_routine(enum error_code code)
{
    return code == ERR_NOT_LEADER_OR_FOLLOWER || code == ERR_FENCED_LEADER_EPOCH ||
           code == ERR_UNKNOWN_LEADER_EPOCH || code == ERR_UNKNOWN_TOPIC_ID ||
           code == ERR_UNKNOWN_TOPIC_OR_PARTITION;
}

static void rest(struct fetcher *fetcher, struct followed *f, enum error_code code, const char *why)
{
    if (code != f->complaint && !is_routine(code))
        LOG_WARN(PARTITION_FORMAT ": cannot copy from broker %d, and will keep trying: %s",
                 PARTITION_ARGS(f->partition), fetcher->leader, why);
    f->complaint = code;
    set_state(fetcher, f, RESTING);
    back_off(fetcher);
}

/* The next fetch lists everything, in a new session. */
static void reopen_session(struct fetcher *fetcher)
{
    while (fetcher->lists[CURRENT] != NULL)
        set_state(fetcher, fetcher->lists[CURRENT], MOVED);
    fetcher->session_epoch = SESSION_OPENING;
}

static void note_unreachable(struct fetcher *fetcher, const char *why)
{
    if (!fetcher->unreachable)
        LOG_WARN("cannot fetch from broker %d, and will keep trying: %s", fetcher->leader, why);
    fetcher->unreachable = true;
    reopen_session(fetcher);
    back_off(fetcher);
}

/* Throttling ---------------------------------------------------------------------------------- */

static bool is_throttled(const struct fetcher *fetcher, const struct followed *f)
{
    return !f->caught_up && f->partition->throttled_as_follower &&
           fetcher->node->follower_throttle.limited;
}

/* Lets in from the front of the line as many as the allowance covers. They wait outside the
 * session, so the other partitions go on at full speed. */
static void give_turns(struct fetcher *fetcher)
{
    struct followed *f, *next;

    if (fetcher->lists[THROTTLED] == NULL)
        return;

    struct allowance allowance = throttle_allowance(&fetcher->node->follower_throttle);
    size_t turn_bytes = (size_t)MAX(fetcher->node->config->replica_fetch_max_bytes, 1);

    DL_FOREACH_SAFE(fetcher->lists[THROTTLED], f, next) {
        if (is_throttled(fetcher, f)) {
            if (allowance.bytes == 0)
                continue;
            allowance.bytes -= MIN(turn_bytes, allowance.bytes);
        }
        set_state(fetcher, f, MOVED);
    }
    if (fetcher->lists[THROTTLED] != NULL)
        timer_start(&fetcher->next_turn,
                    allowance.wait_ms > 0 ? allowance.wait_ms : THROTTLE_WAIT_MAX_MS);
}

static void on_next_turn(struct timer *timer)
{
    struct fetcher *fetcher = CONTAINER_OF(timer, struct fetcher, next_turn);

    give_turns(fetcher);
    step(fetcher);
}

static int32_t fetch_bytes(struct fetcher *fetcher, const struct followed *f)
{
    int32_t max_bytes = fetcher->node->config->replica_fetch_max_bytes;

    /* It could not store them, and asks only to learn where the leader's log starts. */
    if (!partition_check_room(f->partition, &(struct error){0}))
        return 1;
    if (!is_throttled(fetcher, f))
        return max_bytes;

    size_t allowed_bytes = throttle_allowance(&fetcher->node->follower_throttle).bytes;
    return (int32_t)MIN((size_t)max_bytes, MAX(allowed_bytes, 1));
}

/* After its result has been stored. */
static void pay(struct fetcher *fetcher, struct followed *f,
                const struct fetch_partition_result *result)
{
    struct throttle *throttle = &fetcher->node->follower_throttle;
    size_t bytes = result->records.bytes.len;
    bool was_throttled = is_throttled(fetcher, f);

    f->caught_up = f->offset >= result->high_watermark;
    if (!is_throttled(fetcher, f)) {
        if (was_throttled) /* The session still has its small limit. */
            set_state(fetcher, f, MOVED);
        return;
    }
    throttle_spend(throttle, bytes);
    /* One that got nothing would otherwise be served next, out of turn. */
    if (bytes > 0 || throttle_allowance(throttle).bytes == 0)
        set_state(fetcher, f, THROTTLED);
}

/* Cutting ------------------------------------------------------------------------------------- */

struct cut_job {
    struct task task;
    struct fetcher *fetcher;
    struct partition *partition;
    struct partition_id id;
    int32_t leader_epoch;
    struct cut cut;
    enum follow_result result;
    struct error err;
};

static void finish_cut(struct task *task)
{
    struct cut_job *job = CONTAINER_OF(task, struct cut_job, task);
    struct fetcher *fetcher = job->fetcher;
    struct followed *f = find(fetcher, job->id);

    if (f != NULL && f->state == CUTTING && f->leader_epoch == job->leader_epoch) {
        if (job->result == FOLLOW_FAILED)
            rest(fetcher, f, job->err.code, job->err.message);
        else
            set_state(fetcher, f, MOVED);
    }
    partition_release(job->partition);
    free(job);
    step(fetcher);
}

static void run_cut(struct task *task)
{
    struct cut_job *job = CONTAINER_OF(task, struct cut_job, task);

    if (!partition_claim_disk(job->partition, task))
        return;
    job->result = partition_cut(job->partition, job->leader_epoch, job->cut, &job->err);
    task->run = finish_cut;
    loop_post(job->fetcher->loop, task);
}

static void start_cut(struct fetcher *fetcher, struct followed *f, struct cut cut)
{
    struct cut_job *job = xmalloc(sizeof *job);

    *job = (struct cut_job){.task.run = run_cut,
                            .fetcher = fetcher,
                            .partition = f->partition,
                            .id = f->id,
                            .leader_epoch = f->leader_epoch,
                            .cut = cut};
    partition_retain(f->partition);
    set_state(fetcher, f, CUTTING);
    loop_post(partition_disk(f->partition), &job->task);
}

/* An offset out of range ---------------------------------------------------------------------- */

static void ask_offset(struct fetcher *fetcher, struct followed *f, int64_t timestamp);

static void take_offset(struct fetcher *fetcher, struct followed *f,
                        const struct list_offsets_response *response)
{
    const struct list_offsets_partition_result *result =
        response->topics.count == 1 && response->topics.items->partitions.count == 1
            ? response->topics.items->partitions.items
            : NULL;
    int code = result ? result->error_code : ERR_UNKNOWN_SERVER_ERROR;

    if (code != ERR_NONE || result->offset < 0)
        rest(fetcher, f, code, error_name(code));
    else if (fetcher->asked_timestamp == TIMESTAMP_EARLIEST)
        start_cut(fetcher, f, (struct cut){.kind = CUT_BEHIND, .offset = result->offset});
    else if (result->offset < f->offset)
        start_cut(fetcher, f, (struct cut){.kind = CUT_AHEAD, .offset = result->offset});
    else
        ask_offset(fetcher, f, TIMESTAMP_EARLIEST);
}

static void on_offset(void *context, void *response, const struct error *err)
{
    struct fetcher *fetcher = context;
    struct followed *f = find(fetcher, fetcher->asked_id);

    if (err != NULL)
        note_unreachable(fetcher, err->message);
    else if (f != NULL && f->state == LOST && f->leader_epoch == fetcher->asked_epoch)
        take_offset(fetcher, f, response);
    step(fetcher);
}

static void ask_offset(struct fetcher *fetcher, struct followed *f, int64_t timestamp)
{
    struct list_offsets_partition partition = {
        .index = f->id.index, .current_leader_epoch = f->leader_epoch, .timestamp = timestamp};
    struct list_offsets_topic topic = {.name = f->partition->topic, .partitions = {&partition, 1}};
    struct list_offsets_request request = {.replica_id = fetcher->node->id, .topics = {&topic, 1}};

    fetcher->asked_id = f->id;
    fetcher->asked_epoch = f->leader_epoch;
    fetcher->asked_timestamp = timestamp;
    link_send(fetcher->link, API_LIST_OFFSETS, &request,
              fetcher->node->config->replica_socket_timeout_ms, on_offset, fetcher);
}

/* Fetching ------------------------------------------------------------------------------------ */

static void take_records(struct fetcher *fetcher, struct followed *f,
                         const struct fetch_partition_result *result)
{
    struct error err;
    enum follow_result outcome =
        partition_replicate(f->partition, f->leader_epoch, f->offset, result->records.bytes,
                            result->high_watermark, result->log_start_offset, &err);

    if (outcome == FOLLOW_FAILED) {
        rest(fetcher, f, err.code, err.message);
    } else if (outcome == FOLLOW_MEND) {
        start_cut(fetcher, f, (struct cut){.kind = CUT_DAMAGED});
    } else {
        if (result->records.bytes.len > 0 || result->log_start_offset > f->start_offset) {
            f->complaint = ERR_NONE;
            set_state(fetcher, f, MOVED);
        }
        pay(fetcher, f, result);
    }
}

static void take_result(struct fetcher *fetcher, struct followed *f,
                        const struct fetch_partition_result *result)
{
    const struct fetch_diverging_epoch *diverging = &result->diverging_epoch;

    if (result->error_code == ERR_OFFSET_OUT_OF_RANGE) {
        set_state(fetcher, f, LOST);
    } else if (result->error_code != ERR_NONE) {
        rest(fetcher, f, result->error_code, error_name(result->error_code));
    } else if (diverging->end_offset >= 0) {
        start_cut(fetcher, f, (struct cut){CUT_DIVERGED, diverging->epoch, diverging->end_offset});
    } else {
        take_records(fetcher, f, result);
    }
}

static void take_response(struct fetcher *fetcher, const struct fetch_response *response)
{
    if (fetcher->unreachable)
        LOG_INFO("fetching from broker %d again", fetcher->leader);
    fetcher->unreachable = false;

    EACH(topic, response->topics) {
        EACH(result, topic->partitions) {
            struct followed *f =
                find(fetcher, (struct partition_id){topic->topic_id, result->index});

            /* Any other state means that it was asked for under another leader epoch. */
            if (f != NULL && f->state == CURRENT)
                take_result(fetcher, f, result);
        }
    }

    fetcher->session_id = response->session_id;
    fetcher->session_epoch = fetcher->session_epoch % INT32_MAX + 1;
    if (response->session_id == 0)
        reopen_session(fetcher);
}

static void on_fetched(void *context, void *message, const struct error *err)
{
    struct fetcher *fetcher = context;
    const struct fetch_response *response = message;

    if (err != NULL)
        note_unreachable(fetcher, err->message);
    else if (response->error_code != ERR_NONE)
        note_unreachable(fetcher, error_name(response->error_code));
    else
        take_response(fetcher, response);
    step(fetcher);
}

/* Lists the partitions that moved. False if one of them has yet to be flushed. */
static bool list_moved(struct fetcher *fetcher, struct arena *arena, struct fetch_topic_list *out)
{
    struct followed *f, *next;
    size_t count;

    DL_COUNT(fetcher->lists[MOVED], f, count);
    struct fetch_partition *positions = arena_array(arena, count, sizeof *positions);
    out->items = arena_array(arena, count, sizeof *out->items);

    DL_FOREACH_SAFE(fetcher->lists[MOVED], f, next) {
        enum follow_result result = partition_fetch_position(f->partition, f->leader_epoch,
                                                             &fetcher->flush_watch, positions);
        if (result == FOLLOW_WAIT) {
            fetcher->flushing = f->partition;
            partition_retain(f->partition);
            return false;
        }
        if (result != FOLLOW_DONE) {
            rest(fetcher, f, ERR_FENCED_LEADER_EPOCH, "a review is on its way");
            continue;
        }
        if (out->count == 0 || !uuid_equal(out->items[out->count - 1].topic_id, f->id.topic_id))
            out->items[out->count++] =
                (struct fetch_topic){.topic_id = f->id.topic_id, .partitions.items = positions};
        out->items[out->count - 1].partitions.count++;
        positions->max_bytes = fetch_bytes(fetcher, f);
        f->start_offset = positions->log_start_offset;
        f->offset = positions++->fetch_offset;
    }

    while ((f = fetcher->lists[MOVED]) != NULL) {
        set_state(fetcher, f, CURRENT);
        f->in_session = true;
    }
    return true;
}

static struct fetch_forgotten_topic_list list_forgotten(struct fetcher *fetcher,
                                                        struct arena *arena)
{
    struct fetch_forgotten_topic_list out = {
        .items = arena_array(arena, fetcher->forgotten.count, sizeof *out.items)};

    EACH(id, fetcher->forgotten) {
        const struct followed *f = find(fetcher, *id);

        if (fetcher->session_epoch != SESSION_OPENING && (f == NULL || !f->in_session))
            out.items[out.count++] = (struct fetch_forgotten_topic){.topic_id = id->topic_id,
                                                                    .partitions = {&id->index, 1}};
    }
    fetcher->forgotten.count = 0;
    return out;
}

static void fetch(struct fetcher *fetcher)
{
    const struct config *config = fetcher->node->config;
    struct arena arena = {0};
    struct fetch_request request = {
        .replica_state = {fetcher->node->id, fetcher->node->epoch},
        .max_wait_ms = config->replica_fetch_wait_max_ms,
        .min_bytes = config->replica_fetch_min_bytes,
        .max_bytes = config->replica_fetch_response_max_bytes,
        .session_id = fetcher->session_id,
        .session_epoch = fetcher->session_epoch,
    };

    give_turns(fetcher);
    if (list_moved(fetcher, &arena, &request.topics) && fetcher->lists[CURRENT] != NULL) {
        request.forgotten_topics = list_forgotten(fetcher, &arena);
        link_send(fetcher->link, API_FETCH, &request,
                  (int64_t)config->replica_socket_timeout_ms + request.max_wait_ms, on_fetched,
                  fetcher);
    }
    arena_free(&arena);
}

static void stop_awaiting_flush(struct fetcher *fetcher)
{
    if (fetcher->flushing == NULL)
        return;
    partition_unwatch(fetcher->flushing, &fetcher->flush_watch);
    partition_release(fetcher->flushing);
    fetcher->flushing = NULL;
}

static void on_flushed(struct task *task)
{
    step(CONTAINER_OF(task, struct fetcher, flush_watch.task));
}

static void go_idle(struct fetcher *fetcher)
{
    link_reset(fetcher->link);
    timer_stop(&fetcher->backoff);
    timer_stop(&fetcher->next_turn);
    VEC_FREE(fetcher->forgotten);
    fetcher->session_epoch = SESSION_OPENING;
    fetcher->unreachable = false;
}

/* Does whatever comes next. It may be called at any time. */
static void step(struct fetcher *fetcher)
{
    stop_awaiting_flush(fetcher);
    if (fetcher->followed == NULL) {
        go_idle(fetcher);
    } else if (link_busy(fetcher->link)) {
        if (fetcher->lists[MOVED] != NULL)
            link_nudge(fetcher->link);
    } else if (fetcher->unreachable && timer_pending(&fetcher->backoff)) {
        return;
    } else if (fetcher->lists[LOST] != NULL) {
        ask_offset(fetcher, fetcher->lists[LOST], TIMESTAMP_LATEST);
    } else {
        fetch(fetcher);
    }
}

/* Changes of role ----------------------------------------------------------------------------- */

struct review_job {
    struct task task;
    struct fetcher *fetcher;
    partitions partitions;
};

/* Takes over the reference. */
static void review(struct fetcher *fetcher, struct partition *partition)
{
    struct partition_id id;
    int32_t leader, leader_epoch;
    bool ours = partition_following(partition, &leader, &leader_epoch, &id) &&
                leader == fetcher->leader && !uuid_is_zero(id.topic_id);
    struct followed *f = find(fetcher, id);

    if (f != NULL && (ours || f->partition == partition))
        drop(fetcher, f);
    if (!ours) {
        partition_release(partition);
        return;
    }
    f = xmalloc(sizeof *f);
    *f = (struct followed){
        .id = id, .partition = partition, .leader_epoch = leader_epoch, .state = CUTTING};
    HASH_ADD(hh, fetcher->followed, id, sizeof f->id, f);
    set_state(fetcher, f, MOVED);
}

static void run_reviews(struct task *task)
{
    struct review_job *job = CONTAINER_OF(task, struct review_job, task);
    struct fetcher *fetcher = job->fetcher;

    EACH(partition, job->partitions)
        review(fetcher, *partition);
    VEC_FREE(job->partitions);
    free(job);

    fetcher->backoff_ms = 0;
    timer_stop(&fetcher->backoff);
    end_backoff(&fetcher->backoff);
}

void fetcher_review(struct fetcher *fetcher, struct partition *partition)
{
    partition_retain(partition);
    VEC_PUSH(fetcher->reviews, partition);
}

void fetcher_commit(struct fetcher *fetcher)
{
    if (fetcher->reviews.count == 0)
        return;

    struct review_job *job = xmalloc(sizeof *job);
    *job = (struct review_job){{.run = run_reviews}, fetcher, fetcher->reviews};
    fetcher->reviews = (partitions){0};
    loop_post(fetcher->loop, &job->task);
}

struct fetcher *fetcher_new(struct node *node, struct loop *loop, int32_t leader)
{
    struct fetcher *fetcher = xmalloc(sizeof *fetcher);

    *fetcher = (struct fetcher){.node = node,
                                .loop = loop,
                                .leader = leader,
                                .link = link_new(node, loop, "fetcher", leader),
                                .flush_watch = {.task.run = on_flushed, .loop = loop}};
    timer_init(&fetcher->backoff, loop, end_backoff);
    timer_init(&fetcher->next_turn, loop, on_next_turn);
    return fetcher;
}

static void destroy(void *argument)
{
    struct fetcher *fetcher = argument;

    INVARIANT(fetcher->followed == NULL);
    link_free(fetcher->link);
    free(fetcher);
}

void fetcher_free(struct fetcher *fetcher)
{
    loop_call(fetcher->loop, destroy, fetcher);
}

int32_t fetcher_leader(const struct fetcher *fetcher)
{
    return fetcher->leader;
}

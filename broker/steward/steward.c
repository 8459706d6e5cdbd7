#include "broker/steward/steward.h"

#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/base/logging.h"

enum {
    RELOAD_PAUSE_MS = 5000
};

struct appending {
    struct watch watch;
    struct steward *steward;
    void *write; /* NULL for a marker. */
    struct marker marker;
    struct steward_mark *mark; /* Until it is answered. */
    struct timer patience;
    struct appending *prev, *next;
};

static void answer_mark(struct appending *appending, enum error_code code)
{
    struct steward_mark *mark = appending->mark;

    if (mark == NULL)
        return;
    appending->mark = NULL;
    timer_stop(&appending->patience);
    mark->done(mark, code);
}

static void on_appended(struct task *task)
{
    struct appending *appending = CONTAINER_OF(task, struct appending, watch.task);
    struct steward *steward = appending->steward;
    enum error_code code = appending->watch.result;

    DL_DELETE(steward->appendings, appending);
    if (appending->write != NULL)
        steward->spec.kind->written(steward, appending->write, code);
    else if (code == ERR_NONE)
        steward->spec.kind->marked(steward, &appending->marker);
    answer_mark(appending, code);
    free(appending);
}

static struct appending *appending_new(struct steward *steward, void *write)
{
    struct appending *appending = xmalloc(sizeof *appending);

    *appending = (struct appending){
        .watch = {.task.run = on_appended, .loop = steward->spec.worker}, steward, write};
    DL_APPEND(steward->appendings, appending);
    return appending;
}

void steward_append_batch(struct steward *steward, struct buffer *batch, struct txn_guard verified,
                          void *write)
{
    struct appending *appending = appending_new(steward, write);
    struct append request = {.data = batch->data,
                             .len = batch->len,
                             .acks = ACKS_ALL,
                             .tenure = steward->spec.tenure,
                             .verified = verified};
    struct appended appended = {0};
    struct error err;

    if (!partition_append(steward->spec.partition, &request, &appending->watch, &appended, &err))
        appending->watch.result = err.code;
    /* Even an outcome that is known now takes the mailbox, behind those of earlier appends. */
    if (!appended.waiting)
        loop_post(steward->spec.worker, &appending->watch.task);
}

void steward_append(struct steward *steward, const struct record *records, size_t count,
                    void *write)
{
    struct buffer batch = {0};

    batch_build(records, count, COMPRESSION_NONE, NULL, &batch);
    steward_append_batch(steward, &batch, (struct txn_guard){0}, write);
    buffer_free(&batch);
}

static void lose_patience(struct timer *timer)
{
    answer_mark(CONTAINER_OF(timer, struct appending, patience), ERR_REQUEST_TIMED_OUT);
}

void steward_mark(struct steward *steward, struct steward_mark *mark)
{
    struct error err;
    bool waiting;

    if (steward_readiness(steward) != ERR_NONE) {
        mark->done(mark, ERR_NOT_LEADER_OR_FOLLOWER);
        return;
    }

    struct appending *appending = appending_new(steward, NULL);
    appending->marker = mark->marker;
    appending->mark = mark;
    timer_init(&appending->patience, steward->spec.worker, lose_patience);
    if (!partition_append_marker(steward->spec.partition, &mark->marker, &mark->stamp,
                                 steward->spec.tenure, &appending->watch, &waiting, &err))
        appending->watch.result = err.code;
    if (waiting)
        timer_start(&appending->patience, steward->spec.node->config->request_timeout_ms);
    else
        loop_post(steward->spec.worker, &appending->watch.task);
}

void steward_wake_by(struct steward *steward, int64_t at_ms)
{
    if (at_ms < steward->timer_at_ms) {
        steward->timer_at_ms = at_ms;
        timer_start(&steward->timer, MAX(at_ms - clock_monotonic_ms(), 1));
    }
}

static void on_loaded(void *context, void *machine, const struct error *err)
{
    struct steward *steward = context;

    steward->replay = NULL;
    if (err != NULL) {
        if (err->code != ERR_NOT_LEADER_OR_FOLLOWER)
            LOG_ERROR("cannot load %s-%d, so those whom it coordinates must wait: %s",
                      steward->spec.kind->topic, steward->spec.index, err->message);
        timer_start(&steward->timer, RELOAD_PAUSE_MS);
        return;
    }
    steward->machine = machine;
    steward->spec.kind->start(steward);
}

static void load(struct steward *steward)
{
    const struct steward_spec *spec = &steward->spec;

    steward->replay = replay_start(&(struct replay_spec){.worker = spec->worker,
                                                         .partition = spec->partition,
                                                         .tenure = spec->tenure,
                                                         .topic = spec->kind->topic,
                                                         .machine = spec->kind->create(steward),
                                                         .take = spec->kind->replay,
                                                         .destroy = spec->kind->destroy,
                                                         .done = on_loaded,
                                                         .context = steward});
}

static void on_timer(struct timer *timer)
{
    struct steward *steward = CONTAINER_OF(timer, struct steward, timer);

    steward->timer_at_ms = NEVER;
    if (steward->machine == NULL)
        load(steward);
    else
        steward->spec.kind->tick(steward);
}

struct steward *steward_new(const struct steward_spec *spec)
{
    struct steward *steward = xmalloc(sizeof *steward);

    *steward = (struct steward){.spec = *spec, .timer_at_ms = NEVER};
    partition_retain(spec->partition);
    timer_init(&steward->timer, spec->worker, on_timer);
    load(steward);
    return steward;
}

void steward_free(struct steward *steward)
{
    struct appending *appending, *next;

    if (steward == NULL)
        return;
    if (steward->replay != NULL)
        replay_cancel(steward->replay);
    DL_FOREACH_SAFE(steward->appendings, appending, next) {
        partition_unwatch(steward->spec.partition, &appending->watch);
        answer_mark(appending, ERR_NOT_LEADER_OR_FOLLOWER);
        free(appending);
    }
    if (steward->machine != NULL) {
        steward->spec.kind->resign(steward);
        steward->spec.kind->destroy(steward->machine);
    }
    timer_stop(&steward->timer);
    partition_release(steward->spec.partition);
    free(steward);
}

enum error_code steward_readiness(const struct steward *steward)
{
    if (steward == NULL)
        return ERR_NOT_COORDINATOR;
    return steward->machine != NULL ? ERR_NONE : ERR_COORDINATOR_LOAD_IN_PROGRESS;
}

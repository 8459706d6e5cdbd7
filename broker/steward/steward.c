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
    void *write;
    struct appending *prev, *next;
};

static void on_appended(struct task *task)
{
    struct appending *appending = CONTAINER_OF(task, struct appending, watch.task);
    struct steward *steward = appending->steward;

    DL_DELETE(steward->appendings, appending);
    steward->spec.kind->written(steward, appending->write, appending->watch.result);
    free(appending);
}

void steward_append(struct steward *steward, const struct record *records, size_t count,
                    void *write)
{
    struct appending *appending = xmalloc(sizeof *appending);
    struct appended appended = {0};
    struct buffer batch = {0};
    struct error err;

    *appending = (struct appending){
        .watch = {.task.run = on_appended, .loop = steward->spec.worker}, steward, write};
    DL_APPEND(steward->appendings, appending);
    batch_build(records, count, COMPRESSION_NONE, NULL, &batch);

    struct append request = {
        .data = batch.data, .len = batch.len, .acks = ACKS_ALL, .tenure = steward->spec.tenure};
    if (!partition_append(steward->spec.partition, &request, &appending->watch, &appended, &err))
        appending->watch.result = err.code;
    /* Even an outcome that is known now takes the mailbox, behind those of earlier appends. */
    if (!appended.waiting)
        loop_post(steward->spec.worker, &appending->watch.task);
    buffer_free(&batch);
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

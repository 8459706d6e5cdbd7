#include "broker/group/shard.h"

#include "broker/group/loader.h"
#include "common/base/clock.h"
#include "common/base/containers.h"
#include "common/base/logging.h"
#include "common/base/topic_name.h"

enum {
    RELOAD_PAUSE_MS = 5000
};

struct appending {
    struct watch watch;
    struct shard *shard;
    struct group_write *write; /* NULL for a marker. */
    struct marker marker;
    struct shard_mark *mark; /* Until it is answered. */
    struct timer patience;
    struct appending *prev, *next;
};

struct shard {
    struct shard_spec spec;
    struct loader *loader;
    struct coordinator *coordinator; /* NULL until it is loaded. */
    struct appending *appendings;
    struct timer timer; /* For the next tick or, until then, the next try at loading. */
    int64_t timer_at_ms;
};

static struct moment now(const struct shard *shard)
{
    return (struct moment){clock_monotonic_ms(), clock_wall_ms(),
                           liaison_expects_triggers(shard->spec.liaison)};
}

static void act(struct shard *shard);

static void answer_mark(struct appending *appending, enum error_code code)
{
    struct shard_mark *mark = appending->mark;

    if (mark == NULL)
        return;
    appending->mark = NULL;
    timer_stop(&appending->patience);
    mark->done(mark, code);
}

static void on_appended(struct task *task)
{
    struct appending *appending = CONTAINER_OF(task, struct appending, watch.task);
    struct shard *shard = appending->shard;
    enum error_code code = appending->watch.result;

    DL_DELETE(shard->appendings, appending);
    if (appending->write != NULL)
        coordinator_written(shard->coordinator, appending->write, code, now(shard));
    else if (code == ERR_NONE)
        coordinator_marked(shard->coordinator, &appending->marker, now(shard));
    answer_mark(appending, code);
    free(appending);
    act(shard);
}

static struct appending *appending_new(struct shard *shard)
{
    struct appending *appending = xmalloc(sizeof *appending);

    *appending = (struct appending){.watch = {.task.run = on_appended, .loop = shard->spec.worker},
                                    .shard = shard};
    DL_APPEND(shard->appendings, appending);
    return appending;
}

static void append(struct shard *shard, const struct group_effect *effect)
{
    struct appending *appending = appending_new(shard);
    struct append request = {.acks = ACKS_ALL, .tenure = shard->spec.tenure};
    struct appended appended = {0};
    struct buffer batch = {0};
    struct error err;

    appending->write = effect->write;
    if (effect->transactional) {
        request.verified = CONTAINER_OF(effect->call, struct shard_call, call)->verified;
        batch_build_with(BATCH_TRANSACTIONAL, effect->records.items, effect->records.count,
                         &effect->call->producer, &batch);
    } else {
        batch_build(effect->records.items, effect->records.count, COMPRESSION_NONE, NULL, &batch);
    }
    request.data = batch.data;
    request.len = batch.len;
    if (!partition_append(shard->spec.partition, &request, &appending->watch, &appended, &err))
        appending->watch.result = err.code;
    /* Even an outcome that is known now takes the mailbox, behind those of earlier appends. */
    if (!appended.waiting)
        loop_post(shard->spec.worker, &appending->watch.task);
    buffer_free(&batch);
}

static void lose_patience(struct timer *timer)
{
    answer_mark(CONTAINER_OF(timer, struct appending, patience), ERR_REQUEST_TIMED_OUT);
}

void shard_mark(struct shard *shard, struct shard_mark *mark)
{
    struct error err;
    bool waiting;

    if (shard == NULL || shard->coordinator == NULL) {
        mark->done(mark, ERR_NOT_LEADER_OR_FOLLOWER);
        return;
    }

    struct appending *appending = appending_new(shard);
    appending->marker = mark->marker;
    appending->mark = mark;
    timer_init(&appending->patience, shard->spec.worker, lose_patience);
    if (!partition_append_marker(shard->spec.partition, &mark->marker, &mark->stamp,
                                 shard->spec.tenure, &appending->watch, &waiting, &err))
        appending->watch.result = err.code;
    if (waiting)
        timer_start(&appending->patience, shard->spec.node->config->request_timeout_ms);
    else
        loop_post(shard->spec.worker, &appending->watch.task);
}

static void carry_out(struct shard *shard, const struct group_effect *effect)
{
    struct liaison *liaison = shard->spec.liaison;
    struct shard_call *call;

    switch (effect->kind) {
    case GROUP_ANSWER:
        call = CONTAINER_OF(effect->call, struct shard_call, call);
        call->done(call);
        break;
    case GROUP_APPEND:
        append(shard, effect);
        break;
    case GROUP_REQUEST:
        liaison_request(liaison, effect->group_id, &effect->rebalance);
        break;
    case GROUP_DECLINE:
        liaison_decline(liaison, effect->group_id, (const char *)effect->rebalance.reason.data);
        break;
    case GROUP_SHOW:
        liaison_show(liaison, effect->report);
        break;
    case GROUP_RELEASE:
        liaison_release(liaison, effect->group_id);
        break;
    case GROUP_ERASE:
        liaison_erase(liaison, effect->group_id);
        break;
    }
}

static void act(struct shard *shard)
{
    struct group_effect effect;

    while (coordinator_next_effect(shard->coordinator, &effect))
        carry_out(shard, &effect);

    int64_t wake_at_ms = coordinator_wake_at_ms(shard->coordinator);
    if (wake_at_ms < shard->timer_at_ms) {
        shard->timer_at_ms = wake_at_ms;
        timer_start(&shard->timer, MAX(wake_at_ms - clock_monotonic_ms(), 1));
    }
}

static void on_loaded(void *context, struct coordinator *coordinator, const struct error *err)
{
    struct shard *shard = context;

    shard->loader = NULL;
    if (err != NULL) {
        if (err->code != ERR_NOT_LEADER_OR_FOLLOWER)
            LOG_ERROR("cannot load " TOPIC_CONSUMER_OFFSETS "-%d, so its groups must wait: %s",
                      shard->spec.index, err->message);
        timer_start(&shard->timer, RELOAD_PAUSE_MS);
        return;
    }

    struct cluster *cluster = node_cluster(shard->spec.node);
    shard->coordinator = coordinator;
    coordinator_start(coordinator, cluster, now(shard));
    cluster_release(cluster);
    act(shard);
}

static void load(struct shard *shard)
{
    struct coordinator_spec spec = {shard->spec.node->config, uuid_random, logging_write};

    shard->loader = loader_start(shard->spec.worker, shard->spec.partition, shard->spec.tenure,
                                 &spec, on_loaded, shard);
}

static void on_timer(struct timer *timer)
{
    struct shard *shard = CONTAINER_OF(timer, struct shard, timer);

    if (shard->coordinator == NULL) {
        load(shard);
        return;
    }
    shard->timer_at_ms = NEVER;
    coordinator_tick(shard->coordinator, now(shard));
    act(shard);
}

struct shard *shard_new(const struct shard_spec *spec)
{
    struct shard *shard = xmalloc(sizeof *shard);

    *shard = (struct shard){.spec = *spec, .timer_at_ms = NEVER};
    partition_retain(spec->partition);
    timer_init(&shard->timer, spec->worker, on_timer);
    load(shard);
    return shard;
}

void shard_free(struct shard *shard)
{
    struct appending *appending, *next;

    if (shard == NULL)
        return;
    if (shard->loader != NULL)
        loader_cancel(shard->loader);
    DL_FOREACH_SAFE(shard->appendings, appending, next) {
        partition_unwatch(shard->spec.partition, &appending->watch);
        answer_mark(appending, ERR_NOT_LEADER_OR_FOLLOWER);
        free(appending);
    }
    if (shard->coordinator != NULL) {
        coordinator_resign(shard->coordinator);
        act(shard);
        coordinator_free(shard->coordinator);
    }
    timer_stop(&shard->timer);
    partition_release(shard->spec.partition);
    free(shard);
}

bool shard_serves(const struct shard *shard, const struct partition *partition, int64_t tenure)
{
    return shard != NULL && shard->spec.partition == partition && shard->spec.tenure == tenure;
}

void shard_submit(struct shard *shard, struct shard_call *call)
{
    if (shard == NULL || shard->coordinator == NULL) {
        call->call.error = shard ? ERR_COORDINATOR_LOAD_IN_PROGRESS : ERR_NOT_COORDINATOR;
        call->done(call);
        return;
    }
    coordinator_submit(shard->coordinator, &call->call, now(shard));
    act(shard);
}

bool shard_list(const struct shard *shard, const struct list_groups_request *request,
                struct arena *arena, group_listing *out)
{
    if (shard->coordinator != NULL)
        coordinator_list(shard->coordinator, request, arena, out);
    return shard->coordinator != NULL;
}

bool shard_report(const struct shard *shard, struct arena *arena, group_reports *out)
{
    if (shard->coordinator != NULL)
        coordinator_report(shard->coordinator, arena, out);
    return shard->coordinator != NULL;
}

void shard_see_cluster(struct shard *shard, struct cluster *cluster)
{
    if (shard->coordinator == NULL)
        return;
    coordinator_see_cluster(shard->coordinator, cluster, now(shard));
    act(shard);
}

void shard_topic_deleted(struct shard *shard, struct slice topic)
{
    if (shard->coordinator == NULL)
        return;
    coordinator_topic_deleted(shard->coordinator, topic, now(shard));
    act(shard);
}

void shard_triggered(struct shard *shard, struct slice group_id, const struct rebalance *trigger)
{
    if (shard->coordinator == NULL)
        return;
    if (trigger == NULL)
        coordinator_asked(shard->coordinator, group_id, now(shard));
    else
        coordinator_triggered(shard->coordinator, group_id, trigger, now(shard));
    act(shard);
}

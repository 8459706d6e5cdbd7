#include "broker/steward/replay.h"

#include "common/base/logging.h"

#include <inttypes.h>

/* Read in steps, so that other work on the disk thread gets its turn. */
enum {
    STEP_BYTES = 1 << 20
};

struct replay {
    struct replay_spec spec;
    struct watch committed;
    struct task task;
    bool reading; /* The disk thread has it, and must hand it back before it is freed. */
    _Atomic bool cancelled;

    int64_t offset;
    struct buffer bytes;
    struct batch batch; /* The one being read. */
    size_t unreadable;
    struct error err;
};

static void replay_free(struct replay *replay)
{
    if (replay->spec.machine != NULL)
        replay->spec.destroy(replay->spec.machine);
    partition_release(replay->spec.partition);
    buffer_free(&replay->bytes);
    free(replay);
}

static void finish(struct task *task)
{
    struct replay *replay = CONTAINER_OF(task, struct replay, task);
    struct replay_spec *spec = &replay->spec;

    if (!replay->cancelled && replay->err.code != ERR_NONE) {
        spec->done(spec->context, NULL, &replay->err);
    } else if (!replay->cancelled) {
        spec->done(spec->context, spec->machine, NULL);
        spec->machine = NULL;
    }
    replay_free(replay);
}

static bool take_record(void *context, const struct record *record)
{
    struct replay *replay = context;
    struct error err;

    if (!replay->spec.take(replay->spec.machine, &replay->batch, record, &err) &&
        replay->unreadable++ == 0)
        LOG_WARN("skipping unreadable records of %s, from offset %" PRId64 ": %s",
                 replay->spec.topic, record->offset, err.message);
    return true;
}

static bool take_batches(struct replay *replay, struct slice batches, struct error *err)
{
    if (!batches_verify(&batches, err))
        return false;
    while (batches.len > 0) {
        struct slice taken;

        if (!batch_read_header(batches, &replay->batch, err) ||
            !batch_each_record(&replay->batch, take_record, replay, err))
            return false;
        replay->offset = batch_end_offset(&replay->batch);
        slice_take(&batches, replay->batch.size, &taken);
    }
    return true;
}

static bool step(struct replay *replay, struct error *err)
{
    replay->bytes.len = 0;
    if (!partition_copy(replay->spec.partition, replay->offset, STEP_BYTES, &replay->bytes, err))
        return false;
    if (replay->bytes.len == 0)
        replay->offset = replay->committed.offset;
    return take_batches(replay, buffer_slice(&replay->bytes), err);
}

static void read_on(struct task *task)
{
    struct replay *replay = CONTAINER_OF(task, struct replay, task);
    struct error err;

    if (!replay->cancelled && !step(replay, &err))
        replay->err = err;
    if (replay->cancelled || replay->err.code != ERR_NONE ||
        replay->offset >= replay->committed.offset) {
        task->run = finish;
        loop_post(replay->spec.worker, task);
    } else {
        loop_post(partition_disk(replay->spec.partition), task);
    }
}

static void on_committed(struct task *task)
{
    struct replay *replay = CONTAINER_OF(task, struct replay, committed.task);

    if (replay->committed.result != ERR_NONE)
        error_set(&replay->err, replay->committed.result, "this broker no longer leads it");
    if (replay->err.code != ERR_NONE || replay->offset >= replay->committed.offset) {
        finish(&replay->task);
        return;
    }
    replay->reading = true;
    replay->task.run = read_on;
    loop_post(partition_disk(replay->spec.partition), &replay->task);
}

struct replay *replay_start(const struct replay_spec *spec)
{
    struct replay *replay = xmalloc(sizeof *replay);

    *replay = (struct replay){.spec = *spec,
                              .committed = {.task.run = on_committed, .loop = spec->worker}};
    partition_retain(spec->partition);
    replay->offset = partition_await_committed(spec->partition, spec->tenure, &replay->committed);
    return replay;
}

void replay_cancel(struct replay *replay)
{
    replay->cancelled = true;
    if (replay->reading)
        return;
    partition_unwatch(replay->spec.partition, &replay->committed);
    replay_free(replay);
}

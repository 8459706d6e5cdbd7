#include "broker/group/loader.h"

#include "common/base/logging.h"

#include <inttypes.h>

/* Read in steps, so that other work on the disk thread gets its turn. */
enum {
    STEP_BYTES = 1 << 20
};

struct loader {
    struct watch committed;
    struct task task;
    struct partition *partition;
    loader_done *done;
    void *context;
    bool reading; /* The disk thread has it, and must hand it back before it is freed. */
    _Atomic bool cancelled;

    struct coordinator *coordinator;
    int64_t offset;
    int64_t producer_id; /* Of the batch at hand, if that is in a transaction; or -1. */
    struct buffer bytes;
    size_t unreadable;
    struct error err;
};

static void loader_free(struct loader *loader)
{
    if (loader->coordinator != NULL)
        coordinator_free(loader->coordinator);
    partition_release(loader->partition);
    buffer_free(&loader->bytes);
    free(loader);
}

static void finish(struct task *task)
{
    struct loader *loader = CONTAINER_OF(task, struct loader, task);

    if (!loader->cancelled && loader->err.code != ERR_NONE) {
        loader->done(loader->context, NULL, &loader->err);
    } else if (!loader->cancelled) {
        loader->done(loader->context, loader->coordinator, NULL);
        loader->coordinator = NULL;
    }
    loader_free(loader);
}

static bool replay_record(void *context, const struct record *record)
{
    struct loader *loader = context;
    struct error err;
    bool ok =
        loader->producer_id < 0
            ? coordinator_replay(loader->coordinator, record, &err)
            : coordinator_replay_pending(loader->coordinator, loader->producer_id, record, &err);

    if (!ok && loader->unreadable++ == 0)
        LOG_WARN("skipping unreadable records of __consumer_offsets, from offset %" PRId64 ": %s",
                 record->offset, err.message);
    return true;
}

static bool replay_batches(struct loader *loader, struct slice batches, struct error *err)
{
    if (!batches_verify(&batches, err))
        return false;
    while (batches.len > 0) {
        struct batch batch;
        struct slice taken;
        struct marker marker;

        if (!batch_read_header(batches, &batch, err))
            return false;
        loader->producer_id = batch.attributes & BATCH_TRANSACTIONAL ? batch.producer_id : -1;
        if (marker_read(&batch, &marker))
            coordinator_replay_marker(loader->coordinator, &marker);
        else if (!(batch.attributes & BATCH_CONTROL) &&
                 !batch_each_record(&batch, replay_record, loader, err))
            return false;
        loader->offset = batch_end_offset(&batch);
        slice_take(&batches, batch.size, &taken);
    }
    return true;
}

static bool step(struct loader *loader, struct error *err)
{
    loader->bytes.len = 0;
    if (!partition_copy(loader->partition, loader->offset, STEP_BYTES, &loader->bytes, err))
        return false;
    if (loader->bytes.len == 0)
        loader->offset = loader->committed.offset;
    return replay_batches(loader, buffer_slice(&loader->bytes), err);
}

static void read_on(struct task *task)
{
    struct loader *loader = CONTAINER_OF(task, struct loader, task);
    struct error err;

    if (!loader->cancelled && !step(loader, &err))
        loader->err = err;
    if (loader->cancelled || loader->err.code != ERR_NONE ||
        loader->offset >= loader->committed.offset) {
        task->run = finish;
        loop_post(loader->committed.loop, task);
    } else {
        loop_post(partition_disk(loader->partition), task);
    }
}

static void on_committed(struct task *task)
{
    struct loader *loader = CONTAINER_OF(task, struct loader, committed.task);

    if (loader->committed.result != ERR_NONE)
        error_set(&loader->err, loader->committed.result, "this broker no longer leads it");
    if (loader->err.code != ERR_NONE || loader->offset >= loader->committed.offset) {
        finish(&loader->task);
        return;
    }
    loader->reading = true;
    loader->task.run = read_on;
    loop_post(partition_disk(loader->partition), &loader->task);
}

struct loader *loader_start(struct loop *worker, struct partition *partition, int64_t tenure,
                            const struct coordinator_spec *spec, loader_done *done, void *context)
{
    struct loader *loader = xmalloc(sizeof *loader);

    *loader = (struct loader){.committed = {.task.run = on_committed, .loop = worker},
                              .partition = partition,
                              .done = done,
                              .context = context,
                              .coordinator = coordinator_new(spec)};
    partition_retain(partition);
    loader->offset = partition_await_committed(partition, tenure, &loader->committed);
    return loader;
}

void loader_cancel(struct loader *loader)
{
    loader->cancelled = true;
    if (loader->reading)
        return;
    partition_unwatch(loader->partition, &loader->committed);
    loader_free(loader);
}

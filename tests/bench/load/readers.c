#include "tests/bench/load/readers.h"

#include "common/record/batch.h"
#include "tests/bench/load/fetch.h"
#include "tests/bench/load/topic.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    PARTITION_MAX_BYTES = 1024 * 1024,
    /* How soon readers that have caught up notice that the writers are done. It is not timed. */
    LOOK_UP_MS = 20,
};

/* One group's connection to one leader. */
struct reader {
    struct link link;
    struct fetch_partition_list wanted;
    _Atomic int64_t *positions; /* The group's, by partition. */
};

struct readers {
    struct readers_plan plan;
    struct readers_result *result;
    VEC(struct reader) all;
    struct pollfd *polls;       /* By reader. */
    _Atomic int64_t *positions; /* By group, then by partition. */
    int64_t started_at_ns;
    struct arena arena;

    pthread_t thread;
    bool is_running;
    const int64_t *_Atomic ends;
    atomic_bool should_stop;
    atomic_bool has_ended;
    bool ok;
    struct error error;
};

static bool take_batches(struct readers *readers, struct fetch_partition *wanted,
                         struct slice batches, int64_t now_ns, struct error *err)
{
    const struct readers_plan *plan = &readers->plan;
    struct batch batch;
    struct slice taken;

    while (batches.len > 0) {
        if (!batch_read_header(batches, &batch, err))
            return false;
        if (batch.base_offset != wanted->fetch_offset || batch.record_count < 1 ||
            batch.record_count != batch.last_offset_delta + 1)
            return fail(err, ERR_INVALID_REQUEST,
                        "partition %d gave %d records from offset %" PRId64 " to %" PRId64
                        " when %" PRId64 " was next",
                        wanted->index, batch.record_count, batch.base_offset,
                        batch_end_offset(&batch), wanted->fetch_offset);
        if (plan->pace.rate > 0) {
            int64_t earlier =
                (batch.base_offset - plan->starts.items[wanted->index]) / batch.record_count;

            VEC_PUSH(readers->result->arrivals.ns,
                     now_ns - pace_due_at_ns(plan->pace, (size_t)wanted->index, (size_t)earlier));
        }
        wanted->fetch_offset = batch_end_offset(&batch);
        readers->result->records += batch.record_count;
        readers->result->elapsed_ns = now_ns - readers->started_at_ns;
        INVARIANT(slice_take(&batches, batch.size, &taken));
    }
    return true;
}

static bool serve_reader(struct readers *readers, struct reader *reader, struct error *err)
{
    struct fetch_partition_result_list results;
    struct arena arena = {0};
    struct slice frame;

    if (!link_receive(&reader->link, err))
        return false;
    if (!link_take_frame(&reader->link, &frame))
        return true;

    int64_t now_ns = read_ns(CLOCK_MONOTONIC);
    bool ok = fetch_decode(frame, readers->plan.topic, reader->wanted, &results, &arena, err);
    for (size_t i = 0; ok && i < results.count; i++) {
        struct fetch_partition *wanted = &reader->wanted.items[i];

        ok = take_batches(readers, wanted, results.items[i].records.bytes, now_ns, err);
        reader->positions[wanted->index] = wanted->fetch_offset;
    }
    arena_free(&arena);
    return ok && fetch_send(&reader->link, readers->plan.topic, reader->wanted, err);
}

static bool are_at_the_ends(const struct readers *readers)
{
    const int64_t *ends = readers->ends;
    size_t partitions = readers->plan.starts.count;

    for (size_t i = 0; ends != NULL && i < readers->plan.groups * partitions; i++) {
        if (readers->positions[i] != ends[i % partitions])
            return false;
    }
    return ends != NULL;
}

static bool read_all(struct readers *readers, struct error *err)
{
    EACH(reader, readers->all) {
        if (!fetch_send(&reader->link, readers->plan.topic, reader->wanted, err))
            return false;
    }
    while (!readers->should_stop && !are_at_the_ends(readers)) {
        int64_t progress_at_ns = readers->started_at_ns + readers->result->elapsed_ns;

        if (read_ns(CLOCK_MONOTONIC) - progress_at_ns > LINK_TIMEOUT_MS * NS_PER_MS)
            return fail(err, ERR_REQUEST_TIMED_OUT,
                        "no record came in %d ms, yet a group is not at the end of the logs",
                        LINK_TIMEOUT_MS);
        if (poll(readers->polls, readers->all.count, LOOK_UP_MS) < 0)
            return fail_errno(err, ERR_NETWORK_EXCEPTION, "poll");
        for (size_t i = 0; i < readers->all.count; i++) {
            if (readers->polls[i].revents != 0 &&
                !serve_reader(readers, &readers->all.items[i], err))
                return false;
        }
    }
    return true;
}

static void *run_thread(void *context)
{
    struct readers *readers = context;

    readers->ok = read_all(readers, &readers->error);
    readers->has_ended = true;
    return NULL;
}

/* For the leader of partition `first`, which also leads every third after it. */
static bool add_reader(struct readers *readers, size_t group, size_t first, struct error *err)
{
    struct numbers starts = readers->plan.starts;
    struct reader reader = {
        .wanted = {arena_array(&readers->arena, starts.count, sizeof(struct fetch_partition)), 0},
        .positions = &readers->positions[group * starts.count],
    };

    for (size_t i = first; i < starts.count; i += BROKER_COUNT) {
        reader.wanted.items[reader.wanted.count++] =
            fetch_from(i, starts.items[i], PARTITION_MAX_BYTES);
        reader.positions[i] = starts.items[i];
    }

    bool connected = link_open(&reader.link, leader_port(readers->plan.options, first), err);
    readers->polls[readers->all.count] = (struct pollfd){.fd = reader.link.fd, .events = POLLIN};
    VEC_PUSH(readers->all, reader);
    return connected;
}

struct readers *readers_start(const struct readers_plan *plan, struct readers_result *result,
                              struct error *err)
{
    struct readers *readers = xcalloc(1, sizeof *readers);
    size_t leaders = MIN(plan->starts.count, BROKER_COUNT);

    readers->plan = *plan;
    readers->result = result;
    readers->polls = arena_array(&readers->arena, plan->groups * leaders, sizeof *readers->polls);
    readers->positions =
        arena_array(&readers->arena, plan->groups * plan->starts.count, sizeof(int64_t));
    for (size_t i = 0; i < plan->groups * leaders; i++) {
        if (!add_reader(readers, i / leaders, i % leaders, err)) {
            readers_free(readers);
            return NULL;
        }
    }
    readers->started_at_ns = read_ns(CLOCK_MONOTONIC);
    INVARIANT(pthread_create(&readers->thread, NULL, run_thread, readers) == 0);
    readers->is_running = true;
    return readers;
}

int64_t readers_slowest(const struct readers *readers, int32_t partition)
{
    int64_t slowest = INT64_MAX;

    for (size_t group = 0; group < readers->plan.groups; group++) {
        int64_t position =
            readers->positions[group * readers->plan.starts.count + (size_t)partition];

        slowest = MIN(slowest, position);
    }
    return slowest;
}

void readers_end_at(struct readers *readers, const int64_t *ends)
{
    readers->ends = ends;
}

bool readers_have_ended(const struct readers *readers)
{
    return readers->has_ended;
}

static void join(struct readers *readers)
{
    if (readers->is_running)
        INVARIANT(pthread_join(readers->thread, NULL) == 0);
    readers->is_running = false;
}

bool readers_wait(struct readers *readers, struct error *err)
{
    join(readers);
    return readers->ok || fail(err, readers->error.code, "reading %.*s: %s",
                               SLICE_ARGS(readers->plan.topic), readers->error.message);
}

void readers_free(struct readers *readers)
{
    if (readers == NULL)
        return;
    readers->should_stop = true;
    join(readers);
    EACH(reader, readers->all)
        link_close(&reader->link);
    VEC_FREE(readers->all);
    arena_free(&readers->arena);
    free(readers);
}

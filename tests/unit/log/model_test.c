/* model_test.c - Holds a log to a plain list of batches through seeded histories. */
#include "tests/unit/log/fixture.h"

#include <inttypes.h>

#define CHECK(condition) cr_assert(condition, "seed %d, step %d: %s", seed, step, #condition)

LOG_SUITE(model);

enum {
    SEEDS = 12,
    STEPS = 500,
    PRODUCERS = 3,
};

struct stored {
    struct shape shape;
    struct batch_producer producer; /* Its id is -1 if there is none. */
    struct buffer bytes;
};

static VEC(struct stored) batches;
static int64_t start_offset;
static int32_t epoch;
static int seed, step;
static unsigned short random_state[3];

static int64_t below(int64_t bound)
{
    return nrand48(random_state) % bound;
}

static int64_t end_of(const struct stored *batch)
{
    return batch->shape.offset + batch->shape.records;
}

static int64_t end_offset(void)
{
    return batches.count > 0 ? end_of(&batches.items[batches.count - 1]) : start_offset;
}

static void drop_after(int64_t offset)
{
    while (batches.count > 0 && end_offset() > offset)
        buffer_free(&batches.items[--batches.count].bytes);
}

/* The producer's batch that is `age` before its last, or NULL. */
static struct stored *batch_of(int64_t producer_id, int64_t age)
{
    for (size_t i = batches.count; i-- > 0;) {
        if (batches.items[i].producer.id == producer_id && age-- == 0)
            return &batches.items[i];
    }
    return NULL;
}

static struct shape shape_of(const struct stored *batch)
{
    struct shape shape = batch->shape;

    shape.producer = batch->producer.id >= 0 ? &batch->producer : NULL;
    return shape;
}

static struct stored *add_batch(int64_t gap)
{
    struct stored batch = {.shape = {.records = 1 + below(4),
                                     .value_bytes = below(20) == 0 ? 2500 : below(200),
                                     .timestamp = 10 * step + below(300),
                                     .offset = end_offset() + gap,
                                     .epoch = epoch += below(8) == 0},
                           .producer.id = below(PRODUCERS + 1) - 1};
    const struct stored *last = batch_of(batch.producer.id, 0);

    if (last != NULL)
        batch.producer.base_sequence = last->producer.base_sequence + last->shape.records;
    build(shape_of(&batch), &batch.bytes);
    VEC_PUSH(batches, batch);
    return &batches.items[batches.count - 1];
}

static void do_lead(void)
{
    const struct stored *batch = add_batch(0);
    struct log_appended appended;

    CHECK(offer(shape_of(batch), &appended) == ERR_NONE);
    CHECK(!appended.duplicate && appended.base_offset == batch->shape.offset);
}

static void do_follow(void)
{
    struct buffer bytes = {0};

    for (int64_t left = 1 + below(12); left > 0; left--) {
        const struct stored *batch = add_batch(below(10) == 0 ? below(5) : 0);
        buffer_append(&bytes, batch->bytes.data, batch->bytes.len);
    }
    CHECK(log_append_as_follower(orders, buffer_slice(&bytes), wall_ms, &err));
    buffer_free(&bytes);
}

/* A log whose last segment was emptied ends at that segment's base, which may lie after a gap. The
 * model has no segments, so this puts a batch there for it to end on. */
static void step_over_gap(int64_t at_most)
{
    int64_t gap = log_end_offset(orders) - end_offset();

    CHECK(gap >= 0 && log_end_offset(orders) <= at_most);
    if (gap > 0)
        CHECK(offer(shape_of(add_batch(gap)), NULL) == ERR_NONE);
}

static void do_truncate(void)
{
    int64_t back = below(15) == 0 ? below(end_offset() + 1) : below(40);
    int64_t offset = MAX(end_offset() - back, 0);

    CHECK(log_truncate(orders, offset, &err));
    drop_after(offset);
    start_offset = MIN(start_offset, offset);
    CHECK(back == 0 || log_flushed_offset(orders) == log_end_offset(orders));
    step_over_gap(offset);
}

static void do_restart_at(void)
{
    drop_after(0);
    start_offset = below(500);
    CHECK(log_restart_at(orders, start_offset, &err));
}

static void do_flush(void)
{
    flush(below(2) ? LOG_FLUSH_ALL : LOG_FLUSH_ROLLED);
    if (below(2))
        checkpoint(CHECKPOINT_RECOVERY_POINT, log_flushed_offset(orders));
}

/* Tears the last batch, unless it has been flushed. */
static bool tear_tail(int64_t flushed_offset)
{
    if (batches.count == 0 || batches.items[batches.count - 1].shape.offset < flushed_offset)
        return false;

    const struct stored *last = &batches.items[batches.count - 1];
    int64_t base = last->shape.offset;
    while (size_of(segment_name(base, ".log").text) < 0)
        base--;
    struct path name = segment_name(base, ".log");
    resize(name.text, size_of(name.text) - 1 - below(last->bytes.len - 1));
    drop_after(last->shape.offset);
    return true;
}

static void do_reopen(void)
{
    int64_t flushed_offset = log_flushed_offset(orders);
    int64_t old_end_offset = end_offset();
    bool torn = false;

    if (below(3) == 0) {
        stop_cleanly();
    } else {
        crash();
        torn = below(2) && tear_tail(flushed_offset);
    }
    start();
    CHECK((log_dir_loss(dir) != NULL) == torn);
    CHECK(log_dir_forget_loss(dir, &err));
    step_over_gap(old_end_offset);
}

static void check_read(void)
{
    int64_t offset = start_offset + below(end_offset() - start_offset + 1);
    struct log_range range = {offset, offset + below(60), SIZE_MAX, true};
    struct buffer expected = {0};
    struct buffer got = {0};

    EACH(batch, batches) {
        if (end_of(batch) > range.offset && end_of(batch) <= range.limit_offset)
            buffer_append(&expected, batch->bytes.data, batch->bytes.len);
    }
    for (bool more = true; more;) {
        size_t at = got.len;
        struct batch header;

        more = read_bytes(range, &got);
        CHECK(got.len > at || !more);
        for (; at < got.len; at += header.size) {
            CHECK(batch_read_header((struct slice){got.data + at, got.len - at}, &header, &err));
            range.offset = batch_end_offset(&header);
        }
    }
    CHECK(slice_equal(buffer_slice(&got), buffer_slice(&expected)));
    buffer_free(&expected);
    buffer_free(&got);
}

static void check_search(void)
{
    bool greatest = below(4) == 0;
    int64_t timestamp = greatest ? 0 : below(10 * step + 400);

    EACH(batch, batches) {
        if (greatest)
            timestamp = MAX(timestamp, batch->shape.timestamp + batch->shape.records - 1);
    }
    struct log_match match = search(greatest ? LOG_SEARCH_MAX_TIMESTAMP : timestamp);
    EACH(batch, batches) {
        int64_t skip = MAX(timestamp - batch->shape.timestamp, 0);
        if (skip >= batch->shape.records)
            continue;
        CHECK(match.offset == batch->shape.offset + skip);
        CHECK(match.timestamp == batch->shape.timestamp + skip);
        CHECK(match.leader_epoch == batch->shape.epoch);
        return;
    }
    CHECK(match.offset == -1);
}

static void check_epochs(void)
{
    for (size_t i = 0; i < batches.count; i++) {
        const struct shape *shape = &batches.items[i].shape;
        bool last = i + 1 == batches.count;

        if (!last && batches.items[i + 1].shape.epoch == shape->epoch)
            continue;
        struct epoch_end end = log_epoch_end(orders, shape->epoch);
        CHECK(end.epoch == shape->epoch && log_epoch_at(orders, shape->offset) == shape->epoch);
        CHECK(end.end_offset == (last ? end_offset() : batches.items[i + 1].shape.offset));
        CHECK(!last || log_epoch_end(orders, shape->epoch + 1).epoch == -1);
    }
}

static void check_retry(void)
{
    int64_t age = below(6);
    const struct stored *batch = batch_of(below(PRODUCERS), age);
    struct log_appended appended;

    if (batch == NULL)
        return;
    enum error_code code = offer(shape_of(batch), &appended);
    CHECK(code == (age < 5 ? ERR_NONE : ERR_OUT_OF_ORDER_SEQUENCE_NUMBER));
    CHECK(age == 5 || (appended.duplicate && appended.base_offset == batch->shape.offset));
}

static void run_history(void)
{
    for (step = 0; step < STEPS; step++) {
        int64_t roll = below(200);

        if (roll < 90)
            do_lead();
        else if (roll < 150)
            do_follow();
        else if (roll < 170)
            do_flush();
        else if (roll < 184)
            do_truncate();
        else if (roll < 199)
            do_reopen();
        else
            do_restart_at();
        CHECK(log_start_offset(orders) == start_offset && log_end_offset(orders) == end_offset());
        check_read();
        check_search();
        check_epochs();
        check_retry();
    }
}

Test(model, log_agrees_with_a_list_of_batches)
{
    for (seed = 1; seed <= SEEDS; seed++) {
        memcpy(random_state, (unsigned short[]){0x330e, seed, 0}, sizeof random_state);
        config.segment_bytes = 11000 << below(5);
        config.index_interval_bytes = (int32_t[]){0, 300, 4096}[below(3)];
        config.segment_index_bytes = below(3) == 0 ? 240 : 1 << 20;
        log_files_set_limit(below(2) ? 1 : 100);
        ASSERT_OK(log_dir_delete_log(dir, orders, &err));
        orders = create_log("orders", 0);
        start_offset = 0;
        epoch = 0;
        run_history();
        drop_after(0);
    }
    VEC_FREE(batches);
}

/* epochs.c - The offset at which each leader epoch starts. */
#include "broker/log/epochs.h"

#include "broker/log/disk.h"

#include <inttypes.h>

static const struct epoch_start *latest(const struct epochs *epochs)
{
    return &epochs->starts.items[epochs->starts.count - 1];
}

static void drop_latest(struct epochs *epochs)
{
    epochs->unwritten_offset = MIN(epochs->unwritten_offset, latest(epochs)->offset);
    epochs->starts.count--;
}

void epochs_assign(struct epochs *epochs, int32_t epoch, int64_t offset)
{
    if (epoch < 0 || (epochs->starts.count > 0 && latest(epochs)->epoch == epoch &&
                      latest(epochs)->offset <= offset))
        return;
    epochs_truncate(epochs, offset);
    while (epochs->starts.count > 0 && latest(epochs)->epoch > epoch)
        drop_latest(epochs);
    /* The epoch before one that never got a record may go on where it left off. */
    if (epochs->starts.count > 0 && latest(epochs)->epoch == epoch)
        return;
    VEC_PUSH(epochs->starts, (struct epoch_start){epoch, offset});
    epochs->unwritten_offset = MIN(epochs->unwritten_offset, offset);
}

void epochs_truncate(struct epochs *epochs, int64_t offset)
{
    while (epochs->starts.count > 0 && latest(epochs)->offset >= offset)
        drop_latest(epochs);
}

void epochs_raise_start(struct epochs *epochs, int64_t offset)
{
    struct epoch_start *starts = epochs->starts.items;
    size_t folded = 0;

    if (epochs->starts.count == 0 || starts[0].offset >= offset)
        return;
    epochs->unwritten_offset = MIN(epochs->unwritten_offset, starts[0].offset);
    while (folded + 1 < epochs->starts.count && starts[folded + 1].offset <= offset)
        folded++;
    epochs->starts.count -= folded;
    memmove(starts, starts + folded, epochs->starts.count * sizeof *starts);
    starts[0].offset = offset;
}

int32_t epochs_at(const struct epochs *epochs, int64_t offset)
{
    for (size_t i = epochs->starts.count; i-- > 0;) {
        if (epochs->starts.items[i].offset <= offset)
            return epochs->starts.items[i].epoch;
    }
    return -1;
}

struct epoch_end epochs_end(const struct epochs *epochs, int32_t epoch, int64_t log_end_offset)
{
    const struct epoch_start *starts = epochs->starts.items;
    size_t above = epochs->starts.count;

    if (epoch < 0 || above == 0 || epoch > starts[above - 1].epoch)
        return (struct epoch_end){-1, -1};
    if (epoch == starts[above - 1].epoch)
        return (struct epoch_end){epoch, log_end_offset};
    while (above > 0 && starts[above - 1].epoch > epoch)
        above--;
    /* Like Kafka, an epoch older than all is given back as it was asked for. */
    return (struct epoch_end){above > 0 ? starts[above - 1].epoch : epoch, starts[above].offset};
}

bool epochs_equal(const struct epochs *a, const struct epochs *b)
{
    if (a->starts.count != b->starts.count)
        return false;
    for (size_t i = 0; i < a->starts.count; i++) {
        if (a->starts.items[i].epoch != b->starts.items[i].epoch ||
            a->starts.items[i].offset != b->starts.items[i].offset)
            return false;
    }
    return true;
}

static bool take_start(void *context, const struct slice *fields)
{
    struct epochs *epochs = context;
    int64_t epoch;
    int64_t offset;

    if (!slice_to_int64(fields[0], &epoch) || !slice_to_int64(fields[1], &offset) || epoch < 0 ||
        epoch > INT32_MAX || offset < 0 ||
        (epochs->starts.count > 0 &&
         (epoch <= latest(epochs)->epoch || offset < latest(epochs)->offset)))
        return false;
    epochs_assign(epochs, (int32_t)epoch, offset);
    return true;
}

bool epochs_read(struct epochs *epochs, const char *dir, enum checkpoint_state *state,
                 struct error *err)
{
    if (!checkpoint_read(path_join(dir, EPOCHS_FILE).text, 2, take_start, epochs, state, err))
        return false;
    epochs->unwritten_offset = EPOCHS_ALL_WRITTEN;
    if (*state == CHECKPOINT_GARBLED) {
        epochs->starts.count = 0;
        epochs->unwritten_offset = -1;
    }
    return true;
}

void epochs_format(const struct epochs *epochs, struct buffer *text)
{
    checkpoint_begin(text, epochs->starts.count);
    EACH(start, epochs->starts)
        buffer_printf(text, "%" PRId32 " %" PRId64 "\n", start->epoch, start->offset);
}

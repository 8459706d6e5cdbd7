#include "tests/support/batches.h"

#include "tests/support/scenario.h"

static const char *keep(struct buffer *text)
{
    const char *kept = text_of(buffer_slice(text));

    buffer_free(text);
    return kept;
}

const char *numbers(int from, int to)
{
    struct buffer text = {0};

    for (int number = from; number < to; number++)
        buffer_printf(&text, "%s%d", number == from ? "" : " ", number);
    return keep(&text);
}

const char *long_word(size_t len)
{
    return memset(arena_alloc(test_arena(), len + 1), 'x', len);
}

struct slice make_batch(const struct batch_spec *spec)
{
    int64_t timestamp = spec->timestamp ? spec->timestamp : clock_wall_ms();
    VEC(struct record) records = {0};
    struct buffer bytes = {0};

    for (char **word = split(spec->words, " "); *word != NULL; word++, timestamp += 10)
        VEC_PUSH(records, (struct record){.timestamp = timestamp, .value = slice_of(*word)});
    batch_build(records.items, records.count, spec->compression, spec->producer, &bytes);
    struct slice batch = arena_copy(test_arena(), buffer_slice(&bytes));
    buffer_free(&bytes);
    VEC_FREE(records);
    return batch;
}

struct batch_list batches_in(struct slice bytes)
{
    const size_t old_message_min_bytes = 26;
    struct batch_list list = {
        .items = arena_array(test_arena(), bytes.len / old_message_min_bytes, sizeof(struct batch)),
    };
    struct slice whole;
    struct error err;

    while (bytes.len >= BATCH_HEADER_BYTES || !batch_is_incomplete(bytes)) {
        struct batch *batch = &list.items[list.count];

        if (!batch_read_header(bytes, batch, &err))
            FAIL("batch %zu: %s", list.count, err.message);
        if (!slice_take(&bytes, batch->size, &whole))
            break;
        if (!batch_check_crc(batch, &err))
            FAIL("batch %zu: %s", list.count, err.message);
        list.count++;
    }
    return list;
}

static bool add_word(void *context, const struct record *record)
{
    struct buffer *text = context;

    if (text->len > 0)
        buffer_append(text, " ", 1);
    buffer_append(text, record->value.data, record->value.len);
    return true;
}

const char *words_in(struct slice bytes)
{
    struct batch_list batches = batches_in(bytes);
    struct buffer text = {0};
    struct error err;

    EACH(batch, batches)
        if (!batch_each_record(batch, add_word, &text, &err))
            FAIL("%s", err.message);
    return keep(&text);
}

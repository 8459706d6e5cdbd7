/* cursor.c - The parts of reading a batch's records that happen once per batch. */
#include "common/record/cursor.h"

#include "common/record/compression.h"

bool cursor_open(struct cursor *cursor, const struct batch *batch, size_t max_bytes,
                 struct error *err)
{
    enum compression codec = (enum compression)(batch->attributes & BATCH_COMPRESSION_MASK);
    struct slice records = {batch->data + BATCH_HEADER_BYTES, batch->size - BATCH_HEADER_BYTES};

    *cursor = (struct cursor){0};
    if (codec != COMPRESSION_NONE) {
        if (!decompress(codec, records, max_bytes, &cursor->scratch, err))
            return false;
        records = buffer_slice(&cursor->scratch);
    }
    cursor->rest = (struct reader){records.data, records.data + records.len};
    return true;
}

void cursor_close(struct cursor *cursor)
{
    if (cursor->scratch.data != NULL)
        decompress_release(&cursor->scratch);
}

void cursor_explain_bad_record(const struct batch *batch, int32_t index, bool at_end,
                               struct error *err)
{
    if (at_end)
        error_set(err, ERR_INVALID_RECORD, "the batch declares %d records but holds %d",
                  batch->record_count, index);
    else
        error_set(err, ERR_INVALID_RECORD,
                  "record %d of the batch is malformed: its fields do not match its length", index);
}

bool cursor_check_end(const struct cursor *cursor, const struct batch *batch, struct error *err)
{
    if (cursor->rest.at != cursor->rest.end)
        return fail(err, ERR_INVALID_RECORD,
                    "the batch declares %d records, and %td bytes follow the last of them",
                    batch->record_count, cursor->rest.end - cursor->rest.at);
    return true;
}

/* dump_log.c - `rookery dump-log`: prints a segment, an index or a snapshot, a line at a time.
 *
 * It only reads, and locks nothing, so it works beside a running broker and on read-only copies. */
#include "broker/cli/inspect.h"
#include "broker/cli/output.h"
#include "broker/log/segment.h"
#include "broker/log/snapshot.h"
#include "common/base/endian.h"
#include "common/record/legacy_stored.h"

#include <inttypes.h>
#include <libgen.h>
#include <openssl/evp.h>
#include <sys/stat.h>

struct dump {
    bool as_json;
    bool with_records;
    const char *path;
    FILE *file;
    int64_t size;
    int64_t base_offset; /* From its name. A segment need not have one. */
};

/* Releases `row`. Text is shown as JSON spells it, so that no record can act on the terminal. */
static void print_row(const struct dump *dump, const char *type, json_t *row)
{
    const char *key;
    json_t *value;

    if (dump->as_json) {
        json_t *line = json_pack("{ss}", "type", type);
        json_object_update(line, row);
        json_dumpf(line, stdout, JSON_ENSURE_ASCII);
        json_decref(line);
    } else {
        fputs(type, stdout);
        json_object_foreach(row, key, value) {
            printf(" %s=", key);
            json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_COMPACT);
        }
    }
    putchar('\n');
    json_decref(row);
}

/* Text where it is UTF-8, and otherwise {"base64": ...}. */
static json_t *show_bytes(struct slice bytes)
{
    if (bytes.data == NULL)
        return json_null();
    json_t *shown = json_stringn((const char *)bytes.data, bytes.len);
    if (shown != NULL)
        return shown;

    uint8_t *text = xmalloc(bytes.len / 3 * 4 + 5);
    EVP_EncodeBlock(text, bytes.data, (int)bytes.len);
    shown = json_pack("{ss}", "base64", text);
    free(text);
    return shown;
}

static bool print_record(void *context, const struct record *record)
{
    const struct dump *dump = context;

    if (dump->with_records)
        print_row(dump, "record",
                  json_pack("{sI sI so so si}", "offset", (json_int_t)record->offset, "timestamp",
                            (json_int_t)record->timestamp, "key", show_bytes(record->key), "value",
                            show_bytes(record->value), "headers", record->header_count));
    return true;
}

static bool count_record(void *context, const struct record *record)
{
    struct batch *batch = context;

    if (batch->record_count++ == 0) {
        batch->last_offset_delta = (int32_t)(batch->base_offset - record->offset);
        batch->base_offset = record->offset;
    }
    return true;
}

/* Fills in what a wrapper's header does not tell. */
static struct batch with_true_extent(const struct batch *batch)
{
    struct batch counted = *batch;

    counted.record_count = 0;
    return batch_is_wrapper(batch) &&
                   batch_each_record(batch, count_record, &counted, &(struct error){0})
               ? counted
               : *batch;
}

static void print_batch(const struct dump *dump, const struct batch *batch, int64_t position,
                        bool sound)
{
    static const char *const codecs[BATCH_COMPRESSION_MASK + 1] = {"none", "gzip", "snappy", "lz4",
                                                                   "zstd"};
    struct marker marker;
    json_t *row = json_pack(
        "{sI sI si sI sI si sI ss? sb}", "base_offset", (json_int_t)batch->base_offset,
        "last_offset", (json_int_t)batch_end_offset(batch) - 1, "records", batch->record_count,
        "position", (json_int_t)position, "bytes", (json_int_t)batch->size, "leader_epoch",
        batch->leader_epoch, "max_timestamp", (json_int_t)batch->max_timestamp, "compression",
        codecs[batch->attributes & BATCH_COMPRESSION_MASK], "crc_ok", sound);

    if (batch->legacy)
        json_object_set_new(row, "format", json_integer(legacy_format_of(batch)));
    if (batch->producer_id >= 0)
        json_object_update_new(row, json_pack("{sI si si}", "producer_id",
                                              (json_int_t)batch->producer_id, "producer_epoch",
                                              batch->producer_epoch, "base_sequence",
                                              batch->base_sequence));
    if (batch->attributes & BATCH_LOG_APPEND_TIME)
        json_object_set_new(row, "log_append_time", json_true());
    if (batch->attributes & BATCH_TRANSACTIONAL)
        json_object_set_new(row, "transactional", json_true());
    if (batch->attributes & BATCH_CONTROL)
        json_object_set_new(row, "control", json_true());
    if (sound && marker_read(batch, &marker))
        json_object_update_new(row,
                               json_pack("{ss si}", "marker", marker.commit ? "commit" : "abort",
                                         "coordinator_epoch", marker.coordinator_epoch));
    print_row(dump, "batch", row);
}

static bool read_more(const struct dump *dump, struct buffer *bytes, size_t len, struct error *err)
{
    if (fread(buffer_extend(bytes, len), 1, len, dump->file) == len)
        return true;
    return ferror(dump->file) ? fail_errno(err, ERR_KAFKA_STORAGE_ERROR, "cannot read it")
                              : fail(err, ERR_CORRUPT_MESSAGE, "it has shrunk");
}

static bool read_batch(const struct dump *dump, int64_t position, struct buffer *bytes,
                       struct batch *batch, struct error *err)
{
    size_t left = (size_t)(dump->size - position);

    bytes->len = 0;
    if (!read_more(dump, bytes, MIN(left, BATCH_HEADER_BYTES), err) ||
        !batch_read_header(buffer_slice(bytes), batch, err))
        return false;
    if (batch->size > left)
        return fail(err, ERR_CORRUPT_MESSAGE, "a batch of %zu bytes has only %zu", batch->size,
                    left);
    /* An old message can end within what has been read. */
    if (batch->size < bytes->len &&
        fseeko(dump->file, position + (off_t)batch->size, SEEK_SET) != 0)
        return fail_errno(err, ERR_KAFKA_STORAGE_ERROR, "cannot read it");
    if (batch->size > bytes->len && !read_more(dump, bytes, batch->size - bytes->len, err))
        return false;
    batch->data = bytes->data;
    return true;
}

/* A batch with a bad CRC still says where the next one is, so the dump goes on past it. */
static bool dump_segment(struct dump *dump, struct error *err)
{
    struct buffer bytes = {0};
    struct batch batch = {0};
    bool ok = true, whole = true;

    for (int64_t position = 0; whole && position < dump->size; position += (int64_t)batch.size) {
        struct error problem;
        bool sound = whole = read_batch(dump, position, &bytes, &batch, &problem);

        if (whole) {
            struct batch shown = with_true_extent(&batch);

            sound = batch_check_crc(&batch, &problem);
            print_batch(dump, &shown, position, sound);
        }
        if (sound && batch_each_record(&batch, print_record, dump, &problem))
            continue;
        if (ok)
            error_set(err, problem.code, "at byte %" PRId64 ": %s", position, problem.message);
        ok = false;
    }
    buffer_free(&bytes);
    return ok;
}

static void print_entry(const struct dump *dump, enum index_kind kind, const uint8_t *entry)
{
    json_int_t value = load_be32(entry + kind - sizeof(int32_t));

    print_row(dump, "entry",
              kind == INDEX_OFFSETS
                  ? json_pack("{sI sI}", "offset", (json_int_t)dump->base_offset + load_be32(entry),
                              "position", value)
                  : json_pack("{sI sI}", "timestamp", (json_int_t)load_be64(entry), "offset",
                              dump->base_offset + value));
}

static const uint8_t zero_entry[INDEX_TIMES];

/* Kafka pads an open index to 10 MB. A single entry of zeros may be a real one. */
static void print_zeros(const struct dump *dump, enum index_kind kind, json_int_t entries)
{
    if (entries == 1)
        print_entry(dump, kind, zero_entry);
    else if (entries > 1)
        print_row(dump, "padding", json_pack("{sI}", "bytes", entries * kind));
}

static bool dump_index(struct dump *dump, enum index_kind kind, struct error *err)
{
    uint8_t entry[INDEX_TIMES];
    json_int_t zeros = 0;

    while (fread(entry, kind, 1, dump->file) == 1) {
        if (memcmp(entry, zero_entry, kind) == 0) {
            zeros++;
            continue;
        }
        print_zeros(dump, kind, zeros);
        zeros = 0;
        print_entry(dump, kind, entry);
    }
    print_zeros(dump, kind, zeros);
    if (ferror(dump->file))
        return fail_errno(err, ERR_KAFKA_STORAGE_ERROR, "cannot read it");
    return dump->size % kind == 0 || fail(err, ERR_CORRUPT_MESSAGE, "its last entry is torn");
}

static bool dump_offset_index(struct dump *dump, struct error *err)
{
    return dump_index(dump, INDEX_OFFSETS, err);
}

static bool dump_time_index(struct dump *dump, struct error *err)
{
    return dump_index(dump, INDEX_TIMES, err);
}

static bool dump_aborts(struct dump *dump, struct error *err)
{
    uint8_t bytes[ABORT_ENTRY_BYTES];
    struct abort entry;

    while (fread(bytes, sizeof bytes, 1, dump->file) == 1) {
        if (!abort_decode(bytes, &entry))
            return fail(err, ERR_CORRUPT_MESSAGE, "an entry has an unknown version");
        print_row(dump, "abort",
                  json_pack("{sI sI sI sI}", "producer_id", (json_int_t)entry.producer_id,
                            "first_offset", (json_int_t)entry.first_offset, "marker_offset",
                            (json_int_t)entry.marker_offset, "last_stable_offset",
                            (json_int_t)entry.stable_offset));
    }
    if (ferror(dump->file))
        return fail_errno(err, ERR_KAFKA_STORAGE_ERROR, "cannot read it");
    return dump->size % ABORT_ENTRY_BYTES == 0 ||
           fail(err, ERR_CORRUPT_MESSAGE, "its last entry is torn");
}

static bool dump_snapshot(struct dump *dump, struct error *err)
{
    char *path = xstrdup(dump->path);
    struct producers producers = {0};
    bool sound;
    bool ok = snapshot_load(dirname(path), dump->base_offset, &producers, &sound, err) &&
              (sound || fail(err, ERR_CORRUPT_MESSAGE,
                             "it, or the " SNAPSHOT_RECENT_SUFFIX " beside it, is damaged"));

    for (const struct producer *each = producers.by_id; each != NULL; each = each->hh.next) {
        json_t *batches = json_array();

        for (size_t i = 0; i < each->batch_count; i++)
            json_array_append_new(batches,
                                  json_pack("{sI si}", "last_offset",
                                            (json_int_t)each->batches[i].last_offset,
                                            "last_sequence", each->batches[i].last_sequence));

        json_t *row =
            json_pack("{sI si sI so}", "producer_id", (json_int_t)each->id, "producer_epoch",
                      each->epoch, "timestamp", (json_int_t)each->timestamp, "batches", batches);
        if (each->coordinator_epoch >= 0)
            json_object_set_new(row, "coordinator_epoch", json_integer(each->coordinator_epoch));
        if (each->transaction != NULL)
            json_object_set_new(row, "transaction_first_offset",
                                json_integer(each->transaction->open.first_offset));
        print_row(dump, "producer", row);
    }
    producers_clear(&producers);
    free(path);
    return ok;
}

static const struct format {
    const char *suffix;
    bool (*dump)(struct dump *dump, struct error *err);
} formats[] = {
    {SEGMENT_LOG_SUFFIX, dump_segment},
    {SEGMENT_LOG_SUFFIX ".orphaned", dump_segment},
    {SEGMENT_LOG_SUFFIX ".deleted", dump_segment},
    {SEGMENT_INDEX_SUFFIX, dump_offset_index},
    {SEGMENT_TIME_INDEX_SUFFIX, dump_time_index},
    {ABORTS_SUFFIX, dump_aborts},
    {SNAPSHOT_SUFFIX, dump_snapshot},
};

static bool dump_open_file(struct dump *dump, struct error *err)
{
    const char *slash = strrchr(dump->path, '/'), *name = slash ? slash + 1 : dump->path;
    const struct format *format = NULL;
    struct stat info;

    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (name_ends_with(name, formats[i].suffix))
            format = &formats[i];
    if (fstat(fileno(dump->file), &info) != 0 || !S_ISREG(info.st_mode) || format == NULL)
        return fail(err, ERR_INVALID_REQUEST,
                    "it is no .log, .index, .timeindex, .txnindex or .snapshot file");
    struct slice stem = {(const uint8_t *)name, strlen(name) - strlen(format->suffix)};
    bool numbered = stem.len == OFFSET_NAME_DIGITS && slice_to_int64(stem, &dump->base_offset) &&
                    dump->base_offset >= 0 && dump->base_offset <= INT64_MAX - INT32_MAX;
    if (!numbered && format->dump != dump_segment)
        return fail(err, ERR_INVALID_REQUEST, "its name must be its offset, in %d digits",
                    OFFSET_NAME_DIGITS);
    dump->size = info.st_size;
    print_row(dump, "file",
              json_pack("{so sI}", "path", output_name(slice_of(dump->path)), "bytes",
                        (json_int_t)dump->size));
    return format->dump(dump, err);
}

bool run_dump_log(struct invocation *invocation, struct error *err)
{
    size_t failed = 0;

    EACH(path, invocation->operands) {
        struct dump dump = {.as_json = invocation->given & OPTION(JSON),
                            .with_records = invocation->given & OPTION(RECORDS),
                            .path = *path,
                            .file = fopen(*path, "re")};
        bool ok = dump.file != NULL ? dump_open_file(&dump, err)
                                    : fail_errno(err, ERR_INVALID_REQUEST, "cannot open it");

        if (dump.file != NULL)
            fclose(dump.file);
        if (!ok)
            output_complain("%s: %s", *path, err->message);
        failed += !ok;
    }
    return failed == 0 ||
           fail(err, ERR_CORRUPT_MESSAGE, "%zu of %zu files are damaged or unreadable", failed,
                invocation->operands.count);
}

/* snapshot.c - Producer state on disk. */
#include "broker/log/snapshot.h"

#include "broker/log/disk.h"
#include "common/base/endian.h"

enum {
    VERSION = 1,
    CRC_AT = 2,
    COUNT_AT = 6,
    HEADER_BYTES = 10,

    ID_AT = 0,
    EPOCH_AT = 8,
    LAST_SEQUENCE_AT = 10,
    LAST_OFFSET_AT = 14,
    OFFSET_DELTA_AT = 22,
    TIMESTAMP_AT = 26,
    COORDINATOR_EPOCH_AT = 34,
    TRANSACTION_OFFSET_AT = 38,
    ENTRY_BYTES = 46,

    SEED_BYTES = 4, /* After the entries of a .recent. It may be missing. */
};

static const struct producer_batch no_batch = {.last_offset = -1, .last_sequence = -1};

static uint32_t file_crc(struct slice file, uint32_t seed)
{
    return crc32c(seed, file.data + COUNT_AT, file.len - COUNT_AT);
}

/* Adds the producer's batches from number `first` on, or an entry that says it has none. */
static void put_producer(struct buffer *file, const struct producer *producer, size_t first,
                         int64_t timestamp)
{
    size_t i = first;

    do {
        struct producer_batch batch = i < producer->batch_count ? producer->batches[i] : no_batch;
        uint8_t *at = buffer_extend(file, ENTRY_BYTES);

        store_be64(at + ID_AT, producer->id);
        store_be16(at + EPOCH_AT, producer->epoch);
        store_be32(at + LAST_SEQUENCE_AT, batch.last_sequence);
        store_be64(at + LAST_OFFSET_AT, batch.last_offset);
        store_be32(at + OFFSET_DELTA_AT, batch.offset_delta);
        store_be64(at + TIMESTAMP_AT, timestamp);
        store_be32(at + COORDINATOR_EPOCH_AT, producer->coordinator_epoch);
        store_be64(at + TRANSACTION_OFFSET_AT,
                   producer->transaction ? producer->transaction->open.first_offset : -1);
    } while (++i < producer->batch_count);
}

static uint32_t put_header(struct buffer *file, uint32_t seed)
{
    store_be16(file->data, VERSION);
    store_be32(file->data + COUNT_AT, (int32_t)((file->len - HEADER_BYTES) / ENTRY_BYTES));

    uint32_t crc = file_crc(buffer_slice(file), seed);
    store_be32(file->data + CRC_AT, (int32_t)crc);
    return crc;
}

struct snapshot snapshot_take(const struct producers *producers, int64_t offset)
{
    struct snapshot snapshot = {.offset = offset};

    buffer_extend(&snapshot.last, HEADER_BYTES);
    if (producers->by_id != NULL)
        buffer_extend(&snapshot.recent, HEADER_BYTES);
    for (const struct producer *each = producers->by_id; each != NULL; each = each->hh.next) {
        put_producer(&snapshot.last, each, (size_t)MAX(each->batch_count - 1, 0), each->timestamp);
        put_producer(&snapshot.recent, each, 0, each->seen_at_ms);
    }

    uint32_t crc = put_header(&snapshot.last, 0);
    if (producers->by_id != NULL) {
        put_header(&snapshot.recent, crc);
        store_be32(buffer_extend(&snapshot.recent, SEED_BYTES), (int32_t)crc);
    }
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    buffer_free(&snapshot->last);
    buffer_free(&snapshot->recent);
}

bool snapshot_write(const struct snapshot *snapshot, const char *dir,
                    enum disk_durability durability, struct error *err)
{
    if (snapshot->recent.len > 0 &&
        !disk_write(path_at_offset(dir, snapshot->offset, SNAPSHOT_RECENT_SUFFIX).text,
                    buffer_slice(&snapshot->recent), durability, err))
        return false;
    return disk_write(path_at_offset(dir, snapshot->offset, SNAPSHOT_SUFFIX).text,
                      buffer_slice(&snapshot->last), durability, err);
}

static struct producer_batch get_batch(const uint8_t *entry)
{
    return (struct producer_batch){.last_offset = load_be64(entry + LAST_OFFSET_AT),
                                   .last_sequence = load_be32(entry + LAST_SEQUENCE_AT),
                                   .offset_delta = load_be32(entry + OFFSET_DELTA_AT)};
}

static bool is_sound(struct slice file, uint32_t seed, int64_t offset)
{
    if (file.len < HEADER_BYTES || load_be16(file.data) != VERSION ||
        (int64_t)load_be32(file.data + COUNT_AT) * ENTRY_BYTES !=
            (int64_t)(file.len - HEADER_BYTES) ||
        (uint32_t)load_be32(file.data + CRC_AT) != file_crc(file, seed))
        return false;
    for (size_t at = HEADER_BYTES; at < file.len; at += ENTRY_BYTES) {
        if (get_batch(file.data + at).last_offset >= offset ||
            load_be64(file.data + at + TRANSACTION_OFFSET_AT) >= offset)
            return false;
    }
    return true;
}

static struct producer *get_producer(const uint8_t *entry, struct producers *producers)
{
    struct producer *producer =
        producers_enter(producers, load_be64(entry + ID_AT), load_be16(entry + EPOCH_AT));
    struct producer_batch batch = get_batch(entry);

    if (batch.last_offset >= 0)
        producer_add_batch(producer, batch);
    return producer;
}

static void restore_transaction(const uint8_t *entry, int64_t offset, struct producer *producer,
                                struct producers *producers)
{
    int64_t first_offset = load_be64(entry + TRANSACTION_OFFSET_AT);

    producer->coordinator_epoch = MAX(load_be32(entry + COORDINATOR_EPOCH_AT), -1);
    if (producer->coordinator_epoch >= 0)
        producer->marked_offset = offset;
    if (first_offset >= 0)
        producer_open(producers, producer, first_offset, producer->seen_at_ms);
}

static void restore(struct slice last, struct slice recent, int64_t offset, struct producers *out)
{
    for (size_t at = HEADER_BYTES; at < recent.len; at += ENTRY_BYTES)
        get_producer(recent.data + at, out)->seen_at_ms =
            load_be64(recent.data + at + TIMESTAMP_AT);
    for (size_t at = HEADER_BYTES; at < last.len; at += ENTRY_BYTES) {
        struct producer *producer = get_producer(last.data + at, out);
        producer->timestamp = load_be64(last.data + at + TIMESTAMP_AT);
        if (recent.len == 0)
            producer->seen_at_ms = producer->timestamp;
        restore_transaction(last.data + at, offset, producer, out);
    }
    producers_sort_open(out);
}

/* Leaves only its entries, and none if Kafka has since written the snapshot anew. */
static bool check_recent(struct buffer *recent, uint32_t snapshot_crc, int64_t offset)
{
    uint32_t seed = snapshot_crc;

    if (recent->len % ENTRY_BYTES == HEADER_BYTES + SEED_BYTES) {
        recent->len -= SEED_BYTES;
        seed = (uint32_t)load_be32(recent->data + recent->len);
    }

    bool sound = is_sound(buffer_slice(recent), seed, offset);
    if (seed != snapshot_crc)
        recent->len = 0;
    return sound;
}

bool snapshot_load(const char *dir, int64_t offset, struct producers *out, bool *sound,
                   struct error *err)
{
    struct snapshot files = {0};
    struct path path = path_at_offset(dir, offset, SNAPSHOT_SUFFIX);
    bool found;
    bool ok = disk_read(path.text, &files.last, &found, err);

    *sound = ok && is_sound(buffer_slice(&files.last), 0, offset);
    if (*sound && files.last.len > HEADER_BYTES) {
        uint32_t seed = (uint32_t)load_be32(files.last.data + CRC_AT);

        path = path_at_offset(dir, offset, SNAPSHOT_RECENT_SUFFIX);
        ok = disk_read(path.text, &files.recent, &found, err);
        /* With no .recent the snapshot is Kafka's. With a bad one, the log can supply the rest. */
        *sound = ok && (!found || check_recent(&files.recent, seed, offset));
        if (*sound)
            restore(buffer_slice(&files.last), buffer_slice(&files.recent), offset, out);
    }
    snapshot_free(&files);
    return ok;
}

bool snapshot_remove(const char *dir, int64_t offset, struct error *err)
{
    return disk_remove(path_at_offset(dir, offset, SNAPSHOT_SUFFIX).text, err) &&
           disk_remove(path_at_offset(dir, offset, SNAPSHOT_RECENT_SUFFIX).text, err);
}

/* recovery.c - A log directory, whatever its files hold: segments, indexes, producer snapshots,
 * checkpoints and meta.properties.
 *
 * What recovery accepts must read back whole, and be recovered the same a second time. Recovery
 * does not read what a clean stop or a recovery point vouches for, so where that is damaged, it is
 * enough that reading it does no harm.
 *
 * An input is a series of files, each a name, a newline, the content and FILE_END.
 */
#include "broker/log/bookmark.h"
#include "broker/log/disk.h"
#include "broker/log/log_dir.h"
#include "broker/log/scrub.h"
#include "broker/log/snapshot.h"
#include "common/base/clock.h"
#include "common/base/endian.h"
#include "common/record/legacy.h"
#include "common/record/records.h"
#include "tests/fuzz/harness.h"

#include <sys/stat.h>
#include <unistd.h>

#define FILE_END "\n--\n"

enum mode {
    MODE_MEND = 1,         /* Makes the checksums of batches and snapshots fit. */
    MODE_STOP_CLEANLY = 2, /* Between the two recoveries. */
};

enum {
    SNAPSHOT_CRC_AT = 2,
    SNAPSHOT_CRC_END = 6,
    RECENT_SEED_BYTES = 4,
    PRODUCER_ID = 7,
    SEED_BATCHES = 7,
};

/* Three of the seeds' batches make a segment, and the later two are indexed. */
static const struct topic_config config = {
    .segment_bytes = 250,
    .segment_index_bytes = 1 << 10,
    .index_interval_bytes = 1,
    .segment_ms = INT64_MAX,
};

static struct path make_root(void)
{
    const char *parent = getenv("TMPDIR");
    struct path root = path_join(parent != NULL ? parent : "/tmp", "rookery-fuzz-XXXXXX");

    INVARIANT(mkdtemp(root.text) != NULL);
    return root;
}

/* From an input to files ---------------------------------------------------------------------- */

struct snapshot_file {
    const char *path;
    struct snapshot_file *next;
};

struct unpacked {
    struct snapshot_file *snapshots;
    bool vouched; /* Some of the batches may be taken on trust. */
    bool damaged; /* Some .log is not as a broker writes one. */
    uint32_t snapshot_crc;
};

static bool is_plain_name(struct slice name)
{
    return name.len > 0 && name.len <= NAME_MAX && !slice_is(name, ".") && !slice_is(name, "..") &&
           memchr(name.data, '/', name.len) == NULL && memchr(name.data, '\0', name.len) == NULL;
}

static bool is_sound_segment(struct slice name, struct slice content)
{
    struct slice whole = content, bytes;
    struct batch batch;
    struct error err;
    int64_t base_offset;

    if (!slice_to_int64(fuzz_take_until(&name, "."), &base_offset) || base_offset < 0 ||
        !batches_verify(&whole, &err) || whole.len != content.len)
        return false;
    for (int64_t next = base_offset; batch_read_header(content, &batch, &err);) {
        if (batch.base_offset < next || batch_end_offset(&batch) - base_offset > INT32_MAX)
            return false;
        next = batch_end_offset(&batch);
        slice_take(&content, batch.size, &bytes);
    }
    return true;
}

static uint32_t mend_snapshot(uint8_t *data, size_t len, uint32_t crc)
{
    if (len < SNAPSHOT_CRC_END)
        return 0;
    crc = crc32c(crc, data + SNAPSHOT_CRC_END, len - SNAPSHOT_CRC_END);
    store_be32(data + SNAPSHOT_CRC_AT, (int32_t)crc);
    return crc;
}

/* It ends with its snapshot's checksum, from which its own goes on. */
static void mend_recent(uint8_t *data, size_t len, uint32_t snapshot_crc)
{
    if (len < RECENT_SEED_BYTES)
        return;
    store_be32(data + len - RECENT_SEED_BYTES, (int32_t)snapshot_crc);
    mend_snapshot(data, len - RECENT_SEED_BYTES, snapshot_crc);
}

static void mend(const char *name, uint8_t *data, size_t len, struct unpacked *unpacked)
{
    if (strstr(name, ".log") != NULL)
        fuzz_mend_batches(data, len);
    else if (name_ends_with(name, SNAPSHOT_SUFFIX))
        unpacked->snapshot_crc = mend_snapshot(data, len, 0);
    else if (name_ends_with(name, SNAPSHOT_RECENT_SUFFIX))
        mend_recent(data, len, unpacked->snapshot_crc);
}

/* A file is at the root or one folder down, and nowhere else. */
static struct unpacked unpack(uint8_t mode, struct slice input, const char *root,
                              struct arena *arena)
{
    struct unpacked unpacked = {0};

    while (input.len > 0) {
        struct slice content = fuzz_take_until(&input, FILE_END);
        struct slice rest = fuzz_take_until(&content, "\n");
        struct slice first = fuzz_take_until(&rest, "/");
        struct slice name = rest.len > 0 ? rest : first;
        struct error ignored; /* One name may be given to both a file and a folder. */

        if (!is_plain_name(first) || !is_plain_name(name))
            continue;

        struct path path = path_join(root, fuzz_text(first, arena));
        if (rest.len > 0) {
            mkdir(path.text, 0700);
            path = path_join(path.text, fuzz_text(rest, arena));
        }
        uint8_t *data = arena_memdup(arena, content.data, content.len);
        if (mode & MODE_MEND)
            mend(fuzz_text(name, arena), data, content.len, &unpacked);
        content.data = data;
        disk_write(path.text, content, DISK_CACHED, &ignored);

        if (name_ends_with(path.text, SNAPSHOT_SUFFIX)) {
            struct snapshot_file file = {fuzz_text(slice_of(path.text), arena), unpacked.snapshots};
            unpacked.snapshots = arena_memdup(arena, &file, sizeof file);
        }
        unpacked.vouched |= slice_is(name, ".kafka_cleanshutdown") ||
                            slice_is(name, "recovery-point-offset-checkpoint");
        unpacked.damaged |= name_ends_with(path.text, ".log") && !is_sound_segment(name, content);
    }
    return unpacked;
}

/* Recovering ---------------------------------------------------------------------------------- */

struct directory {
    struct log_dir *dir;
    VEC(struct log *) logs;
};

static bool adopt(void *context, struct log *log, int64_t high_watermark, struct error *err)
{
    struct directory *directory = context;

    (void)err;
    INVARIANT(0 <= log_start_offset(log) && log_start_offset(log) <= high_watermark);
    INVARIANT(high_watermark <= log_end_offset(log));
    VEC_PUSH(directory->logs, log);
    return true;
}

static bool start(struct directory *directory, const char *root, struct error *err)
{
    directory->dir = log_dir_open(root, err);
    return directory->dir != NULL && log_dir_stamp(directory->dir, 1, "cluster", err) &&
           log_dir_load(directory->dir, &config, adopt, directory, err);
}

static void crash(struct directory *directory)
{
    EACH(log, directory->logs)
        log_abandon(*log);
    VEC_FREE(directory->logs);
    if (directory->dir != NULL)
        log_dir_close(directory->dir);
    directory->dir = NULL;
}

static bool close_logs(struct directory *directory, struct error *err)
{
    size_t count = directory->logs.count;

    directory->logs.count = 0;
    return log_dir_close_logs(directory->dir, directory->logs.items, count, err) &&
           log_dir_mark_clean(directory->dir, 1, err);
}

static bool read_batch(struct log *log, int64_t offset, struct slice *out, struct arena *arena,
                       struct error *err)
{
    struct log_range range = {offset, INT64_MAX, 1, true};
    struct file_span span;
    bool more;

    /* Nothing is cold, having just been written. */
    if (log_read(log, range, &span, &more, err) == READ_FAILED)
        return false;

    uint8_t *data = arena_alloc(arena, span.len);
    bool ok = span.len == 0 || file_span_copy(&span, data, err) == READ_DONE;
    *out = (struct slice){data, span.len};
    file_span_release(&span);
    return ok;
}

/* Sums, so that the order in which a directory lists its logs does not matter. */
struct digest {
    uint32_t records;
    uint32_t epochs;
};

static bool read_log(struct log *log, struct digest *digest, struct arena *arena, struct error *err)
{
    int64_t extent[] = {log_start_offset(log), log_end_offset(log), log_size_bytes(log)};
    uint32_t records = crc32c(0, extent, sizeof extent), epochs = 0;

    for (int64_t offset = log_start_offset(log); offset < log_end_offset(log);) {
        struct slice bytes;
        struct batch batch;

        if (!read_batch(log, offset, &bytes, arena, err))
            return false;
        if (bytes.len == 0)
            break; /* An empty last segment may start after a gap. */
        if (!batch_read_header(bytes, &batch, err) || !batch_check_crc(&batch, err))
            return false;
        INVARIANT(batch.size == bytes.len && batch_end_offset(&batch) > offset);
        offset = batch_end_offset(&batch);

        int32_t epoch = log_epoch_at(log, offset - 1);
        INVARIANT(log_epoch_end(log, epoch).end_offset <= log_end_offset(log));
        records = crc32c(records, bytes.data, bytes.len);
        epochs = crc32c(epochs, &epoch, sizeof epoch);
    }
    digest->records += records;
    digest->epochs += epochs;
    return true;
}

static bool read_logs(struct directory *directory, struct digest *digest, struct arena *arena,
                      struct error *err)
{
    EACH(log, directory->logs)
        if (!read_log(*log, digest, arena, err))
            return false;
    return true;
}

static bool append(struct log *log, int32_t number, struct error *err)
{
    struct record record = {.timestamp = 1000 + number, .value = slice_of("value")};
    struct buffer bytes = {0};
    struct log_appended appended;
    struct batch batch;

    batch_build(&record, 1, COMPRESSION_NONE, &(struct batch_producer){PRODUCER_ID, 0, number},
                &bytes);

    bool ok =
        batch_read_header(buffer_slice(&bytes), &batch, err) &&
        log_append_as_leader(log, bytes.data, &batch, number / 2, clock_wall_ms(), &appended, err);
    buffer_free(&bytes);
    return ok;
}

static void scrub_first_segment(struct log *log)
{
    struct error err = {0};
    struct log_scrub *scrub = log_scrub_begin(log, log_start_offset(log), &err);
    enum scrub_verdict verdict = SCRUB_UNFINISHED;

    while (scrub != NULL && verdict == SCRUB_UNFINISHED) {
        log_scrub_run(scrub, config.segment_bytes);
        verdict = log_scrub_judge(log, scrub, &err);
    }
    fuzz_verdict(verdict != SCRUB_DAMAGED, &err);
    log_scrub_free(scrub);
}

/* Puts to work what reading does not: the time index, the producers, and the older snapshots. */
static void use_log(struct log *log)
{
    struct error err = {0};
    struct log_search *search = log_search_begin(log, 1000 + SEED_BATCHES / 2, &err);
    struct log_match match;

    fuzz_verdict(search != NULL && log_search_run(search, &match, &err), &err);
    scrub_first_segment(log);
    fuzz_verdict(append(log, SEED_BATCHES - 1, &err), &err);
    fuzz_verdict(append(log, SEED_BATCHES, &err), &err);

    int64_t middle = log_start_offset(log) + (log_end_offset(log) - log_start_offset(log)) / 2;
    if (fuzz_verdict(log_truncate(log, middle, &err), &err))
        INVARIANT(log_end_offset(log) <= middle);
}

static bool all_remain(const struct snapshot_file *file)
{
    while (file != NULL && access(file->path, F_OK) == 0)
        file = file->next;
    return file == NULL;
}

static void check_recovered(struct directory *directory, const char *root, uint8_t mode,
                            struct unpacked files, struct arena *arena)
{
    struct digest first = {0}, second = {0};
    struct error err = {0};
    bool read = read_logs(directory, &first, arena, &err);
    bool same_vouchers = !files.vouched && all_remain(files.snapshots);

    if (files.vouched && files.damaged) {
        fuzz_verdict(read, &err);
        return;
    }
    REQUIRE_OK(read && (!(mode & MODE_STOP_CLEANLY) || close_logs(directory, &err)), &err);
    crash(directory);
    REQUIRE_OK(start(directory, root, &err) && read_logs(directory, &second, arena, &err), &err);
    INVARIANT(first.records == second.records);
    /* A wrong but well-formed epoch checkpoint is believed for as long as it is vouched for, which
     * a snapshot does even if it then proves damaged and is removed. */
    INVARIANT(!same_vouchers || first.epochs == second.epochs);
}

void fuzz_run(uint8_t mode, struct slice input, struct arena *arena)
{
    struct path root = make_root();
    struct unpacked files = unpack(mode, input, root.text, arena);
    struct directory directory = {0};
    struct error err = {0};

    INVARIANT(bookmark_read(root.text).partition >= 0);
    if (fuzz_verdict(start(&directory, root.text, &err), &err)) {
        check_recovered(&directory, root.text, mode, files, arena);
        EACH(log, directory.logs)
            use_log(*log);
    }
    crash(&directory);
    REQUIRE_OK(disk_remove_tree(root.text, &err), &err);
}

/* Seeds --------------------------------------------------------------------------------------- */

struct packing {
    const char *root;
    const char *folder; /* NULL at the root. */
    struct buffer *out;
};

static bool pack_file(const struct packing *packing, const char *name, struct error *err)
{
    struct path path = path_join(packing->root, name);
    bool found;

    buffer_printf(packing->out, "%s\n", name);
    if (!disk_read(path.text, packing->out, &found, err))
        return false;
    buffer_printf(packing->out, FILE_END);
    return true;
}

static bool pack_entry(void *context, const char *name, struct error *err)
{
    const struct packing *packing = context;
    struct path relative = path_join(packing->folder != NULL ? packing->folder : "", name);
    struct path path = path_join(packing->root, relative.text);
    struct stat info;

    name = packing->folder != NULL ? relative.text : name;
    if (stat(path.text, &info) == 0 && S_ISDIR(info.st_mode))
        return disk_list(path.text, pack_entry,
                         &(struct packing){packing->root, name, packing->out}, err);
    if (name_ends_with(name, SNAPSHOT_RECENT_SUFFIX))
        return true;
    if (!pack_file(packing, name, err))
        return false;
    if (!name_ends_with(name, SNAPSHOT_SUFFIX))
        return true;
    /* Its companion comes right after it, where `mend` expects it. */
    relative.text[strlen(relative.text) - strlen(SNAPSHOT_SUFFIX)] = '\0';
    return pack_file(packing, path_suffixed(relative.text, SNAPSHOT_RECENT_SUFFIX).text, err);
}

static void seed_from(const char *root)
{
    struct buffer packed = {0};
    struct error err;

    REQUIRE_OK(disk_list(root, pack_entry, &(struct packing){root, NULL, &packed}, &err), &err);
    fuzz_add_seed(0, buffer_slice(&packed));
    fuzz_add_seed(MODE_MEND, buffer_slice(&packed));
    fuzz_add_seed(MODE_MEND | MODE_STOP_CLEANLY, buffer_slice(&packed));
    buffer_free(&packed);
}

/* As the files of an unfinished compaction or deletion, and of Kafka's, are named. */
static void seed_leftovers(const char *root)
{
    static const char *const names[] = {
        "t-0/00000000000000000000.log.swap", "t-0/00000000000000000003.log.cleaned",
        "t-0/00000000000000000003.log.deleted", "t-0/00000000000000000000.txnindex"};
    struct buffer segment = {0};
    struct error err;
    bool found;

    REQUIRE_OK(
        disk_read(path_join(root, "t-0/00000000000000000000.log").text, &segment, &found, &err),
        &err);
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        struct path path = path_join(root, names[i]);

        REQUIRE_OK(disk_write(path.text, buffer_slice(&segment), DISK_CACHED, &err), &err);
        seed_from(root);
        REQUIRE_OK(disk_remove(path.text, &err), &err);
    }
    buffer_free(&segment);
}

/* Plain messages and wrappers of both old formats, with batches after them, and Kafka's mark. */
static void seed_old_formats(void)
{
    const struct record records[] = {{.timestamp = 1002, .value = slice_of("a")},
                                     {.timestamp = 1004, .key = slice_of("b")}};
    struct path root = make_root();
    struct directory directory = {0};
    struct error err;

    REQUIRE_OK(start(&directory, root.text, &err), &err);

    struct log *log =
        log_dir_create_log(directory.dir, &(struct log_identity){"t", 0, {{1}}}, &config, &err);
    REQUIRE_OK(log != NULL, &err);
    VEC_PUSH(directory.logs, log);
    for (int kind = 0; kind < 4; kind++) {
        struct downconversion job = {
            .magic = kind / 2, .max_bytes = SIZE_MAX, .max_plain_bytes = SIZE_MAX};
        struct buffer batch = {0}, set = {0};

        batch_build(records, ARRAY_LEN(records), kind % 2 ? COMPRESSION_SNAPPY : COMPRESSION_NONE,
                    NULL, &batch);
        batch_stamp(batch.data, log_end_offset(log), 0);
        REQUIRE_OK(legacy_downconvert(buffer_slice(&batch), &job, &set, &err) &&
                       log_append_as_follower(log, buffer_slice(&set), clock_wall_ms(), &err),
                   &err);
        buffer_free(&batch);
        buffer_free(&set);
    }
    REQUIRE_OK(append(log, 0, &err), &err);
    seed_from(root.text);
    REQUIRE_OK(close_logs(&directory, &err) &&
                   disk_write(path_join(root.text, ".kafka_cleanshutdown").text, SLICE_EMPTY,
                              DISK_CACHED, &err),
               &err);
    seed_from(root.text);
    crash(&directory);
    REQUIRE_OK(disk_remove_tree(root.text, &err), &err);
}

void fuzz_make_seeds(struct arena *arena)
{
    const struct checkpoint_entry entry = {"t", 0, SEED_BATCHES - 1};
    struct path root = make_root();
    struct directory directory = {0};
    struct error err;

    (void)arena;
    seed_old_formats();
    REQUIRE_OK(start(&directory, root.text, &err), &err);

    struct log *log =
        log_dir_create_log(directory.dir, &(struct log_identity){"t", 0, {{1}}}, &config, &err);
    REQUIRE_OK(log != NULL, &err);
    VEC_PUSH(directory.logs, log);
    for (int32_t number = 0; number < SEED_BATCHES; number++) {
        REQUIRE_OK(append(log, number, &err), &err);
        if (number % 3 == 0)
            seed_from(root.text);
    }

    struct log_flush *flush = log_flush_begin(log, LOG_FLUSH_ALL);
    REQUIRE_OK(log_flush_run(flush, &err), &err);
    log_flush_end(log, flush);
    seed_from(root.text);
    seed_leftovers(root.text);

    REQUIRE_OK(bookmark_write(root.text, &(struct bookmark){1000, true, "t", 0, 3}, &err), &err);
    log_raise_start(log, 1);
    REQUIRE_OK(log_dir_write_marks(directory.dir, &err) &&
                   log_dir_checkpoint(directory.dir, CHECKPOINT_HIGH_WATERMARK, &entry, 1, &err) &&
                   log_dir_checkpoint(directory.dir, CHECKPOINT_RECOVERY_POINT, &entry, 1, &err),
               &err);
    seed_from(root.text);
    REQUIRE_OK(close_logs(&directory, &err), &err);
    seed_from(root.text);
    crash(&directory);
    REQUIRE_OK(disk_remove_tree(root.text, &err), &err);
}

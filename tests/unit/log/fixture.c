/* fixture.c - A log directory with one log. */
#include "tests/unit/log/fixture.h"

#include "common/base/clock.h"
#include "common/base/file_io.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct error err;
struct topic_config config;
struct log_dir *dir;
struct log *orders;
int64_t loaded_high_watermark;
int64_t wall_ms;

static char root[] = "/tmp/rookery-log-XXXXXX";

static bool adopt(void *context, struct log *log, int64_t high_watermark, struct error *error)
{
    (void)context;
    (void)error;
    if (strcmp(log_identity(log)->topic, "orders") != 0) {
        log_abandon(log);
        return true;
    }
    orders = log;
    loaded_high_watermark = high_watermark;
    return true;
}

bool try_start(void)
{
    dir = log_dir_open(root, &err);
    if (dir != NULL && log_dir_stamp(dir, 1, "cluster", &err) &&
        log_dir_load(dir, &config, adopt, NULL, &err))
        return true;
    crash();
    return false;
}

void start(void)
{
    ASSERT_OK(try_start());
}

struct log *create_log(const char *topic, int32_t partition)
{
    struct log_identity identity = {topic, partition, {{1, 2, 3}}};
    struct log *log = log_dir_create_log(dir, &identity, &config, &err);

    ASSERT_OK(log != NULL);
    return log;
}

void fixture_start(void)
{
    cr_assert_not_null(mkdtemp(root));
    wall_ms = clock_wall_ms();
    config = (struct topic_config){.segment_bytes = 1 << 30,
                                   .segment_index_bytes = 10 << 20,
                                   .index_interval_bytes = 4096,
                                   .segment_ms = INT64_MAX};
    start();
    cr_assert_not_null(strstr(log_dir_loss(dir), "was empty"));
    ASSERT_OK(log_dir_forget_loss(dir, &err));
    orders = create_log("orders", 0);
}

void fixture_stop(void)
{
    crash();
    disk_remove_tree(root, &err);
}

void use_small_segments(void)
{
    config.segment_bytes = 10 * PLAIN_BYTES;
    config.index_interval_bytes = PLAIN_BYTES;
    log_configure(orders, &config);
}

void flush(enum log_flush_scope scope)
{
    struct log_flush *job = log_flush_begin(orders, scope);

    ASSERT_OK(log_flush_run(job, &err));
    log_flush_end(orders, job);
}

void checkpoint(enum checkpoint_kind kind, int64_t offset)
{
    ASSERT_OK(
        log_dir_checkpoint(dir, kind, &(struct checkpoint_entry){"orders", 0, offset}, 1, &err));
}

void stop_cleanly(void)
{
    struct log *log = orders;

    orders = NULL;
    ASSERT_OK(log_close(log, &err));
    ASSERT_OK(log_dir_mark_clean(dir, 7, &err));
    crash();
}

void crash(void)
{
    if (orders != NULL)
        log_abandon(orders);
    if (dir != NULL)
        log_dir_close(dir);
    orders = NULL;
    dir = NULL;
}

void reboot(void)
{
    put_file("rookery-boot-id", "an earlier boot\n");
}

void build(struct shape shape, struct buffer *out)
{
    size_t count = MAX(shape.records, 1);
    struct record *records = xcalloc(count, sizeof *records);
    uint8_t *value = xmalloc(shape.value_bytes + 1);
    size_t at = out->len;

    memset(value, (int)(shape.timestamp & 0xff), shape.value_bytes);
    for (size_t i = 0; i < count; i++)
        records[i] = (struct record){.timestamp = shape.timestamp + (int64_t)i,
                                     .value = {value, shape.value_bytes}};
    batch_build(records, count, COMPRESSION_NONE, shape.producer, out);
    batch_stamp(out->data + at, shape.offset, shape.epoch);
    free(records);
    free(value);
}

enum error_code offer(struct shape shape, struct log_appended *out)
{
    struct buffer bytes = {0};
    struct log_appended unused;
    struct batch batch;

    build(shape, &bytes);
    ASSERT_OK(batch_read_header(buffer_slice(&bytes), &batch, &err));
    bool ok = log_append_as_leader(orders, bytes.data, &batch, shape.epoch, wall_ms,
                                   out != NULL ? out : &unused, &err);
    buffer_free(&bytes);
    return ok ? ERR_NONE : err.code;
}

void append(int count, int32_t epoch)
{
    for (int i = 0; i < count; i++) {
        struct shape shape = {
            .value_bytes = 100, .timestamp = 1000 + 10 * log_end_offset(orders), .epoch = epoch};
        ASSERT_OK(offer(shape, NULL) == ERR_NONE);
    }
}

void follow(struct shape shape)
{
    struct buffer bytes = {0};

    build(shape, &bytes);
    ASSERT_OK(log_append_as_follower(orders, buffer_slice(&bytes), wall_ms, &err));
    buffer_free(&bytes);
}

bool read_span(struct log_range range, struct file_span *out)
{
    enum read_result result;
    bool more;

    for (int turn = 0; (result = log_read(orders, range, out, &more, &err)) == READ_COLD; turn++) {
        cr_assert_lt(turn, 20, "warming makes no progress");
        ASSERT_OK(file_span_warm(out, &err));
        file_span_release(out);
    }
    ASSERT_OK(result == READ_DONE);
    return more;
}

bool read_bytes(struct log_range range, struct buffer *out)
{
    struct file_span span;
    bool more = read_span(range, &span);
    uint8_t *bytes = buffer_extend(out, span.len);
    enum read_result result = file_span_copy(&span, bytes, &err);

    if (result == READ_COLD) {
        ASSERT_OK(file_span_warm(&span, &err));
        result = file_span_copy(&span, bytes, &err);
    }
    ASSERT_OK(result == READ_DONE);
    file_span_release(&span);
    return more;
}

int64_t first_offset_read(int64_t offset)
{
    struct buffer bytes = {0};
    struct batch batch;

    read_bytes((struct log_range){offset, INT64_MAX, 1, true}, &bytes);
    ASSERT_OK(batch_read_header(buffer_slice(&bytes), &batch, &err));
    cr_assert_eq(batch.size, bytes.len);
    ASSERT_OK(batch_check_crc(&batch, &err));
    buffer_free(&bytes);
    return batch.base_offset;
}

void assert_each_offset_reads(void)
{
    for (int64_t offset = log_start_offset(orders); offset < log_end_offset(orders); offset++) {
        cr_assert_eq(first_offset_read(offset), offset);
        cr_assert_eq(search(1000 + 10 * offset - 5).offset, offset);
    }
}

struct log_match search(int64_t timestamp)
{
    struct log_search *job = log_search_begin(orders, timestamp, &err);
    struct log_match match;

    ASSERT_OK(job != NULL);
    ASSERT_OK(log_search_run(job, &match, &err));
    return match;
}

enum scrub_verdict scrub_from(int64_t offset)
{
    enum scrub_verdict verdict = SCRUB_SOUND;
    struct log_scrub *scrub;

    while (verdict == SCRUB_SOUND && (scrub = log_scrub_begin(orders, offset, &err)) != NULL) {
        do
            log_scrub_run(scrub, 1);
        while ((verdict = log_scrub_judge(orders, scrub, &err)) == SCRUB_UNFINISHED);
        offset = log_scrub_end_offset(scrub);
        log_scrub_free(scrub);
    }
    return verdict;
}

struct path path_of(const char *name)
{
    return path_join(root, name);
}

struct path segment_name(int64_t base_offset, const char *suffix)
{
    return path_at_offset("orders-0", base_offset, suffix);
}

int64_t size_of(const char *name)
{
    struct stat info;

    return stat(path_of(name).text, &info) == 0 ? info.st_size : -1;
}

void put_file(const char *name, const char *text)
{
    ASSERT_OK(disk_write(path_of(name).text, slice_of(text), DISK_CACHED, &err));
}

void overwrite(const char *name, int64_t position, const void *data, size_t len)
{
    int fd = open(path_of(name).text, O_WRONLY | O_CREAT, 0666);

    cr_assert(file_write_at(fd, data, len, position));
    close(fd);
}

void resize(const char *name, int64_t size)
{
    cr_assert_eq(truncate(path_of(name).text, size), 0, "%s", name);
}

void remove_file(const char *name)
{
    cr_assert_geq(size_of(name), 0, "%s", name);
    ASSERT_OK(disk_remove_tree(path_of(name).text, &err));
}

struct buffer content_of(const char *name)
{
    struct buffer content = {0};
    bool found;

    ASSERT_OK(disk_read(path_of(name).text, &content, &found, &err));
    cr_assert(found, "%s is missing", name);
    return content;
}

void assert_content(const char *name, struct slice expected)
{
    struct buffer content = content_of(name);

    cr_assert(slice_equal(buffer_slice(&content), expected), "%s holds %.*s", name,
              SLICE_ARGS(buffer_slice(&content)));
    buffer_free(&content);
}

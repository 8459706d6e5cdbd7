/* fixture.h - A log directory on the real disk with one log, "orders-0", and ways to mistreat it.
 */
#pragma once

#include "broker/log/disk.h"
#include "broker/log/log_dir.h"
#include "broker/log/scrub.h"
#include "common/record/records.h"

#include <criterion/criterion.h>

#define ASSERT_OK(call) cr_assert(call, "%s", err.message)
#define FIRST_LOG "orders-0/00000000000000000000.log"
#define FIRST_INDEX "orders-0/00000000000000000000.index"
#define FIRST_TIME_INDEX "orders-0/00000000000000000000.timeindex"
#define EPOCHS "orders-0/leader-epoch-checkpoint"

extern struct error err;
extern struct topic_config config;
extern struct log_dir *dir;
extern struct log *orders;
extern int64_t loaded_high_watermark;
extern int64_t wall_ms;

void fixture_start(void);
void fixture_stop(void);
#define LOG_SUITE(name) TestSuite(name, .init = fixture_start, .fini = fixture_stop, .timeout = 120)

struct log *create_log(const char *topic, int32_t partition);

/* Segments of ten batches from `append`, with an index entry for every second one. */
void use_small_segments(void);

void flush(enum log_flush_scope scope);
void checkpoint(enum checkpoint_kind kind, int64_t offset);
void stop_cleanly(void);
void crash(void);
void reboot(void);
bool try_start(void);
void start(void);

struct shape {
    int records;       /* 1 if left out. */
    int value_bytes;   /* Of each. */
    int64_t timestamp; /* Of the first; each of the others is a millisecond later. */
    int64_t offset;    /* For a follower. */
    int32_t epoch;
    const struct batch_producer *producer;
};

enum {
    PLAIN_BYTES = 170 /* Of a batch from `append`. */
};

void build(struct shape shape, struct buffer *out);
enum error_code offer(struct shape shape, struct log_appended *out);

/* Batches of one record, whose timestamp is 1000 plus ten times its offset. */
void append(int count, int32_t epoch);
void follow(struct shape shape);

/* Warms and asks again as a worker would. Returns `more`. */
bool read_span(struct log_range range, struct file_span *out);
bool read_bytes(struct log_range range, struct buffer *out);
int64_t first_offset_read(int64_t offset);
void assert_each_offset_reads(void);
struct log_match search(int64_t timestamp);
enum scrub_verdict scrub_from(int64_t offset);

/* Names are relative to the log directory. */
struct path path_of(const char *name);
int64_t size_of(const char *name); /* -1 if there is no such file. */
void put_file(const char *name, const char *text);
void overwrite(const char *name, int64_t position, const void *data, size_t len);
void resize(const char *name, int64_t size);
void remove_file(const char *name);
struct buffer content_of(const char *name);
void assert_content(const char *name, struct slice expected);
struct path segment_name(int64_t base_offset, const char *suffix);

/* What the process has asked of the kernel so far. */
struct io_counts {
    int64_t reads;
    int64_t writes;
    int64_t syncs;
};

struct io_counts io_since(struct io_counts earlier);
struct io_counts io_now(void);
bool was_synced(const char *name);
void forget_syncs(void);
size_t open_descriptors(void);

/* When not 0, syncs, or reads with RWF_NOWAIT, fail with this errno. */
extern int sync_errno;
extern int nowait_errno;

/* Writes and renames fail with ENOSPC. */
extern bool disk_is_full;

/* Unless it is negative, so many more calls may change the disk. The rest fail, which leaves the
 * files as the death of the process would. */
extern int calls_until_crash;

/* For tests in which only the process dies, and never the machine. */
extern bool syncs_are_skipped;

/* harness.c - Joins a target to libFuzzer, which leaves options that start with "--" to us:
 *
 *   --seeds=FOLDER   write the target's seeds there first
 *   --seconds=N      stop after that much CPU time
 *
 * libFuzzer's own limits go by the wall clock. On a busy machine they would cut a run short, and
 * take a wait for the processor for an endless loop.
 */
#include "tests/fuzz/harness.h"

#include "broker/log/disk.h"
#include "common/base/endian.h"
#include "common/record/batch.h"

#include <signal.h>
#include <sys/time.h>

enum {
    INPUT_MAX_SECONDS = 20,
};

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *seed_folder;
static _Atomic int64_t seconds_left = INT64_MAX;
static _Atomic int seconds_on_input;

void fuzz_fail(const char *file, int line, const struct error *err)
{
    invariant_broken(file, line, err->message);
}

void fuzz_mend_batches(uint8_t *bytes, size_t len)
{
    struct batch batch;
    struct error err;

    while ((batch_decode_header((struct slice){bytes, len}, &batch, &err) ||
            batch_read_header((struct slice){bytes, len}, &batch, &err)) &&
           batch.size <= len) {
        struct batch_checksum sum = batch_checksum_of(bytes);

        /* In every format it lies just before what it covers. */
        store_be32(bytes + sum.from - sizeof sum.stored,
                   (int32_t)sum.update(0, bytes + sum.from, batch.size - sum.from));
        bytes += batch.size;
        len -= batch.size;
    }
}

struct slice fuzz_take_until(struct slice *input, const char *separator)
{
    const uint8_t *end = memmem(input->data, input->len, separator, strlen(separator));
    struct slice taken = {input->data, end ? (size_t)(end - input->data) : input->len};
    size_t consumed = end ? taken.len + strlen(separator) : taken.len;

    *input = (struct slice){input->data + consumed, input->len - consumed};
    return taken;
}

const char *fuzz_text(struct slice bytes, struct arena *arena)
{
    return (const char *)arena_copy(arena, bytes).data;
}

void fuzz_add_seed(uint8_t mode, struct slice input)
{
    static int64_t count;
    struct buffer seed = {0};
    struct error err;

    buffer_append(&seed, &mode, sizeof mode);
    buffer_append(&seed, input.data, input.len);
    REQUIRE_OK(disk_write(path_at_offset(seed_folder, count++, "").text, buffer_slice(&seed),
                          DISK_CACHED, &err),
               &err);
    buffer_free(&seed);
}

static void count_second(int signal)
{
    (void)signal;
    if (++seconds_on_input > INPUT_MAX_SECONDS)
        abort();
    if (--seconds_left == 0)
        raise(SIGUSR1); /* libFuzzer finishes the input, and exits with 0. */
}

static void start_counting(void)
{
    struct sigaction action = {.sa_handler = count_second, .sa_flags = SA_RESTART};
    struct itimerval each_second = {.it_interval.tv_sec = 1, .it_value.tv_sec = 1};

    INVARIANT(sigaction(SIGPROF, &action, NULL) == 0);
    INVARIANT(setitimer(ITIMER_PROF, &each_second, NULL) == 0);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    struct arena arena = {0};

    for (int i = 1; i < *argc; i++) {
        struct slice value = slice_of((*argv)[i]);
        struct slice name = fuzz_take_until(&value, "=");
        int64_t seconds;

        if (slice_is(name, "--seeds")) {
            seed_folder = (const char *)value.data;
            fuzz_make_seeds(&arena);
        } else if (slice_is(name, "--seconds")) {
            INVARIANT(slice_to_int64(value, &seconds) && seconds > 0);
            seconds_left = seconds;
        }
    }
    arena_free(&arena);
    start_counting();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};

    seconds_on_input = 0;
    if (size > 0)
        fuzz_run(data[0], (struct slice){data + 1, size - 1}, &arena);
    arena_free(&arena);
    return 0;
}

/* main.c - The command line of the load generator, which the harness runs once for each step.
 *
 * Results are JSON on stdout. A failed check is one line on stderr, and exit status 1.
 */
#include "tests/bench/load/fleet.h"
#include "tests/bench/load/link.h"
#include "tests/bench/load/replay.h"
#include "tests/bench/load/seek.h"
#include "tests/bench/load/topic.h"
#include "tests/bench/load/transact.h"

#include <inttypes.h>
#include <stdio.h>

struct command {
    const char *name;
    bool (*run)(const struct options *options, struct arena *arena, struct error *err);
};

static void print_list(const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("%s%" PRId64, i == 0 ? "[" : ", ", values[i]);
    printf("]");
}

static bool run_log_ends(const struct options *options, struct arena *arena, struct error *err)
{
    int64_t *offsets = arena_array(arena, options->partitions, sizeof *offsets);

    for (size_t i = 0; i < options->partitions; i++) {
        if (!topic_log_end(options, i, &offsets[i], arena, err))
            return false;
    }
    print_list(offsets, options->partitions);
    printf("\n");
    return true;
}

static bool run_produce(const struct options *options, struct arena *arena, struct error *err)
{
    struct replay_result result = {0};
    bool ok = (options->transactional ? transact_run : replay_run)(options, &result, arena, err);

    if (ok) {
        printf("{\"requests\": %zu, \"batch_bytes\": %zu, \"elapsed_ns\": %" PRId64
               ", \"cpu_ns\": %" PRId64 ", \"read_records\": %" PRId64 ", \"read_ns\": %" PRId64
               ", ",
               result.requests, result.batch_bytes, result.elapsed_ns, result.cpu_ns,
               result.read.records, result.read.elapsed_ns);
        delays_print(&result.acks, "ack");
        delays_print(&result.read.arrivals, "arrival");
        printf("\"ends\": ");
        print_list(result.ends, options->partitions);
        printf("}\n");
    }
    VEC_FREE(result.acks.ns);
    VEC_FREE(result.read.arrivals.ns);
    return ok;
}

static bool run_seek(const struct options *options, struct arena *arena, struct error *err)
{
    struct delays delays = {0};
    bool ok = seek_run(options, &delays, err);

    (void)arena;
    if (ok) {
        printf("{");
        delays_print(&delays, "fetch");
        printf("\"requests\": %zu}\n", delays.ns.count);
    }
    VEC_FREE(delays.ns);
    return ok;
}

static bool run_await(const struct options *options, struct arena *arena, struct error *err)
{
    (void)arena;
    return fleet_await(options, err);
}

static bool run_touch(const struct options *options, struct arena *arena, struct error *err)
{
    (void)arena;
    return fleet_touch(options, err);
}

static const struct command commands[] = {
    {"create", topic_create}, {"log-ends", run_log_ends}, {"produce", run_produce},
    {"seek", run_seek},       {"await", run_await},       {"touch", run_touch},
};

static void print_usage(void)
{
    fprintf(stderr, "Usage: bench_load COMMAND NAME=VALUE...\nCommands:");
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        fprintf(stderr, " %s", commands[i].name);
    fprintf(stderr, "\nNames:");
    options_print_names();
    fprintf(stderr, "\n");
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < ARRAY_LEN(commands); i++) {
        struct options options;
        struct arena arena = {0};
        struct error err;

        if (strcmp(argv[1], commands[i].name) != 0)
            continue;
        bool ok =
            options_parse(argv + 2, &options, &arena, &err) &&
            (options.trust.len == 0 || link_use_tls((const char *)options.trust.data, &err)) &&
            commands[i].run(&options, &arena, &err);
        if (!ok)
            fprintf(stderr, "%s\n", err.message);
        arena_free(&arena);
        return ok ? 0 : 1;
    }
    print_usage();
    return 2;
}

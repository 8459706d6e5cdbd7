/* main.c - The command line of the load generator, which the harness runs once for each step.
 *
 * Results are JSON on stdout. A failed check is one line on stderr, and exit status 1.
 */
#include "tests/bench/load/replay.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    NUMBERS_MAX = 6,
    /* The program, the command, the topic, its partition count and the ports. */
    COMMON_ARGS = 4 + BROKER_COUNT,
};

struct number {
    const char *name;
    int64_t max; /* The least is 1. */
};

struct command {
    const char *name;
    struct number numbers[NUMBERS_MAX];
    bool (*run)(const struct topic *topic, const size_t *numbers, struct arena *arena,
                struct error *err);
};

static void print_list(const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("%s%" PRId64, i == 0 ? "[" : ", ", values[i]);
    printf("]");
}

static bool run_create(const struct topic *topic, const size_t *numbers, struct arena *arena,
                       struct error *err)
{
    return topic_create(topic, topic->ports[numbers[0] - 1], arena, err);
}

static bool run_log_ends(const struct topic *topic, const size_t *numbers, struct arena *arena,
                         struct error *err)
{
    int64_t *offsets = arena_array(arena, topic->partition_count, sizeof *offsets);

    for (size_t i = 0; i < topic->partition_count; i++) {
        if (!topic_log_end(topic, i, topic->ports[numbers[0] - 1], &offsets[i], arena, err))
            return false;
    }
    print_list(offsets, topic->partition_count);
    printf("\n");
    return true;
}

static bool run_produce(const struct topic *topic, const size_t *numbers, struct arena *arena,
                        struct error *err)
{
    struct replay_result result;
    struct replay_plan plan = {
        .connection_count = numbers[0],
        .in_flight = numbers[1],
        .batch_records = numbers[2],
        .value_bytes = numbers[3],
        .max_requests = numbers[4],
        .max_ms = numbers[5],
    };

    if (!replay_run(topic, &plan, &result, arena, err))
        return false;
    printf("{\"requests\": %zu, \"elapsed_ns\": %" PRId64 ", \"cpu_ns\": %" PRId64
           ", \"p50_ns\": %" PRId64 ", \"p99_ns\": %" PRId64 ", \"acknowledged\": ",
           result.requests, result.elapsed_ns, result.cpu_ns, result.p50_ns, result.p99_ns);
    print_list(result.acknowledged, topic->partition_count);
    printf("}\n");
    return true;
}

static const struct command commands[] = {
    {"create", {{"CONTROLLER_ID", BROKER_COUNT}}, run_create},
    {"log-ends", {{"BROKER_ID", BROKER_COUNT}}, run_log_ends},
    {"produce",
     {{"CONNECTIONS", 1000},
      {"IN_FLIGHT", 100},
      {"BATCH_RECORDS", 10000},
      {"VALUE_BYTES", 100000},
      {"MAX_REQUESTS", 100000000},
      {"MAX_MS", 3600000}},
     run_produce},
};

static size_t number_count(const struct command *command)
{
    size_t count = 0;

    while (count < NUMBERS_MAX && command->numbers[count].name != NULL)
        count++;
    return count;
}

static bool parse_number(const char *text, struct number number, size_t *out, struct error *err)
{
    int64_t value;

    if (!slice_to_int64(slice_of(text), &value) || value < 1 || value > number.max)
        return fail(err, ERR_INVALID_CONFIG, "%s is '%s', but must be from 1 to %" PRId64,
                    number.name, text, number.max);
    *out = (size_t)value;
    return true;
}

static bool run(const struct command *command, char **args, struct error *err)
{
    struct topic topic = {.name = slice_of(*args++)};
    size_t numbers[NUMBERS_MAX] = {0};

    if (!parse_number(*args++, (struct number){"PARTITIONS", 1000}, &topic.partition_count, err))
        return false;
    for (size_t i = 0; i < BROKER_COUNT; i++) {
        size_t port;

        if (!parse_number(*args++, (struct number){"PORT", UINT16_MAX}, &port, err))
            return false;
        topic.ports[i] = (uint16_t)port;
    }
    for (size_t i = 0; i < number_count(command); i++) {
        if (!parse_number(*args++, command->numbers[i], &numbers[i], err))
            return false;
    }

    struct arena arena = {0};
    bool ok = command->run(&topic, numbers, &arena, err);
    arena_free(&arena);
    return ok;
}

static void print_usage(void)
{
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        fprintf(stderr, "%s bench_load %s TOPIC PARTITIONS PORT PORT PORT",
                i == 0 ? "Usage:" : "      ", commands[i].name);
        for (size_t n = 0; n < number_count(&commands[i]); n++)
            fprintf(stderr, " %s", commands[i].numbers[n].name);
        fprintf(stderr, "\n");
    }
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        const struct command *command = &commands[i];
        struct error err;

        if ((size_t)argc != COMMON_ARGS + number_count(command) ||
            strcmp(argv[1], command->name) != 0)
            continue;
        if (run(command, argv + 2, &err))
            return 0;
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    print_usage();
    return 2;
}

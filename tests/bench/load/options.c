#include "tests/bench/load/options.h"

#include "common/record/batch.h"
#include "tests/bench/load/topic.h"

#include <inttypes.h>
#include <stdio.h>

enum kind {
    TEXT,
    NUMBER,
    NUMBERS,
};

struct option {
    const char *name;
    size_t field;
    enum kind kind;
    int64_t min;
    int64_t max;
};

#define NAMED(name) #name, offsetof(struct options, name)

static const struct option table[] = {
    {NAMED(ports), NUMBERS, 1, UINT16_MAX},
    {NAMED(trust), TEXT, 0, 0},
    {NAMED(broker), NUMBER, 1, BROKER_COUNT},
    {NAMED(as_consumer), NUMBER, 0, 1},
    {NAMED(topic), TEXT, 0, 0},
    {NAMED(partitions), NUMBER, 1, 10000000},
    {NAMED(replicas), NUMBER, 1, BROKER_COUNT},
    {NAMED(configs), TEXT, 0, 0},
    {NAMED(ends), NUMBERS, 0, INT64_MAX},
    {NAMED(partitions_per), NUMBER, 0, 100000},
    {NAMED(connections), NUMBER, 1, 1000},
    {NAMED(in_flight), NUMBER, 1, 100},
    {NAMED(batch_records), NUMBER, 1, 10000},
    {NAMED(value_bytes), NUMBER, 1, 100000},
    {NAMED(codec), NUMBER, COMPRESSION_NONE, COMPRESSION_ZSTD},
    {NAMED(rate), NUMBER, 0, 1000000},
    {NAMED(transactional), NUMBER, 0, 1},
    {NAMED(max_requests), NUMBER, 1, INT32_MAX},
    {NAMED(max_ms), NUMBER, 1, 3600000},
    {NAMED(groups), NUMBER, 0, 100},
    {NAMED(backlog), TEXT, 0, 0},
    {NAMED(backlog_ends), NUMBERS, 0, INT64_MAX},
    {NAMED(dead), NUMBER, 0, BROKER_COUNT},
    {NAMED(min_isr), NUMBER, 1, BROKER_COUNT},
};

static const struct options defaults = {
    .broker = 1,
    .partitions = 1,
    .replicas = BROKER_COUNT,
    .connections = 1,
    .in_flight = 1,
    .batch_records = 1,
    .value_bytes = 100,
    .max_requests = INT32_MAX,
    .max_ms = 60000,
    .min_isr = 1,
};

static bool parse_number(const struct option *option, const char *text, int64_t *out,
                         struct error *err)
{
    if (!slice_to_int64(slice_of(text), out) || *out < option->min || *out > option->max)
        return fail(err, ERR_INVALID_CONFIG,
                    "%s has '%s', but must be from %" PRId64 " to %" PRId64, option->name, text,
                    option->min, option->max);
    return true;
}

static bool parse_value(const struct option *option, char *text, void *field, struct arena *arena,
                        struct error *err)
{
    if (option->kind == TEXT) {
        *(struct slice *)field = slice_of(text);
    } else if (option->kind == NUMBER) {
        int64_t value;

        if (!parse_number(option, text, &value, err))
            return false;
        *(size_t *)field = (size_t)value;
    } else {
        struct numbers *list = field;

        *list = (struct numbers){arena_array(arena, strlen(text) + 1, sizeof(int64_t)), 0};
        while (text != NULL) {
            if (!parse_number(option, strsep(&text, ","), &list->items[list->count++], err))
                return false;
        }
    }
    return true;
}

static const struct option *find_option(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(table); i++) {
        if (strcmp(name, table[i].name) == 0)
            return &table[i];
    }
    return NULL;
}

bool options_parse(char **args, struct options *out, struct arena *arena, struct error *err)
{
    *out = defaults;
    for (; *args != NULL; args++) {
        char *value = *args;
        const struct option *option = find_option(strsep(&value, "="));

        if (option == NULL || value == NULL)
            return fail(err, ERR_INVALID_CONFIG,
                        "'%s' is no NAME=VALUE that is known; run with no arguments for the names",
                        *args);
        if (!parse_value(option, value, (char *)out + option->field, arena, err))
            return false;
    }
    if (out->ports.count != BROKER_COUNT || out->topic.len == 0)
        return fail(err, ERR_INVALID_CONFIG, "every command needs ports=A,B,C and topic=NAME");
    return true;
}

void options_print_names(void)
{
    for (size_t i = 0; i < ARRAY_LEN(table); i++)
        fprintf(stderr, " %s", table[i].name);
}

/* invocation_test.c - What people type, and what they are told when it is wrong. */
#include "broker/cli/invocation.h"
#include "broker/cli/values.h"

#include <criterion/criterion.h>

#define RESET "g --bootstrap-server h:1 "

static struct arena arena;
static struct invocation invocation;
static struct error err;

static bool parse(const char *title, const char *line)
{
    const char *words[16];
    struct word_list args = {words, 0};
    char *rest = arena_memdup(&arena, line, strlen(line) + 1);

    while (rest != NULL && line[0] != '\0')
        words[args.count++] = strsep(&rest, " ");
    arena_free(&invocation.arena);
    EACH_COMMAND(command)
        if (strcmp(command_title(command).text, title) == 0)
            return invocation_parse(&invocation, command, args, &err);
    cr_assert_fail("there is no command %s", title);
    return false;
}

Test(invocation, every_example_in_the_help_is_accepted)
{
    EACH_COMMAND(command) {
        cr_assert_not_null(command->examples[0]);
        for (size_t i = 0; i < ARRAY_LEN(command->examples) && command->examples[i]; i++)
            cr_assert(parse(command_title(command).text, command->examples[i]), "%s", err.message);
    }
}

Test(invocation, groups_are_named_by_position_by_option_or_after_two_dashes)
{
    cr_assert(parse("groups delete", "a --group=b --bootstrap-server h:1 --group -h -- --json"));
    cr_assert(invocation.operands.count == 4 && !invocation.wants_help);
    cr_assert_str_eq(invocation.operands.items[2], "-h");
    cr_assert_str_eq(invocation.operands.items[3], "--json");
    cr_assert_eq(invocation.numbers[OPTION_TIMEOUT], 15000);
}

Test(invocation, help_wins_over_any_mistake)
{
    cr_assert(parse("groups list", "--nonsense extra --help") && invocation.wants_help);
}

Test(invocation, each_mistake_is_named)
{
    const char *rows[][2] = {
        {"--to-latest", "needs a GROUP"},
        {"g --to-latest", "needs --bootstrap-server"},
        {RESET "--to-latest", "needs --topic or --all-topics"},
        {RESET "--all-topics", "--to-offset, --shift-by or --to-datetime"},
        {RESET "--all-topics --to-latest --shift-by -1", "--to-latest and --shift-by cannot"},
        {RESET "--all-topics --to-latest --apply --dry-run", "--execute and --dry-run cannot"},
        {RESET "--to-offset 1 --to-offset 2", "given twice"},
        {RESET "--to-offset", "needs OFFSET"},
        {RESET "--to-offset 9223372036854775808", "whole number"},
        {RESET "--execute=false", "takes no value"},
        {RESET "--exec", "unknown option '--exec'"},
        {RESET "--topic t:", "partitions are numbers"},
        {RESET "--topic t:0,-1", "partitions are numbers"},
        {RESET "--topic a/b", "topic name 'a/b'"},
        {RESET "--timeout 0", "milliseconds"},
        {"g --bootstrap-server h:1,h", "HOST:PORT"},
        {"g --bootstrap-server :1", "HOST:PORT"},
        {"g --bootstrap-server h:65536", "HOST:PORT"},
    };

    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        cr_assert_not(parse("groups reset-offsets", rows[i][0]), "%s", rows[i][0]);
        cr_assert_not_null(strstr(err.message, rows[i][1]), "%s: %s", rows[i][0], err.message);
    }
}

Test(invocation, a_bad_name_count_list_or_setting_is_named)
{
    const char *rows[][3] = {
        {"topics create", "a/b", "topic name 'a/b'"},
        {"topics create", "t --partitions 0", "from 1 to"},
        {"topics create", "t --replication-factor 32768", "to 32767"},
        {"topics create", "t --config retention.ms", "a setting and its value"},
        {"topics alter", "t --reassign 0", "0:4,2,3"},
        {"topics alter", "t --reassign 0:", "0:4,2,3"},
        {"topics alter", "t --reassign 0:1,1", "all differ"},
        {"topics alter", "t --cancel 0:1", "from 0 to"},
        {"configs set", "=1", "a setting and its value"},
        {"configs unset", "retention.ms=1", "no value"},
        {"brokers drain", "first", "BROKER cannot be 'first'"},
        {"balance", "--throttle 0", "from 1 to"},
        {"serve", "file --override broker.id", "a setting and its value"},
    };

    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        cr_assert_not(parse(rows[i][0], rows[i][1]), "%s", rows[i][1]);
        cr_assert_not_null(strstr(err.message, rows[i][2]), "%s: %s", rows[i][1], err.message);
    }
}

Test(values, a_time_is_in_utc_unless_it_names_a_zone)
{
    const struct {
        const char *text;
        int64_t ms;
    } rows[] = {
        {"1970-01-01", 0},
        {"2025-03-01T09:30:00", 1740821400000},
        {"2025-03-01T09:30:00.250Z", 1740821400250},
        {"2025-03-01T15:00:00+05:30", 1740821400000},
        {"2025-03-01T01:30:00.000-08:00", 1740821400000},
    };

    setenv("TZ", "EST5", true);
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        int64_t ms;
        cr_assert(parse_datetime(rows[i].text, &ms, &err) && ms == rows[i].ms, "%s", rows[i].text);
    }
}

Test(values, a_time_that_is_malformed_or_impossible_is_refused)
{
    const char *rows[] = {"",
                          "yesterday",
                          "2025-02-29",
                          "2025-13-01",
                          "2025-03-01T24:00:00",
                          "2025-03-01T09:30:60",
                          "2025-03-01T09:30",
                          "2025-03-01T09:30:00+1",
                          "2025-03-01Z+01:00",
                          "1969-12-31T23:59:59.999"};

    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        cr_assert_not(parse_datetime(rows[i], &(int64_t){0}, &err), "%s", rows[i]);
}

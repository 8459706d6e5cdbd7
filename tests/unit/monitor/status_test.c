/* A report stays small whatever clients call their groups, and opening one hides none. */
#include "broker/monitor/status.h"

#include "common/protocol/codec.h"

#include <criterion/criterion.h>

enum {
    GROUPS_MAX = 2000
};

static struct census *census;

static void begin(void)
{
    census = census_new();
    census->groups_whole = true;
    census->groups.items = arena_array(&census->arena, GROUPS_MAX, sizeof(struct census_group));
}

static void finish(void)
{
    census_release(census);
}

TestSuite(status, .init = begin, .fini = finish, .timeout = 120);

static void add_group(struct slice name, size_t offset_count)
{
    struct group_report report = {.id = name, .state = "Empty"};
    struct census_offset *offsets = arena_array(&census->arena, offset_count, sizeof *offsets);

    for (size_t i = 0; i < offset_count; i++)
        offsets[i] = (struct census_offset){.topic = slice_of("orders"), .partition = (int32_t)i};
    census->groups.items[census->groups.count++] = (struct census_group){
        arena_memdup(&census->arena, &report, sizeof report), {offsets, offset_count}, 0};
}

Test(status, long_names_do_not_swell_a_report)
{
    struct slice longest = arena_printf(&census->arena, "%*s", INT16_MAX, "");
    struct encoded encoded = {0};

    for (int i = 0; i < GROUPS_MAX; i++)
        add_group(longest, 1);

    const struct report_status_response *status =
        status_of_census(census, (struct string_list){0}, &census->arena);
    codec_encode(report_status_response_schema(), (struct layout){.flexible = true}, status,
                 &encoded);
    size_t bytes = encoded.bytes.len;
    buffer_free(&encoded.bytes);
    cr_assert_lt(bytes, 17 << 20);
    cr_assert_not(status->groups_whole);
}

Test(status, opening_a_huge_group_takes_none_off_the_list)
{
    struct slice name = slice_of("archive");

    add_group(name, 120000);
    add_group(slice_of("billing"), 1);

    const struct report_status_response *status =
        status_of_census(census, (struct string_list){&name, 1}, &census->arena);
    cr_assert_eq(status->groups.count, 2);
    cr_assert(status->groups.items[0].detailed && !status->groups.items[1].detailed);
    cr_assert_eq(status->groups.items[0].offsets.count, 100000 - 2 * (1 + 1));
    cr_assert_not(status->groups_whole);
}

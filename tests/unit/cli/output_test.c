/* output_test.c - Tables and JSON, with names that users chose. */
#include "broker/cli/output.h"

#include <criterion/criterion.h>

static char *printed;

static json_t *row(const char *name, int64_t lag)
{
    return json_pack("{so so}", "name", output_name(slice_of(name)), "log_lag", output_count(lag));
}

static const char *print(json_t *rows, bool as_json)
{
    size_t len;

    free(printed);
    FILE *out = open_memstream(&printed, &len);
    if (as_json)
        output_json(out, rows);
    else
        output_table(out, rows, COLUMNS("name", "log_lag"));
    fclose(out);
    json_decref(rows);
    return printed;
}

Test(output, columns_line_up_whatever_the_script)
{
    cr_assert_str_eq(
        print(json_pack("[ooo]", row("日本語", 5), row("é", 1200), row("", -1)), false),
        "NAME    LOG-LAG\n"
        "日本語        5\n"
        "é          1200\n"
        "\"\"            -\n");
}

Test(output, a_name_cannot_forge_a_row_or_steer_the_terminal)
{
    const char name[] = {'\n', 0x1b, '\xc2', '\x9b', '\xe2', '\x80', '\xae', 0};

    cr_assert_str_eq(print(json_pack("[o]", row(name, 0)), false),
                     "NAME                  LOG-LAG\n"
                     "\\x0a\\x1b\\u009b\\u202e        0\n");
}

Test(output, bytes_that_are_not_utf8_still_make_valid_json)
{
    /* A stray byte, an overlong form, a surrogate and a character cut short. */
    const char *text = print(row("\"\xff\xc0\x80\xed\xa0\x80z\xe6", 0), true);

    cr_assert_not_null(strstr(text, "\"\\\"\\uFFFD\\uFFFD\\uFFFD\\uFFFD\\uFFFD\\uFFFDz\\uFFFD\""),
                       "%s", text);
}

/* properties_test.c - Java's format, and the ways in which editors save it. */
#include "common/base/buffer.h"
#include "common/config/properties.h"

#include <criterion/criterion.h>

#define BYTES(literal) ((struct slice){(const uint8_t *)(literal), sizeof(literal) - 1})

/* `expected` has "line[key][value]" for each entry. */
static void assert_reads(struct slice text, const char *expected)
{
    struct properties properties;
    struct buffer got = {0};
    struct error err;

    cr_assert(properties_parse(text, "f", &properties, &err), "%s", err.message);
    EACH(entry, properties.entries)
        buffer_printf(&got, "%d[%s][%s]", entry->line, entry->key, entry->value);
    cr_assert(slice_is(buffer_slice(&got), expected), "got %s", got.data);
    buffer_free(&got);
    properties_free(&properties);
}

static void assert_refused(struct slice text, const char *expected)
{
    struct properties properties;
    struct error err;

    cr_assert_not(properties_parse(text, "f", &properties, &err));
    cr_assert_not_null(strstr(err.message, expected), "got %s", err.message);
}

Test(properties, a_key_ends_at_an_equals_sign_a_colon_or_a_blank)
{
    assert_reads(BYTES("a=1\n  b : 2\nc\t3\nd\ne = =x:y\n=v"),
                 "1[a][1]2[b][2]3[c][3]4[d][]5[e][=x:y]6[][v]");
}

Test(properties, comments_take_whole_lines_and_are_never_continued)
{
    assert_reads(BYTES("# one\\\na=1 # kept\n\n  ! two\n"), "2[a][1 # kept]");
    assert_reads((struct slice){0}, "");
}

Test(properties, an_odd_backslash_continues_the_line)
{
    assert_reads(BYTES("a=1,\\\r\n   #2\nb=x\\\\\nc=3\\\n\nd=4\\"),
                 "1[a][1,#2]3[b][x\\]4[c][3]6[d][4]");
}

Test(properties, escapes_become_utf8)
{
    assert_reads(BYTES("a\\ b\\=c=\\t\\q\\u00e9\\u20AC\\ud83d\\ude00"), "1[a b=c][\tqé€😀]");
}

Test(properties, blanks_at_the_end_are_dropped_unless_escaped)
{
    assert_reads(BYTES("a=1 \t\nb=2\\  \n"), "1[a][1]2[b][2 ]");
}

Test(properties, every_line_ending_and_encoding_reads_the_same)
{
    const char *expected = "1[a][é]2[b][2]";

    assert_reads(BYTES("a=é\r\nb=2\r\n"), expected);
    assert_reads(BYTES("a=é\rb=2"), expected);
    assert_reads(BYTES("\357\273\277a=é\nb=2"), expected);
    assert_reads(BYTES("\377\376a\0=\0\351\0\n\0b\0=\0002\0"), expected);
    assert_reads(BYTES("\376\377\0a\0=\0\351\0\n\0b\0=\0002"), expected);
    assert_reads(BYTES("a\0=\0\351\0\n\0b\0=\0002\0"), expected);
}

Test(properties, what_cannot_be_text_is_refused_with_its_line)
{
    assert_refused(BYTES("a=1\nb=C:\\users"), "f:2: \\u needs");
    assert_refused(BYTES("a=\\ud83d"), "f:1: \\u needs");
    assert_refused(BYTES("a=\\u0000"), "f:1: \\u needs");
    assert_refused(BYTES("a=1\nb=\0"), "f:2: a NUL byte");
    assert_refused(BYTES("\377\376a"), "UTF-16");
}

Test(properties, a_file_that_cannot_be_read_is_named_with_the_cause)
{
    struct properties properties;
    struct error err;

    cr_assert_not(properties_load(ROOKERY_SOURCE_DIR "/absent", &properties, &err));
    cr_assert_not_null(strstr(err.message, "/absent: No such file"));
    cr_assert_not(properties_load(ROOKERY_SOURCE_DIR, &properties, &err));
    cr_assert_not_null(strstr(err.message, "Is a directory"));
}

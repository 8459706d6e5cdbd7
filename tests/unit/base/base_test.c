/* base_test.c - Memory, text, errors and the process's log. */
#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/endian.h"
#include "common/base/logging.h"
#include "common/base/topic_name.h"
#include "common/base/uuid.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

Test(arena, pieces_are_zeroed_aligned_and_apart)
{
    struct arena arena = {0};
    uint8_t *pieces[200];

    for (size_t i = 0; i < ARRAY_LEN(pieces); i++) {
        size_t size = i * 53;

        pieces[i] = arena_alloc(&arena, size);
        cr_assert_eq((uintptr_t)pieces[i] % _Alignof(int64_t), 0);
        cr_assert(size == 0 || (pieces[i][0] == 0 && pieces[i][size - 1] == 0));
        memset(pieces[i], (int)i, size);
    }
    for (size_t i = 1; i < ARRAY_LEN(pieces); i++)
        cr_assert(pieces[i][0] == i && pieces[i][i * 53 - 1] == i);
    arena_free(&arena);
}

Test(arena, text_is_terminated_and_null_stays_null)
{
    struct arena arena = {0};
    struct slice front = {(const uint8_t *)"abc", 2};

    cr_assert_str_eq((const char *)arena_copy(&arena, front).data, "ab");
    cr_assert_null(arena_copy(&arena, (struct slice){0}).data);
    arena_free(&arena);
    cr_assert_eq(arena_printf(&arena, "%9000d", 1).len, 9000);
    arena_free(&arena);
}

Test(buffer, growth_keeps_what_was_written)
{
    struct buffer buffer = {0};

    cr_assert_not_null(buffer_slice(&buffer).data);
    for (int i = 0; i < 1000; i++)
        buffer_printf(&buffer, "%03d", i);
    cr_assert_eq(buffer.len, 3000);
    cr_assert_arr_eq(buffer.data, "000001", 6);
    cr_assert_str_eq((char *)buffer.data + 2997, "999");
    buffer_free(&buffer);
}

Test(vec, each_visits_every_pushed_item_in_order)
{
    VEC(int) numbers = {0};
    int next = 0;

    for (int i = 0; i < 100; i++)
        VEC_PUSH(numbers, i);
    EACH(number, numbers)
        cr_assert_eq(*number, next++);
    cr_assert_eq(next, 100);
    VEC_FREE(numbers);
}

Test(endian, the_high_byte_comes_first_at_any_alignment)
{
    uint8_t bytes[9];

    store_be64(bytes + 1, -0x0102030405060709);
    cr_assert_arr_eq(bytes + 1, "\xfe\xfd\xfc\xfb\xfa\xf9\xf8\xf7", 8);
    cr_assert_eq(load_be16(bytes + 1), -0x0103);
    cr_assert_eq(load_be32(bytes + 1), -0x01020305);
}

Test(slice, taking_too_much_changes_nothing)
{
    struct slice from = slice_of("abc"), taken;

    cr_assert_not(slice_take(&from, 4, &taken));
    cr_assert(slice_take(&from, 2, &taken));
    cr_assert(slice_is(taken, "ab") && slice_is(from, "c"));
}

Test(slice, integers_are_read_whole_and_to_their_limits)
{
    const char *bad[] = {
        NULL, "", "-", "1 ", "1.0", "0x1", "9223372036854775808", "-9223372036854775809"};
    int64_t value;

    cr_assert(slice_to_int64(slice_of("+9223372036854775807"), &value) && value == INT64_MAX);
    cr_assert(slice_to_int64(slice_of("-9223372036854775808"), &value) && value == INT64_MIN);
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        cr_assert_not(slice_to_int64(slice_of(bad[i]), &value), "case %zu", i);
}

Test(error, context_goes_before_the_cause_and_the_code_stays)
{
    struct error err;

    errno = ENOENT;
    cr_assert_not(fail_errno(&err, ERR_KAFKA_STORAGE_ERROR, "opening %s", "a"));
    error_prefix(&err, "log %d", 1);
    cr_assert_str_eq(err.message, "log 1: opening a: No such file or directory");
    cr_assert_str_eq(error_name(err.code), "KAFKA_STORAGE_ERROR");

    error_prefix(&err, "%600d", 1);
    cr_assert_eq(strlen(err.message), sizeof err.message - 1);
}

Test(uuid, text_is_unpadded_url_safe_base64)
{
    struct uuid id = {{0xfb, 0xff, 0xfe, [15] = 1}}, parsed;

    cr_assert_str_eq(uuid_format(id).text, "-__-AAAAAAAAAAAAAAAAAQ");
    cr_assert(uuid_parse(slice_of("-__-AAAAAAAAAAAAAAAAAQ"), &parsed) && uuid_equal(id, parsed));
    cr_assert_not(uuid_parse(slice_of("+//+AAAAAAAAAAAAAAAAAQ"), &parsed));
    cr_assert_not(uuid_parse(slice_of("-__-AAAAAAAAAAAAAAAAAQ=="), &parsed));
}

Test(uuid, a_random_one_never_looks_like_a_flag)
{
    for (int i = 0; i < 1000; i++) {
        struct uuid id = uuid_random();
        cr_assert(!uuid_is_zero(id) && uuid_format(id).text[0] != '-');
    }
}

Test(topic_name, only_what_is_safe_as_a_path_is_allowed)
{
    const char *bad[] = {NULL, "", ".", "..", "a/b", "a b", "é"};
    uint8_t letters[TOPIC_NAME_MAX + 1];
    struct error err;

    memset(letters, 'a', sizeof letters);
    cr_assert(topic_name_check(slice_of("..A-z_9"), &err));
    cr_assert(topic_name_check((struct slice){letters, TOPIC_NAME_MAX}, &err));
    cr_assert_not(topic_name_check((struct slice){letters, TOPIC_NAME_MAX + 1}, &err));
    cr_assert_not(topic_name_check((struct slice){(const uint8_t *)"a\0b", 3}, &err));
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        cr_assert_not(topic_name_check(slice_of(bad[i]), &err), "case %zu", i);
        cr_assert_eq(err.code, ERR_INVALID_TOPIC_EXCEPTION);
    }
}

Test(logging, an_event_is_one_line_whatever_it_quotes)
{
    int log = memfd_create("log", 0), real_stderr = dup(STDERR_FILENO);
    char text[8192] = {0};

    dup2(log, STDERR_FILENO);
    LOG_WARN("a\nforged%5000d", 1);
    dup2(real_stderr, STDERR_FILENO);

    ssize_t len = pread(log, text, sizeof text - 1, 0);
    cr_assert_not_null(strstr(text, "WARN  [server] a?forged"));
    cr_assert_eq(strchr(text, '\n'), text + len - 1);
}

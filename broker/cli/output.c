#include "broker/cli/output.h"

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/utf8.h"

#include <ctype.h>
#include <locale.h>
#include <stdarg.h>
#include <wchar.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

enum {
    COLUMN_GAP = 2
};

/* Moves past one character, and returns its bytes. */
static struct slice take_character(struct slice *text, uint32_t *code)
{
    size_t len = utf8_decode(*text, code);
    struct slice bytes = {0};

    slice_take(text, MAX(len, 1), &bytes);
    if (len > 0)
        return bytes;
    *code = 0xfffd;
    return slice_of(REPLACEMENT_CHARACTER);
}

json_t *output_name(struct slice name)
{
    struct buffer valid = {0};
    uint32_t code;

    while (name.len > 0) {
        struct slice bytes = take_character(&name, &code);
        buffer_append(&valid, bytes.data, bytes.len);
    }
    json_t *string = json_stringn((const char *)buffer_slice(&valid).data, valid.len);
    buffer_free(&valid);
    return string;
}

json_t *output_text(struct slice text)
{
    return text.len > 0 ? output_name(text) : json_null();
}

json_t *output_count(int64_t number)
{
    return number >= 0 ? json_integer(number) : json_null();
}

json_t *output_ids(struct int32_list ids)
{
    json_t *array = json_array();

    EACH(id, ids)
        json_array_append_new(array, json_integer(*id));
    return array;
}

/* The columns that a character takes, or -1 if it must be escaped. */
static int width_of(uint32_t code)
{
    static locale_t utf8;

    /* The C library calls some of these printable. */
    if (utf8_is_invisible(code))
        return -1;
    if (code < 0x80)
        return 1;

    /* Without this locale the current one stays, in which nothing beyond ASCII has a width. */
    if (utf8 == NULL)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    int width = wcwidth((wchar_t)code);
    uselocale(before);
    return width;
}

/* Returns the columns that it takes. */
static size_t append_visibly(struct buffer *out, struct slice text)
{
    size_t total = 0;

    while (text.len > 0) {
        uint32_t code;
        struct slice bytes = take_character(&text, &code);
        int width = width_of(code);
        size_t start = out->len;

        if (width >= 0)
            buffer_append(out, bytes.data, bytes.len);
        else
            buffer_printf(out, code < 0x80 ? "\\x%02x" : "\\u%04x", code);
        total += width >= 0 ? (size_t)width : out->len - start;
    }
    return total;
}

struct cell {
    struct slice text;
    size_t width;
};

struct column {
    size_t width;
    bool numeric;
};

static struct slice heading_of(const char *key, struct arena *arena)
{
    size_t len = strlen(key);
    uint8_t *heading = arena_alloc(arena, len);

    for (size_t i = 0; i < len; i++)
        heading[i] = key[i] == '_' ? '-' : (uint8_t)toupper((uint8_t)key[i]);
    return (struct slice){heading, len};
}

/* Anything but an array that has items. */
static struct slice text_of_item(const json_t *value, struct arena *arena)
{
    if (json_is_integer(value))
        return arena_printf(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_boolean(value))
        return slice_of(json_is_true(value) ? "yes" : "no");
    if (!json_is_string(value))
        return slice_of("-");
    if (json_string_length(value) == 0)
        return slice_of("\"\"");
    return (struct slice){(const uint8_t *)json_string_value(value), json_string_length(value)};
}

static struct slice text_of(const json_t *value, struct arena *arena)
{
    struct buffer joined = {0};

    if (json_array_size(value) == 0)
        return text_of_item(value, arena);
    for (size_t i = 0; i < json_array_size(value); i++) {
        struct slice item = text_of_item(json_array_get(value, i), arena);

        if (i > 0)
            buffer_append(&joined, ",", 1);
        buffer_append(&joined, item.data, item.len);
    }
    struct slice text = arena_copy(arena, buffer_slice(&joined));
    buffer_free(&joined);
    return text;
}

static struct cell cell_of(struct slice text, struct arena *arena)
{
    struct buffer visible = {0};
    size_t width = append_visibly(&visible, text);
    struct cell cell = {arena_copy(arena, buffer_slice(&visible)), width};

    buffer_free(&visible);
    return cell;
}

static void print_line(FILE *out, const struct cell *cells, const struct column *columns,
                       size_t count)
{
    size_t spaces = 0; /* Owed to the next cell, so that no line ends in any. */

    for (size_t i = 0; i < count; i++) {
        size_t slack = columns[i].width - cells[i].width;
        spaces += columns[i].numeric ? slack : 0;
        fprintf(out, "%*s%.*s", (int)spaces, "", SLICE_ARGS(cells[i].text));
        spaces = COLUMN_GAP + (columns[i].numeric ? 0 : slack);
    }
    fputc('\n', out);
}

void output_table(FILE *out, const json_t *rows, const char *const *keys)
{
    size_t lines = json_array_size(rows) + 1, count = 0;
    struct arena arena = {0};

    if (lines == 1)
        return;
    while (keys[count] != NULL)
        count++;
    struct column *columns = arena_array(&arena, count, sizeof *columns);
    struct cell *cells = arena_array(&arena, lines * count, sizeof *cells);

    for (size_t i = 0; i < count; i++) {
        cells[i] = cell_of(heading_of(keys[i], &arena), &arena);
        columns[i].width = cells[i].width;
        for (size_t line = 1; line < lines; line++) {
            const json_t *value = json_object_get(json_array_get(rows, line - 1), keys[i]);
            struct cell cell = cell_of(text_of(value, &arena), &arena);
            cells[line * count + i] = cell;
            columns[i].width = MAX(columns[i].width, cell.width);
            columns[i].numeric |= json_is_integer(value);
        }
    }
    for (size_t line = 0; line < lines; line++)
        print_line(out, &cells[line * count], columns, count);
    arena_free(&arena);
}

void output_json(FILE *out, const json_t *value)
{
    json_dumpf(value, out, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    fputc('\n', out);
}

void output_rows(bool as_json, json_t *rows, const char *const *keys)
{
    if (as_json)
        output_json(stdout, rows);
    else
        output_table(stdout, rows, keys);
    json_decref(rows);
}

void output_line(FILE *out, struct slice text)
{
    struct buffer visible = {0};

    append_visibly(&visible, text);
    fprintf(out, "%.*s\n", SLICE_ARGS(buffer_slice(&visible)));
    buffer_free(&visible);
}

void output_cases(const json_t *cases, size_t shown_max, const char *remedy)
{
    size_t count = json_array_size(cases);

    for (size_t i = 0; i < MIN(count, shown_max); i++) {
        fputs("    ", stdout);
        output_line(stdout, slice_of(json_string_value(json_array_get(cases, i))));
    }
    if (count > shown_max)
        printf("    and %zu more\n", count - shown_max);
    printf("  Remedy: %s\n\n", remedy);
}

void output_complain(const char *format, ...)
{
    char message[1024];
    struct buffer visible = {0};
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    append_visibly(&visible, slice_of(message));
    fflush(stdout); /* So that the two keep their order in one file. */
    fprintf(stderr, "rookery: %.*s\n", SLICE_ARGS(buffer_slice(&visible)));
    buffer_free(&visible);
}

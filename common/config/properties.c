/* properties.c - From a file's bytes to keys and values in UTF-8. */
#include "common/config/properties.h"

#include "common/base/buffer.h"
#include "common/config/text.h"

#include <ctype.h>
#include <stdio.h>

enum {
    FILE_MAX_BYTES = 1 << 20,
    END = -1,
};

struct parser {
    struct slice rest;
    int line;
};

static bool is_high_surrogate(uint32_t unit)
{
    return unit >= 0xd800 && unit < 0xdc00;
}

static bool is_low_surrogate(uint32_t unit)
{
    return unit >= 0xdc00 && unit < 0xe000;
}

/* Appends one UTF-16 unit as UTF-8. The first half of a pair waits in `high`. */
static bool append_unit(struct buffer *out, uint32_t unit, uint32_t *high)
{
    if (is_low_surrogate(unit) != (*high != 0))
        return false;
    if (is_high_surrogate(unit)) {
        *high = unit;
        return true;
    }

    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    uint32_t point = *high ? 0x10000 + ((*high & 0x3ff) << 10) + (unit & 0x3ff) : unit;
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

    *high = 0;
    *buffer_extend(out, 1) = (uint8_t)(leads[more] | point >> (6 * more));
    while (more-- > 0)
        *buffer_extend(out, 1) = (uint8_t)(0x80 | ((point >> (6 * more)) & 0x3f));
    return true;
}

static bool drop_prefix(struct slice *text, const char *prefix)
{
    size_t len = strlen(prefix);
    struct slice dropped;

    return text->len >= len && memcmp(text->data, prefix, len) == 0 &&
           slice_take(text, len, &dropped);
}

/* UTF-16 shows by its byte order mark, or else by the zero half of its first character. */
static bool convert_to_utf8(struct slice text, struct buffer *out)
{
    size_t high_byte;

    if (drop_prefix(&text, "\xff\xfe") || (text.len >= 2 && text.data[0] && !text.data[1])) {
        high_byte = 1;
    } else if (drop_prefix(&text, "\xfe\xff") || (text.len >= 2 && !text.data[0])) {
        high_byte = 0;
    } else {
        buffer_append(out, text.data, text.len);
        return true;
    }

    uint32_t high = 0;
    for (size_t i = 0; i + 1 < text.len; i += 2) {
        uint32_t unit = (uint32_t)text.data[i + high_byte] << 8 | text.data[i + 1 - high_byte];
        if (!append_unit(out, unit, &high))
            return false;
    }
    return text.len % 2 == 0 && high == 0;
}

static bool is_blank(int c)
{
    return c == ' ' || c == '\t' || c == '\f';
}

static int peek(const struct slice *text)
{
    return text->len > 0 ? text->data[0] : END;
}

static int next(struct slice *text)
{
    struct slice byte;

    return slice_take(text, 1, &byte) ? byte.data[0] : END;
}

static void skip_blanks(struct slice *text)
{
    while (is_blank(peek(text)))
        next(text);
}

/* One line of the file, without its indent or its ending. */
static struct slice take_line(struct parser *p)
{
    /* Files that were joined have a byte order mark in the middle too. */
    drop_prefix(&p->rest, "\xef\xbb\xbf");
    skip_blanks(&p->rest);

    struct slice line = {p->rest.data, 0};
    for (int c = next(&p->rest); c != END && c != '\n'; c = next(&p->rest)) {
        if (c == '\r') {
            drop_prefix(&p->rest, "\n");
            break;
        }
        line.len++;
    }
    p->line++;
    return line;
}

static bool is_continued(struct slice line)
{
    size_t backslashes = 0;

    while (backslashes < line.len && line.data[line.len - 1 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2 == 1;
}

/* Joins the lines of the next entry. Leaves `entry` empty for a comment or a blank line. */
static void take_entry(struct parser *p, struct buffer *entry)
{
    struct slice line = take_line(p);

    entry->len = 0;
    if (peek(&line) == '#' || peek(&line) == '!')
        return;
    for (; is_continued(line); line = take_line(p))
        buffer_append(entry, line.data, line.len - 1);
    buffer_append(entry, line.data, line.len);
}

static bool take_hex_unit(struct slice *text, uint32_t *out)
{
    *out = 0;
    for (int i = 0; i < 4; i++) {
        int c = next(text);
        if (!isxdigit(c))
            return false;
        *out = *out * 16 + (uint32_t)(isdigit(c) ? c - '0' : tolower(c) - 'a' + 10);
    }
    return true;
}

/* Reads what follows a \u, and for half a pair also the next escape. */
static bool append_unicode_escape(struct slice *text, struct buffer *out)
{
    uint32_t unit, high = 0;

    do {
        if (!take_hex_unit(text, &unit) || unit == 0 || !append_unit(out, unit, &high))
            return false;
    } while (high != 0 && drop_prefix(text, "\\u"));
    return high == 0;
}

static int unescape(int c)
{
    switch (c) {
    case 't':
        return '\t';
    case 'n':
        return '\n';
    case 'r':
        return '\r';
    case 'f':
        return '\f';
    default:
        return c;
    }
}

static bool ends_key(int c)
{
    return c == '=' || c == ':' || is_blank(c);
}

/* A key, or else all the rest, on the heap. NULL for a bad \u escape. */
static char *take_text(struct slice *text, bool key)
{
    struct buffer out = {0};
    size_t kept_len = 0;

    while (text->len > 0 && !(key && ends_key(peek(text)))) {
        int c = next(text);

        if (c != '\\') {
            *buffer_extend(&out, 1) = (uint8_t)c;
        } else if (!drop_prefix(text, "u")) {
            *buffer_extend(&out, 1) = (uint8_t)unescape(next(text));
        } else if (!append_unicode_escape(text, &out)) {
            buffer_free(&out);
            return NULL;
        }
        if (!is_blank(c))
            kept_len = out.len;
    }

    char *result = slice_dup((struct slice){buffer_slice(&out).data, kept_len});
    buffer_free(&out);
    return result;
}

static bool add_entry(struct slice entry, int line, struct properties *out, struct error *err)
{
    if (memchr(entry.data, '\0', entry.len) != NULL)
        return fail(err, ERR_INVALID_CONFIG, "a NUL byte; this is not a text file");

    struct property property = {.key = take_text(&entry, true), .line = line};
    skip_blanks(&entry);
    if (peek(&entry) == '=' || peek(&entry) == ':')
        next(&entry);
    skip_blanks(&entry);
    property.value = take_text(&entry, false);

    VEC_PUSH(out->entries, property);
    if (property.key == NULL || property.value == NULL)
        return fail(err, ERR_INVALID_CONFIG,
                    "\\u needs the four hex digits of a character; write a backslash as \\\\");
    return true;
}

bool properties_parse(struct slice text, const char *source, struct properties *out,
                      struct error *err)
{
    struct buffer utf8 = {0}, entry = {0};
    bool ok = convert_to_utf8(text, &utf8) ||
              fail(err, ERR_INVALID_CONFIG, "%s: is neither UTF-8 nor valid UTF-16", source);
    struct parser p = {buffer_slice(&utf8), 0};

    *out = (struct properties){0};
    while (ok && p.rest.len > 0) {
        int line = p.line + 1;

        take_entry(&p, &entry);
        ok = entry.len == 0 || add_entry(buffer_slice(&entry), line, out, err);
        if (!ok)
            error_prefix(err, "%s:%d", source, line);
    }
    buffer_free(&entry);
    buffer_free(&utf8);
    if (!ok)
        properties_free(out);
    return ok;
}

bool properties_load(const char *path, struct properties *out, struct error *err)
{
    *out = (struct properties){0};

    FILE *file = fopen(path, "re");
    if (file == NULL)
        return fail_errno(err, ERR_INVALID_CONFIG, "cannot open %s", path);

    uint8_t *text = xmalloc(FILE_MAX_BYTES + 1);
    size_t len = fread(text, 1, FILE_MAX_BYTES + 1, file);
    bool ok;

    if (ferror(file))
        ok = fail_errno(err, ERR_INVALID_CONFIG, "cannot read %s", path);
    else if (len > FILE_MAX_BYTES)
        ok = fail(err, ERR_INVALID_CONFIG, "%s: over %d MiB is too large for a properties file",
                  path, FILE_MAX_BYTES >> 20);
    else
        ok = properties_parse((struct slice){text, len}, path, out, err);
    free(text);
    fclose(file);
    return ok;
}

bool properties_override(struct properties *properties, const char *text, struct error *err)
{
    const char *equals = strchr(text, '=');
    struct slice key = text_trim((struct slice){(const uint8_t *)text, strcspn(text, "=")});

    if (equals == NULL || key.len == 0)
        return fail(err, ERR_INVALID_CONFIG, "--override needs key=value, such as broker.id=1");

    struct property property = {.key = slice_dup(key), .value = slice_dup(slice_of(equals + 1))};
    VEC_PUSH(properties->entries, property);
    return true;
}

const char *property_place(const struct property *entry, const char *source, struct arena *arena)
{
    if (entry->variable.data != NULL)
        return (const char *)arena_printf(arena, "$%.*s", SLICE_ARGS(entry->variable)).data;
    if (entry->line == 0)
        return "--override";
    return (const char *)arena_printf(arena, "%s:%d", source, entry->line).data;
}

const struct property *properties_find(const struct properties *properties, const char *key)
{
    for (size_t i = properties->entries.count; i-- > 0;)
        if (strcmp(properties->entries.items[i].key, key) == 0)
            return &properties->entries.items[i];
    return NULL;
}

void properties_free(struct properties *properties)
{
    EACH(property, properties->entries) {
        free(property->key);
        free(property->value);
    }
    VEC_FREE(properties->entries);
}

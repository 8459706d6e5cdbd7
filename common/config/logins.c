#include "common/config/logins.h"

#include "common/config/text.h"

#include <stdio.h>

enum {
    FILE_MAX_BYTES = 4096,
    LOGINS_MAX = 8,
};

static bool is_login(struct slice line)
{
    const uint8_t *colon = memchr(line.data, ':', line.len);

    for (size_t i = 0; i < line.len; i++)
        if (line.data[i] < ' ')
            return false;
    return colon != NULL && colon != line.data && colon != line.data + line.len - 1;
}

static bool parse(struct slice text, const char *path, struct arena *arena, struct logins *out,
                  struct error *err)
{
    *out = (struct logins){(const char **)arena_array(arena, LOGINS_MAX, sizeof(char *)), 0};
    for (int number = 1; text.len > 0; number++) {
        const uint8_t *end = memchr(text.data, '\n', text.len);
        struct slice line = text;

        slice_take(&text, end != NULL ? (size_t)(end + 1 - text.data) : text.len, &line);
        line = text_trim(line);
        if (line.len == 0 || line.data[0] == '#')
            continue;
        if (!is_login(line))
            return fail(err, ERR_INVALID_CONFIG, "%s:%d is not of the form user:password", path,
                        number);
        if (out->count == LOGINS_MAX)
            return fail(err, ERR_INVALID_CONFIG, "%s has over %d users", path, LOGINS_MAX);
        out->items[out->count++] = text_keep(arena, line);
    }
    return out->count > 0 || fail(err, ERR_INVALID_CONFIG, "%s has no line user:password", path);
}

bool logins_load(const char *path, struct arena *arena, struct logins *out, struct error *err)
{
    FILE *file = fopen(path, "re");
    uint8_t text[FILE_MAX_BYTES + 1];

    if (file == NULL)
        return fail_errno(err, ERR_INVALID_CONFIG, "cannot open %s", path);

    size_t len = fread(text, 1, sizeof text, file);
    bool ok = (!ferror(file) || fail_errno(err, ERR_INVALID_CONFIG, "cannot read %s", path)) &&
              (len <= FILE_MAX_BYTES ||
               fail(err, ERR_INVALID_CONFIG, "%s is over %d bytes", path, FILE_MAX_BYTES)) &&
              parse((struct slice){text, len}, path, arena, out, err);

    explicit_bzero(text, sizeof text);
    fclose(file);
    return ok;
}

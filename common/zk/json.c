#include "common/zk/json.h"

#include <inttypes.h>
#include <time.h>

#define TIME_FORMAT "%Y-%m-%dT%H:%M:%S"

json_t *znode_json_parse(struct slice data, struct error *err)
{
    json_error_t problem;

    if (data.len == 0) {
        error_set(err, ERR_INVALID_REQUEST, "it is empty");
        return NULL;
    }
    json_t *root = json_loadb((const char *)data.data, data.len, 0, &problem);
    if (json_is_object(root))
        return root;
    error_set(err, ERR_INVALID_REQUEST, "it is not a JSON object%s%s", root ? "" : ": ",
              root ? "" : problem.text);
    json_decref(root);
    return NULL;
}

struct slice znode_json_finish(json_t *root, struct arena *arena)
{
    char *text = json_dumps(root, JSON_COMPACT);

    INVARIANT(text != NULL);
    struct slice data = arena_copy(arena, slice_of(text));
    free(text);
    json_decref(root);
    return data;
}

bool znode_json_int32(const json_t *value, int32_t min, int32_t *out)
{
    json_int_t number = json_integer_value(value);

    if (!json_is_integer(value) || number < min || number > INT32_MAX)
        return false;
    *out = (int32_t)number;
    return true;
}

struct slice znode_json_text(const json_t *value)
{
    return slice_of(json_string_value(value));
}

json_t *znode_json_quote(int64_t number)
{
    return json_sprintf("%" PRId64, number);
}

bool znode_json_unquote(const json_t *value, int64_t *out)
{
    return json_is_string(value) && slice_to_int64(znode_json_text(value), out);
}

json_t *znode_json_time(int64_t wall_ms)
{
    time_t seconds = wall_ms / 1000;
    struct tm utc;
    char text[32];

    strftime(text, sizeof text, TIME_FORMAT, gmtime_r(&seconds, &utc));
    return json_sprintf("%s.%03dZ", text, (int)(wall_ms % 1000));
}

bool znode_json_read_time(const json_t *value, int64_t *wall_ms)
{
    struct tm utc = {0};
    const char *rest =
        json_is_string(value) ? strptime(json_string_value(value), TIME_FORMAT, &utc) : NULL;
    int64_t ms;

    if (rest == NULL || utc.tm_year < 70 || rest[0] != '.' || strspn(rest + 1, "0123456789") != 3 ||
        strcmp(rest + 4, "Z") != 0 ||
        !slice_to_int64((struct slice){(const uint8_t *)rest + 1, 3}, &ms))
        return false;
    *wall_ms = (int64_t)timegm(&utc) * 1000 + ms;
    return true;
}

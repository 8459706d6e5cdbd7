#include "common/zk/json.h"

#include <inttypes.h>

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

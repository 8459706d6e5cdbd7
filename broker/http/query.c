#include "broker/http/query.h"

#include "common/base/slice.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>

enum {
    LIMIT_DEFAULT = 100,
    LIMIT_MAX = 1000,
};

static bool read_text(const char *value, char out[static QUERY_TEXT_MAX_BYTES + 1],
                      struct error *err)
{
    size_t len = strlen(value);

    if (len > QUERY_TEXT_MAX_BYTES)
        return fail(err, ERR_INVALID_REQUEST, "has over %d bytes", QUERY_TEXT_MAX_BYTES);
    memcpy(out, value, len + 1);
    return true;
}

static bool read_count(const char *value, int32_t max, size_t *out, struct error *err)
{
    int64_t number;

    if (!slice_to_int64(slice_of(value), &number) || number < 0 || number > max)
        return fail(err, ERR_INVALID_REQUEST, "must be a number from 0 to %d", max);
    *out = (size_t)number;
    return true;
}

static bool read_flag(const char *value, bool *out, struct error *err)
{
    *out = strcmp(value, "true") == 0;
    return *out || strcmp(value, "false") == 0 ||
           fail(err, ERR_INVALID_REQUEST, "must be true or false");
}

static bool read_parameter(const char *name, const char *value, struct query *out,
                           struct error *err)
{
    if (strcmp(name, "search") == 0)
        return read_text(value, out->search, err);
    if (strcmp(name, "key") == 0)
        return read_text(value, out->key, err);
    if (strcmp(name, "unhealthy") == 0)
        return read_flag(value, &out->unhealthy, err);
    if (strcmp(name, "offset") == 0)
        return read_count(value, INT32_MAX, &out->offset, err);
    if (strcmp(name, "members_offset") == 0)
        return read_count(value, INT32_MAX, &out->members_offset, err);
    if (strcmp(name, "limit") == 0)
        return read_count(value, LIMIT_MAX, &out->limit, err);
    return fail(err, ERR_INVALID_REQUEST, "is not a parameter");
}

bool query_parse(const char *text, struct query *out, struct error *err)
{
    struct evkeyvalq parameters;
    bool ok = true;

    *out = (struct query){.limit = LIMIT_DEFAULT};
    if (evhttp_parse_query_str(text, &parameters) != 0)
        return fail(err, ERR_INVALID_REQUEST, "the query must be name=value, joined by &");
    for (struct evkeyval *each = parameters.tqh_first; ok && each; each = each->next.tqe_next) {
        ok = read_parameter(each->key, each->value, out, err);
        if (!ok)
            error_prefix(err, "%.40s", each->key);
    }
    evhttp_clear_headers(&parameters);
    return ok;
}

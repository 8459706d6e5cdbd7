#include "common/base/topic_name.h"

#include <ctype.h>

bool topic_name_check(struct slice name, struct error *err)
{
    if (name.len == 0 || name.len > TOPIC_NAME_MAX)
        return fail(err, ERR_INVALID_TOPIC_EXCEPTION,
                    "a topic name has 1 to %d characters, and this one has %zu", TOPIC_NAME_MAX,
                    name.len);
    if (slice_is(name, ".") || slice_is(name, ".."))
        return fail(err, ERR_INVALID_TOPIC_EXCEPTION, "a topic cannot be named '.' or '..'");
    for (size_t i = 0; i < name.len; i++) {
        uint8_t c = name.data[i];
        if (!isalnum(c) && c != '.' && c != '_' && c != '-')
            return fail(err, ERR_INVALID_TOPIC_EXCEPTION,
                        "topic name '%.*s' may hold only ASCII letters, digits, '.', '_' and '-'",
                        SLICE_ARGS(name));
    }
    return true;
}

bool topic_name_is_internal(struct slice name)
{
    return slice_is(name, TOPIC_CONSUMER_OFFSETS) || slice_is(name, TOPIC_TRANSACTION_STATE);
}

/* query.h - What a request of the JSON API asks for, after its question mark. */
#pragma once

#include "common/base/error.h"

enum {
    QUERY_TEXT_MAX_BYTES = 1023
};

struct query {
    char search[QUERY_TEXT_MAX_BYTES + 1];
    char key[QUERY_TEXT_MAX_BYTES + 1];
    bool unhealthy;
    size_t offset, members_offset, limit;
};

/* `text` may be NULL. Fails, naming the parameter, for one that is unknown or has a bad value. */
bool query_parse(const char *text, struct query *out, struct error *err);

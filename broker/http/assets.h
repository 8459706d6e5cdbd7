/* assets.h - The files of the status page, which are part of the program. */
#pragma once

#include "common/base/slice.h"

struct asset {
    const char *path; /* As in a request. */
    const char *type;
    const uint8_t *start, *end;
};

/* NULL if there is none. */
const struct asset *asset_find(const char *path);

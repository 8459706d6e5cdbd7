/* overrides.h - Settings by name, as a topic or a broker has them on top of its defaults.
 *
 * Owns:   its strings. Zeroed, it is empty.
 * Thread: one at a time.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/slice.h"

struct override {
    char *name;
    char *value; /* NULL only in what was read from ZooKeeper and has yet to be checked. */
};

struct overrides {
    struct override *items;
    size_t count;
    size_t capacity;
};

/* NULL if there is none. `overrides` may be NULL too. */
const struct override *overrides_find(const struct overrides *overrides, struct slice name);

void overrides_set(struct overrides *overrides, struct slice name, struct slice value);
void overrides_remove(struct overrides *overrides, struct slice name);
struct overrides overrides_copy(const struct overrides *overrides);

/* Whatever their order. */
bool overrides_equal(const struct overrides *a, const struct overrides *b);

void overrides_free(struct overrides *overrides);

/* overrides.c - A short list, searched from the front. */
#include "common/config/overrides.h"

static size_t index_of(const struct overrides *overrides, struct slice name)
{
    size_t i = 0;

    while (i < overrides->count && !slice_is(name, overrides->items[i].name))
        i++;
    return i;
}

const struct override *overrides_find(const struct overrides *overrides, struct slice name)
{
    if (overrides == NULL)
        return NULL;

    size_t i = index_of(overrides, name);
    return i < overrides->count ? &overrides->items[i] : NULL;
}

void overrides_set(struct overrides *overrides, struct slice name, struct slice value)
{
    size_t i = index_of(overrides, name);
    char *copy = slice_dup(value);

    if (i == overrides->count)
        VEC_PUSH(*overrides, (struct override){.name = slice_dup(name)});
    free(overrides->items[i].value);
    overrides->items[i].value = copy;
}

void overrides_remove(struct overrides *overrides, struct slice name)
{
    size_t i = index_of(overrides, name);

    if (i == overrides->count)
        return;
    free(overrides->items[i].name);
    free(overrides->items[i].value);
    overrides->count--;
    memmove(&overrides->items[i], &overrides->items[i + 1],
            (overrides->count - i) * sizeof *overrides->items);
}

struct overrides overrides_copy(const struct overrides *overrides)
{
    struct overrides copy = {0};

    EACH(item, *overrides)
        VEC_PUSH(copy, (struct override){xstrdup(item->name), slice_dup(slice_of(item->value))});
    return copy;
}

bool overrides_equal(const struct overrides *a, const struct overrides *b)
{
    EACH(item, *a) {
        const struct override *other = overrides_find(b, slice_of(item->name));

        if (other == NULL || (item->value == NULL) != (other->value == NULL) ||
            !slice_equal(slice_of(item->value), slice_of(other->value)))
            return false;
    }
    return a->count == b->count;
}

void overrides_free(struct overrides *overrides)
{
    EACH(item, *overrides) {
        free(item->name);
        free(item->value);
    }
    VEC_FREE(*overrides);
}

#include "common/base/slice.h"

#include "common/base/alloc.h"

char *slice_dup(struct slice slice)
{
    if (slice.data == NULL)
        return NULL;
    char *copy = memcpy(xmalloc(slice.len + 1), slice.data, slice.len);
    copy[slice.len] = '\0';
    return copy;
}

bool slice_to_int64(struct slice text, int64_t *out)
{
    bool has_sign = text.len > 0 && (text.data[0] == '-' || text.data[0] == '+');
    int sign = has_sign && text.data[0] == '-' ? -1 : 1;
    int64_t value = 0;

    if (text.len == (size_t)has_sign)
        return false;
    for (size_t i = has_sign; i < text.len; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, sign * digit, &value))
            return false;
    }
    *out = value;
    return true;
}

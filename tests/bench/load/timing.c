#include "tests/bench/load/timing.h"

#include <inttypes.h>
#include <stdio.h>

static int compare_int64(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a;
    int64_t right = *(const int64_t *)b;

    return (left > right) - (left < right);
}

/* By nearest rank. */
static int64_t percentile(const struct delays *sorted, size_t percent)
{
    return sorted->ns.count == 0 ? 0
                                 : sorted->ns.items[(sorted->ns.count * percent + 99) / 100 - 1];
}

void delays_print(struct delays *delays, const char *name)
{
    if (delays->ns.count > 0)
        qsort(delays->ns.items, delays->ns.count, sizeof *delays->ns.items, compare_int64);
    printf("\"%s_p50_ns\": %" PRId64 ", \"%s_p99_ns\": %" PRId64 ", ", name, percentile(delays, 50),
           name, percentile(delays, 99));
}

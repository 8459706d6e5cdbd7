#include "common/base/metrics.h"

#include "common/base/alloc.h"

enum {
    CACHE_LINE_BYTES = 64
};

/* A thread's share. It outlives the thread, or the counters would fall. */
struct sheet {
    struct sheet *next;
    char before[CACHE_LINE_BYTES];
    tally numbers[METRIC_COUNT];
    char after[CACHE_LINE_BYTES];
};

const struct metric metric_table[METRIC_COUNT] = {
#define METRIC(id, name, kind, labels, doc) {"rookery_" name, METRIC_KIND_##kind, labels, doc},
#include "common/base/metrics.def"
#undef METRIC
};

static struct sheet *_Atomic sheets;
static _Thread_local struct sheet *own;

const char *metric_type(const struct metric *metric)
{
    if (metric->kind == METRIC_KIND_HISTOGRAM)
        return "histogram";
    if (metric->kind == METRIC_KIND_COUNTER || metric->kind == METRIC_KIND_SAMPLED_COUNTER)
        return "counter";
    return "gauge";
}

void metric_add(enum metric_id id, int64_t amount)
{
    if (own == NULL) {
        own = xcalloc(1, sizeof *own);
        own->next = sheets;
        while (!atomic_compare_exchange_weak(&sheets, &own->next, own))
            continue;
    }
    tally_add(&own->numbers[id], amount);
}

int64_t metric_read(enum metric_id id)
{
    int64_t sum = 0;

    for (struct sheet *sheet = sheets; sheet != NULL; sheet = sheet->next)
        sum += atomic_load_explicit(&sheet->numbers[id], memory_order_relaxed);
    return sum;
}

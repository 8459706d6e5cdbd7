/* metrics.h - The table of metrics, and the numbers that code moves as things happen.
 *
 * Thread: any. Each adds to a tally of its own, so counting takes no lock and shares no cache line.
 */
#pragma once

#include "common/base/macros.h"

#include <stdatomic.h>

enum metric_kind {
    METRIC_KIND_COUNTER,
    METRIC_KIND_GAUGE,
    METRIC_KIND_SAMPLED_COUNTER,
    METRIC_KIND_SAMPLED_GAUGE,
    METRIC_KIND_HISTOGRAM,
};

enum metric_id {
#define METRIC(id, name, kind, labels, doc) METRIC_##id,
#include "common/base/metrics.def"
#undef METRIC
    METRIC_COUNT
};

struct metric {
    const char *name;
    enum metric_kind kind;
    const char *labels; /* Their names, with commas between. */
    const char *doc;
};

extern const struct metric metric_table[METRIC_COUNT];

/* Prometheus's word for it. */
const char *metric_type(const struct metric *metric);

/* A number that one thread writes and any may read. */
typedef _Atomic int64_t tally;

/* Not an atomic addition, which would lock the bus for a race that cannot happen. */
static inline void tally_add(tally *number, int64_t amount)
{
    atomic_store_explicit(number, atomic_load_explicit(number, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

/* A gauge may be raised on one thread and lowered on another. */
void metric_add(enum metric_id id, int64_t amount);

/* The sum over all threads. It is cheap enough to ask every second. */
int64_t metric_read(enum metric_id id);

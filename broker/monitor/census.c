#include "broker/monitor/census.h"

struct census *census_new(void)
{
    struct census *census = xcalloc(1, sizeof *census);

    census->references = 1;
    return census;
}

struct census *census_retain(struct census *census)
{
    census->references++;
    return census;
}

void census_release(struct census *census)
{
    if (census == NULL || --census->references > 0)
        return;
    if (census->cluster != NULL)
        cluster_release(census->cluster);
    EACH(arena, census->group_arenas)
        arena_free(arena);
    VEC_FREE(census->group_arenas);
    arena_free(&census->arena);
    free(census);
}

const struct partition_report *census_partition(const struct census *census, struct slice topic,
                                                int32_t index)
{
    struct partition_report key = {.topic = topic, .index = index};

    if (census->led.count == 0)
        return NULL;
    return bsearch(&key, census->led.items, census->led.count, sizeof key, partition_report_order);
}

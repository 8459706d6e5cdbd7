/* view_partitions.c - /api/partitions. */
#include "broker/http/views.h"

#include <stdio.h>

static const char *const condition_names[CONDITION_COUNT] = {
    [CONDITION_OFFLINE] = "offline",
    [CONDITION_BELOW_MINIMUM] = "below_minimum",
    [CONDITION_UNDER_REPLICATED] = "under_replicated",
    [CONDITION_HEALTHY] = "healthy",
};

static json_t *describe_replica(const struct picture *picture,
                                const struct pictured_partition *partition, int32_t id)
{
    bool online = cluster_broker(picture->cluster, id) != NULL &&
                  !cluster_ids_contain(partition->state->offline_replicas, id);

    return json_pack("{si sb so}", "broker", id, "online", online, "end_offset",
                     view_number(picture_end_offset(partition, id)));
}

static json_t *describe(const struct picture *picture, const struct pictured_partition *partition)
{
    const struct cluster_partition *state = partition->state;
    const struct status_partition *offsets = partition->offsets;
    json_t *out = json_object(), *isr = json_array(), *osr = json_array(), *replicas = json_array();

    EACH(id, state->replicas) {
        json_array_append_new(cluster_ids_contain(state->isr, *id) ? isr : osr, json_integer(*id));
        json_array_append_new(replicas, describe_replica(picture, partition, *id));
    }
    PUT(out, "topic", view_text(partition->topic));
    PUT(out, "partition", json_integer(partition->index));
    PUT(out, "state", json_string(condition_names[partition->condition]));
    PUT(out, "leader", view_number(state->leader));
    PUT(out, "leader_epoch", json_integer(state->leader_epoch));
    PUT(out, "isr", isr);
    PUT(out, "osr", osr);
    PUT(out, "min_isr", view_number(offsets ? offsets->min_isr : -1));
    PUT(out, "start_offset", view_number(offsets ? offsets->start_offset : -1));
    PUT(out, "high_watermark", view_number(offsets ? offsets->high_watermark : -1));
    PUT(out, "size_bytes", view_number(offsets ? offsets->size_bytes : -1));
    PUT(out, "replicas", replicas);
    return out;
}

static bool matches(const struct query *query, const struct pictured_partition *partition)
{
    char name[300];

    if (query->unhealthy && partition->condition == CONDITION_HEALTHY)
        return false;
    if (query->search[0] == '\0')
        return true;
    snprintf(name, sizeof name, "%.*s-%d", SLICE_ARGS(partition->topic), partition->index);
    return view_matches(query, slice_of(name));
}

json_t *view_partitions(const struct picture *picture, const struct query *query)
{
    struct page page = page_start(query->offset, query->limit);

    EACH(partition, picture->partitions)
        if (matches(query, partition) && page_wants_next(&page))
            json_array_append_new(page.items, describe(picture, partition));
    return page_finish(&page);
}

/* view_groups.c - /api/groups, and /api/group for the members and offsets of one. */
#include "broker/http/views.h"

#include "common/zk/names.h"

static json_t *describe_rebalance(const struct status_group *group)
{
    if (group->rebalance_reason.data == NULL)
        return json_null();
    return json_pack("{sI so}", "time_ms", (json_int_t)group->rebalance_at_ms, "reason",
                     view_text(group->rebalance_reason));
}

static json_t *summarize(const struct pictured_group *pictured)
{
    const struct status_group *group = pictured->status;
    struct arena arena = {0};
    json_t *out = json_object();

    PUT(out, "id", view_text(group->id));
    PUT(out, "key", json_string(znode_name_encode(group->id, &arena)));
    PUT(out, "state", view_text(group->state));
    PUT(out, "coordinator", json_integer(pictured->coordinator));
    PUT(out, "generation", json_integer(group->generation));
    PUT(out, "protocol_type",
        group->protocol_type.len > 0 ? view_text(group->protocol_type) : json_null());
    PUT(out, "protocol", view_text(group->protocol));
    PUT(out, "members", json_integer((json_int_t)group->members.count));
    PUT(out, "lag", view_number(group->lag));
    PUT(out, "rebalance", describe_rebalance(group));
    arena_free(&arena);
    return out;
}

static bool matches(const struct query *query, const struct status_group *group)
{
    if (view_matches(query, group->id))
        return true;
    EACH(topic, group->topics)
        if (view_matches(query, *topic))
            return true;
    EACH(member, group->members)
        if (view_matches(query, member->client_id) || view_matches(query, member->host) ||
            view_matches(query, member->instance_id))
            return true;
    return false;
}

json_t *view_groups(const struct picture *picture, const struct query *query)
{
    struct page page = page_start(query->offset, query->limit);

    EACH(group, picture->groups)
        if (matches(query, group->status) && page_wants_next(&page))
            json_array_append_new(page.items, summarize(group));

    json_t *out = page_finish(&page);
    PUT(out, "complete", json_boolean(picture->groups_whole));
    return out;
}

static json_t *list_members(const struct status_group *group, const struct query *query)
{
    struct page page = page_start(query->members_offset, query->limit);

    EACH(member, group->members) {
        if (!page_wants_next(&page))
            continue;

        json_t *out = json_object();
        PUT(out, "id", view_text(member->id));
        PUT(out, "instance_id", view_text(member->instance_id));
        PUT(out, "client_id", view_text(member->client_id));
        PUT(out, "host", view_text(member->host));
        PUT(out, "partitions", json_integer(member->partitions));
        PUT(out, "lag", view_number(member->lag));
        json_array_append_new(page.items, out);
    }
    return page_finish(&page);
}

static json_t *list_offsets(const struct status_group *group, const struct query *query)
{
    struct page page = page_start(query->offset, query->limit);

    EACH(offset, group->offsets) {
        if (!page_wants_next(&page))
            continue;

        bool owned = offset->member >= 0 && (size_t)offset->member < group->members.count;
        json_t *out = json_object();
        PUT(out, "topic", view_text(offset->topic));
        PUT(out, "partition", json_integer(offset->index));
        PUT(out, "member",
            owned ? view_text(group->members.items[offset->member].id) : json_null());
        PUT(out, "committed", view_number(offset->committed));
        PUT(out, "high_watermark", view_number(offset->high_watermark));
        PUT(out, "lag", view_number(offset->lag));
        json_array_append_new(page.items, out);
    }
    return page_finish(&page);
}

json_t *view_group(const struct picture *picture, const struct query *query)
{
    struct arena arena = {0};
    json_t *out = NULL;

    EACH(each, picture->groups)
        if (out == NULL && each->status->detailed &&
            strcmp(znode_name_encode(each->status->id, &arena), query->key) == 0)
            out = json_pack("{so so so}", "group", summarize(each), "members",
                            list_members(each->status, query), "offsets",
                            list_offsets(each->status, query));
    arena_free(&arena);
    return out;
}

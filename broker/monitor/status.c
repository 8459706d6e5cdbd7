#include "broker/monitor/status.h"

#include "common/protocol/codec.h"
#include "common/zk/names.h"

/* What groups, members and offsets may take together. With the partitions, the entries are within
 * what the codec takes. Clients choose the names, so their bytes are bounded too. */
struct room {
    size_t entries, text_bytes;
};

static const struct room group_room = {100000, 16 << 20};

static struct status_partition describe_partition(const struct partition_report *report,
                                                  struct arena *arena)
{
    size_t count = report->replicas.count;
    struct status_partition out = {
        .topic = report->topic,
        .index = report->index,
        .start_offset = report->start_offset,
        .high_watermark = report->high_watermark,
        .size_bytes = report->size_bytes,
        .min_isr = report->min_isr,
        .replicas = {arena_array(arena, count, sizeof(int32_t)), count},
        .end_offsets = {arena_array(arena, count, sizeof(int64_t)), count},
    };

    for (size_t i = 0; i < count; i++) {
        out.replicas.items[i] = report->replicas.items[i].id;
        out.end_offsets.items[i] = report->replicas.items[i].end_offset;
        out.moving |= !report->replicas.items[i].in_sync && !report->under_replicated;
    }
    return out;
}

static int compare_members(const void *a, const void *b)
{
    return slice_compare(((const struct status_member *)a)->id,
                         ((const struct status_member *)b)->id);
}

static int compare_offsets(const void *a, const void *b)
{
    const struct status_offset *x = a, *y = b;
    int order = slice_compare(x->topic, y->topic);

    return order != 0 ? order : (x->index > y->index) - (x->index < y->index);
}

static struct status_member_list list_members(const struct group_report *report,
                                              struct arena *arena)
{
    struct status_member_list list = MESSAGE_LIST(arena, status_member, report->members.count);
    struct status_member *out = list.items;

    EACH(member, report->members)
        *out++ = (struct status_member){.id = member->id,
                                        .instance_id = member->instance_id,
                                        .client_id = member->client_id,
                                        .host = member->host};
    qsort(list.items, list.count, sizeof *list.items, compare_members);
    return list;
}

static struct string_list list_topics(const struct census_group *group, struct arena *arena)
{
    VEC(struct slice) topics = {0};

    EACH(offset, group->offsets)
        if (topics.count == 0 || !slice_equal(topics.items[topics.count - 1], offset->topic))
            VEC_PUSH(topics, offset->topic);

    struct string_list list = {NULL, topics.count};
    if (topics.count > 0)
        list.items = arena_memdup(arena, topics.items, topics.count * sizeof *topics.items);
    VEC_FREE(topics);
    return list;
}

/* One row for each partition that has a committed offset or an owner. */
static struct status_offset_list list_offsets(const struct census_group *group,
                                              struct status_member_list members,
                                              struct arena *arena)
{
    struct status_offset_list list =
        MESSAGE_LIST(arena, status_offset, group->offsets.count + group->report->owners.count);

    list.count = 0;
    EACH(in, group->offsets)
        list.items[list.count++] = (struct status_offset){
            in->topic, in->partition, -1, in->committed, in->high_watermark, in->lag};
    EACH(owner, group->report->owners) {
        struct status_offset wanted = {owner->topic, owner->partition, -1, -1, -1, -1};
        struct status_member *member =
            bsearch(&(struct status_member){.id = owner->member_id}, members.items, members.count,
                    sizeof *members.items, compare_members);
        if (member == NULL)
            continue;

        struct status_offset *row =
            bsearch(&wanted, list.items, group->offsets.count, sizeof wanted, compare_offsets);
        if (row == NULL) {
            row = &list.items[list.count++];
            *row = wanted;
        }
        row->member = (int32_t)(member - members.items);
        member->partitions++;
        member->lag += MAX(row->lag, 0);
    }
    qsort(list.items, list.count, sizeof *list.items, compare_offsets);
    return list;
}

static bool is_among(struct string_list keys, struct slice group_id, struct arena *arena)
{
    const char *key = keys.count > 0 ? znode_name_encode(group_id, arena) : "";

    EACH(wanted, keys)
        if (slice_is(*wanted, key))
            return true;
    return false;
}

static struct status_group describe_group(const struct census_group *group, struct arena *arena)
{
    const struct group_report *report = group->report;
    struct status_group out = {
        .id = report->id,
        .state = slice_of(report->state),
        .generation = report->generation,
        .protocol_type = report->protocol_type,
        .protocol = report->protocol_name,
        .lag = -1,
        .rebalance_reason = report->rebalance_reason,
        .rebalance_at_ms = report->rebalance_at_ms,
        .topics = list_topics(group, arena),
        .members = list_members(report, arena),
    };

    EACH(offset, group->offsets)
        if (offset->lag >= 0)
            out.lag = group->lag;
    return out;
}

static bool take_room(struct room *left, struct room needed)
{
    if (needed.entries > left->entries || needed.text_bytes > left->text_bytes)
        return false;
    left->entries -= needed.entries;
    left->text_bytes -= needed.text_bytes;
    return true;
}

static struct room room_for_group(const struct status_group *group)
{
    struct room room = {1 + group->topics.count + group->members.count,
                        group->id.len + group->protocol_type.len + group->protocol.len +
                            group->rebalance_reason.len};

    EACH(topic, group->topics)
        room.text_bytes += topic->len;
    EACH(member, group->members)
        room.text_bytes +=
            member->id.len + member->instance_id.len + member->client_id.len + member->host.len;
    return room;
}

/* As many offsets as there is room for. Returns whether that is all of them. */
static bool add_details(const struct census_group *group, struct room *left, struct arena *arena,
                        struct status_group *out)
{
    struct status_offset_list all = list_offsets(group, out->members, arena);

    out->detailed = true;
    out->offsets.items = all.items;
    EACH(offset, all) {
        if (!take_room(left, (struct room){1, offset->topic.len}))
            return false;
        out->offsets.count++;
    }
    return true;
}

struct opened_group {
    const struct census_group *group;
    struct status_group *described;
};

/* Details come last, so that opening a group takes none off the list. */
static void describe_groups(const struct census *census, struct string_list detailed,
                            struct arena *arena, struct report_status_response *out)
{
    struct room left = group_room;
    VEC(struct opened_group) opened = {0};

    out->groups = MESSAGE_LIST(arena, status_group, MIN(census->groups.count, left.entries));
    out->groups.count = 0;
    out->groups_whole = census->groups_whole;
    EACH(group, census->groups) {
        struct status_group described = describe_group(group, arena);

        if (!take_room(&left, room_for_group(&described))) {
            out->groups_whole = false;
            continue;
        }
        if (is_among(detailed, group->report->id, arena))
            VEC_PUSH(opened, (struct opened_group){group, &out->groups.items[out->groups.count]});
        out->groups.items[out->groups.count++] = described;
    }
    EACH(each, opened)
        out->groups_whole &= add_details(each->group, &left, arena, each->described);
    VEC_FREE(opened);
}

static void describe_disks(const struct census *census, struct report_status_response *out)
{
    double least_share = 2;

    EACH(topic, census->topics)
        out->size_bytes += topic->size_bytes;
    EACH(dir, census->dirs) {
        double free_share = (double)dir->free_bytes / (double)MAX(dir->size_bytes, 1);

        if (dir->size_bytes > 0 && free_share < least_share) {
            least_share = free_share;
            out->disk_total_bytes = dir->size_bytes;
            out->disk_free_bytes = dir->free_bytes;
        }
    }
}

struct report_status_response *status_of_census(const struct census *census,
                                                struct string_list detailed_groups,
                                                struct arena *arena)
{
    struct report_status_response *out = MESSAGE_NEW(arena, report_status_response);

    out->uptime_ms = census->taken_at_ms - census->started_at_ms;
    out->partitions = MESSAGE_LIST(arena, status_partition, census->led.count);
    for (size_t i = 0; i < census->led.count; i++)
        out->partitions.items[i] = describe_partition(&census->led.items[i], arena);
    describe_groups(census, detailed_groups, arena, out);
    describe_disks(census, out);
    return out;
}

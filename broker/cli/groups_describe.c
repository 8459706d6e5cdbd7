/* groups_describe.c - `rookery groups describe`. */
#include "broker/cli/groups.h"
#include "common/protocol/versioned.h"

enum {
    /* Enough for a leader that has just moved. A partition that stays offline is shown as such. */
    LOG_END_ATTEMPTS = 3
};

struct member {
    const struct described_member *described;
    struct topic_partitions_list assigned;
};

struct picture {
    const struct described_group *group;
    bool consumes; /* Only then do its assignments name partitions. */
    struct {
        struct member *items;
        size_t count;
    } members;

    struct partition_set set;
    const struct described_member **owners; /* One of each for each partition. */
    int64_t *offsets;
    int64_t *log_ends;
};

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;

    return slice_compare(a->described->member_id, b->described->member_id);
}

static void read_members(struct picture *picture, struct arena *arena)
{
    struct described_member_list described = picture->group->members;
    struct member *members = arena_array(arena, described.count, sizeof *members);

    for (size_t i = 0; i < described.count; i++) {
        members[i].described = &described.items[i];
        if (picture->consumes)
            members[i].assigned =
                consumer_assigned_partitions(described.items[i].assignment, arena);
        EACH(topic, members[i].assigned)
            EACH(index, topic->partitions)
                VEC_PUSH(picture->set, (struct partition_name){topic->name, *index});
    }
    qsort(members, described.count, sizeof *members, compare_members);
    picture->members.items = members;
    picture->members.count = described.count;
}

static void find_owners(struct picture *picture, struct arena *arena)
{
    picture->owners = arena_array(arena, picture->set.count, sizeof *picture->owners);
    EACH(member, picture->members)
        EACH(topic, member->assigned)
            EACH(index, topic->partitions)
                picture->owners[partitions_find(&picture->set, topic->name, *index)] =
                    member->described;
}

/* Kafka puts a slash before the address. */
static json_t *host_of(const struct described_member *member)
{
    struct slice host = member->client_host;

    if (host.len > 0 && host.data[0] == '/')
        host = (struct slice){host.data + 1, host.len - 1};
    return output_text(host);
}

static json_t *member_rows(const struct picture *picture)
{
    json_t *rows = json_array();

    EACH(member, picture->members) {
        const struct described_member *described = member->described;
        int64_t owned = picture->consumes ? 0 : -1;

        EACH(topic, member->assigned)
            owned += (int64_t)topic->partitions.count;
        json_array_append_new(
            rows, json_pack("{so so so so so}", "member", output_name(described->member_id),
                            "instance", output_text(described->instance_id), "client",
                            output_text(described->client_id), "host", host_of(described),
                            "partitions", output_count(owned)));
    }
    return rows;
}

static json_t *partition_rows(const struct picture *picture)
{
    json_t *rows = json_array();

    for (size_t i = 0; i < picture->set.count; i++) {
        struct partition_name name = picture->set.items[i];
        const struct described_member *owner = picture->owners[i];
        int64_t offset = picture->offsets[i], log_end = picture->log_ends[i];

        json_array_append_new(
            rows,
            json_pack("{so si so so so so so}", "topic", output_name(name.topic), "partition",
                      name.index, "offset", output_count(offset), "log_end", output_count(log_end),
                      "lag",
                      offset >= 0 && log_end >= 0 ? json_integer(log_end - offset) : json_null(),
                      "owner", owner ? output_name(owner->member_id) : json_null(), "host",
                      owner ? host_of(owner) : json_null()));
    }
    return rows;
}

static bool describe(struct invocation *invocation, struct slice name, json_t *rows,
                     struct error *err)
{
    struct client *client = invocation->client;
    struct arena *arena = &invocation->arena;
    int32_t coordinator_id;
    const struct described_group *group = group_ask_state(client, name, &coordinator_id, err);

    if (group == NULL)
        return false;
    if (slice_is(group->state, GROUP_STATE_ABSENT))
        return fail(err, ERR_GROUP_ID_NOT_FOUND, "it does not exist");
    const struct offset_fetch_response *committed = group_ask_offsets(client, name, err);
    if (committed == NULL)
        return false;

    struct picture picture = {.group = group,
                              .consumes = slice_is(group->protocol_type, CONSUMER_PROTOCOL_TYPE)};
    struct error gap;
    read_members(&picture, arena);
    group_offsets_collect(committed, &picture.set);
    partitions_sort(&picture.set);
    find_owners(&picture, arena);
    picture.offsets = group_offsets_of(committed, &picture.set, arena);
    if (!partitions_list_offsets(client, &picture.set, TIMESTAMP_LATEST, LOG_END_ATTEMPTS, arena,
                                 &picture.log_ends, &gap))
        output_complain("some lag is unknown, since %s", gap.message);

    json_array_append_new(rows, json_pack("{so so so so si so so}", "group", output_name(name),
                                          "state", output_text(group->state), "type",
                                          output_text(group->protocol_type), "protocol",
                                          output_text(group->protocol_name), "coordinator",
                                          coordinator_id, "partitions", partition_rows(&picture),
                                          "members", member_rows(&picture)));
    VEC_FREE(picture.set);
    return true;
}

static void print_section(const json_t *rows, const char *const *keys)
{
    if (json_array_size(rows) > 0)
        putchar('\n');
    output_table(stdout, rows, keys);
}

static void print_group(json_t *group)
{
    output_rows(false, json_pack("[O]", group),
                COLUMNS("group", "state", "type", "protocol", "coordinator"));
    print_section(json_object_get(group, "partitions"),
                  COLUMNS("topic", "partition", "offset", "log_end", "lag", "owner", "host"));
    print_section(json_object_get(group, "members"),
                  COLUMNS("member", "instance", "client", "host", "partitions"));
}

bool run_groups_describe(struct invocation *invocation, struct error *err)
{
    json_t *groups = json_array();
    bool ok = groups_each(invocation, describe, groups, err);

    if (invocation->given & OPTION(JSON)) {
        output_json(stdout, groups);
    } else {
        for (size_t i = 0; i < json_array_size(groups); i++) {
            fputs(i > 0 ? "\n" : "", stdout);
            print_group(json_array_get(groups, i));
        }
    }
    json_decref(groups);
    return ok;
}

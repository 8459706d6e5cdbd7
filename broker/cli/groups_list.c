/* groups_list.c - `rookery groups list`. */
#include "broker/cli/groups.h"
#include "common/base/topic_name.h"

struct entry {
    const struct listed_group *group;
    int32_t coordinator_id;
};

struct listing {
    VEC(struct entry) entries;
    size_t leaderless; /* Partitions of the offsets topic, whose groups no broker lists. */
};

static struct verdict list_verdict(const void *response)
{
    return (struct verdict){.code = ((const struct list_groups_response *)response)->error_code};
}

static bool ask_every_broker(struct client *client, struct listing *listing, struct error *err)
{
    struct slice offsets_topic = slice_of(TOPIC_CONSUMER_OFFSETS);
    struct list_groups_request everything = {0};
    const struct metadata_response *cluster =
        client_metadata(client, (struct string_list){&offsets_topic, 1}, err);

    if (cluster == NULL)
        return false;
    listing->entries.count = listing->leaderless = 0;
    EACH(topic, cluster->topics)
        EACH(partition, topic->partitions)
            listing->leaderless += partition->leader_id == NO_BROKER;
    EACH(broker, cluster->brokers) {
        struct question question = {.route = TO_BROKER,
                                    .broker_id = broker->node_id,
                                    .api = API_LIST_GROUPS,
                                    .request = &everything,
                                    .verdict = list_verdict};
        const struct list_groups_response *response = client_ask_once(client, &question, err);

        if (response == NULL)
            return false;
        EACH(group, response->groups)
            VEC_PUSH(listing->entries, (struct entry){group, broker->node_id});
    }
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return slice_compare(a->group->group_id, b->group->group_id);
}

static json_t *rows_of(struct entry *entries, size_t count)
{
    json_t *rows = json_array();

    if (count > 0)
        qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++) {
        const struct listed_group *group = entries[i].group;

        /* A group that is moving may be listed by both brokers. */
        if (i > 0 && compare_entries(&entries[i - 1], &entries[i]) == 0)
            continue;
        json_array_append_new(
            rows, json_pack("{so so so si}", "group", output_name(group->group_id), "state",
                            output_text(group->state), "type", output_text(group->protocol_type),
                            "coordinator", entries[i].coordinator_id));
    }
    return rows;
}

bool run_groups_list(struct invocation *invocation, struct error *err)
{
    struct listing listing = {0};
    bool ok;

    /* All over again, since the groups of a broker that failed move to ones already asked. */
    do
        ok = ask_every_broker(invocation->client, &listing, err);
    while (!ok && client_retry(invocation->client, err));

    if (ok)
        output_rows(invocation->given & OPTION(JSON),
                    rows_of(listing.entries.items, listing.entries.count),
                    COLUMNS("group", "state", "type", "coordinator"));
    if (ok && listing.leaderless > 0)
        output_complain("groups may be missing, since " TOPIC_CONSUMER_OFFSETS
                        " is offline in %zu of its partitions",
                        listing.leaderless);
    VEC_FREE(listing.entries);
    return ok;
}

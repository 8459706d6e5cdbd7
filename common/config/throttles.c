/* throttles.c - The settings that slow replication. They exist only in ZooKeeper, so they have rows
 * but no fields. */
#include "common/config/settings.h"
#include "common/config/text.h"

/* clang-format off */
static const struct setting rows[] = {
    {.topic_name = LEADER_THROTTLED_REPLICAS, .type = SETTING_REPLICAS, .initial = "",
     .doc = "The replicas that are throttled when they lead, as `partition:broker` between "
            "commas, or `*`."},
    {.topic_name = FOLLOWER_THROTTLED_REPLICAS, .type = SETTING_REPLICAS, .initial = "",
     .doc = "The replicas that are throttled when they follow, in the same form."},
    {.name = LEADER_THROTTLED_RATE, .type = SETTING_INT64,
     .doc = "Bytes a second that a broker's throttled leaders send to followers that are behind."},
    {.name = FOLLOWER_THROTTLED_RATE, .type = SETTING_INT64,
     .doc = "Bytes a second that a broker's throttled followers fetch while they are behind."},
    {.name = "replica.alter.log.dirs.io.max.bytes.per.second", .type = SETTING_INT64,
     .doc = "Limits moves between a broker's disks, of which Rookery makes none. Kafka's "
            "reassignment tool sets it."},
};
/* clang-format on */

const struct setting_list throttle_settings = {rows, ARRAY_LEN(rows)};

const struct setting *throttle_setting_find(enum config_scope scope, struct slice name)
{
    EACH(setting, throttle_settings) {
        const char *own = scope == SCOPE_TOPIC ? setting->topic_name : setting->name;

        if (own != NULL && slice_is(name, own))
            return setting;
    }
    return NULL;
}

static bool read_id(struct slice text, int64_t *out)
{
    return slice_to_int64(text, out) && text.data[0] >= '0' && *out <= INT32_MAX;
}

static bool read_replica(struct slice item, int64_t *partition, int64_t *broker_id)
{
    struct slice before, after;

    return text_split_last(item, ':', &before, &after) && read_id(before, partition) &&
           read_id(after, broker_id);
}

bool throttled_replicas_check(struct slice list, struct error *err)
{
    int64_t partition, broker_id;

    if (slice_is(list, "*"))
        return true;
    for (struct slice item; text_next_item(&list, &item);)
        if (!read_replica(item, &partition, &broker_id))
            return fail(err, ERR_INVALID_CONFIG,
                        "'%.*s' is not allowed; use partition:broker between commas, such as "
                        "0:1,0:2, or * alone",
                        SLICE_ARGS(text_excerpt(item)));
    return true;
}

bool throttled_replicas_include(struct slice list, int32_t partition, int32_t broker_id)
{
    int64_t listed_partition, listed_broker_id;

    for (struct slice item; text_next_item(&list, &item);)
        if (slice_is(item, "*") || (read_replica(item, &listed_partition, &listed_broker_id) &&
                                    listed_partition == partition && listed_broker_id == broker_id))
            return true;
    return false;
}

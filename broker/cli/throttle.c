#include "broker/cli/throttle.h"

#include "broker/cli/output.h"
#include "broker/cli/resources.h"

#include <inttypes.h>

/* Null values unset. */
static bool edit_topic(struct client *client, struct slice topic, struct slice senders,
                       struct slice receivers, struct error *err)
{
    struct config_edit edits[] = {edit_of(slice_of(LEADER_THROTTLED_REPLICAS), senders),
                                  edit_of(slice_of(FOLLOWER_THROTTLED_REPLICAS), receivers)};

    client_renew_timeout(client);
    return resource_edit(client, resource_of_topic(topic),
                         (struct config_edit_list){edits, ARRAY_LEN(edits)}, false, err) ||
           err->code == ERR_UNKNOWN_TOPIC_OR_PARTITION;
}

/* One broker's failure does not keep the change from the others. */
static bool edit_brokers(struct client *client, const struct survey *survey, struct slice rate,
                         struct arena *arena, struct error *err)
{
    struct config_edit edits[] = {edit_of(slice_of(LEADER_THROTTLED_RATE), rate),
                                  edit_of(slice_of(FOLLOWER_THROTTLED_RATE), rate)};
    bool ok = true;

    EACH(broker, survey->brokers) {
        client_renew_timeout(client);
        ok &= resource_edit(client, resource_of_broker(broker->node_id, arena),
                            (struct config_edit_list){edits, ARRAY_LEN(edits)}, false,
                            ok ? err : &(struct error){0});
    }
    return ok;
}

static void list_replicas(struct buffer *list, int32_t index, struct int32_list ids)
{
    EACH(id, ids)
        buffer_printf(list, "%s%d:%d", list->len > 0 ? "," : "", index, *id);
}

/* A list that is too long for the protocol becomes "all of them". */
static struct slice value_of(const struct buffer *list)
{
    return list->len <= INT16_MAX ? buffer_slice(list) : slice_of("*");
}

static bool throttle_topic(struct client *client, struct move_list moves, struct arena *arena,
                           struct error *err)
{
    struct buffer senders = {0}, receivers = {0};

    EACH(move, moves) {
        const struct surveyed_partition *partition = move->partition;
        struct int32_list old = ids_without(partition->replicas, partition->adding, arena);
        struct int32_list added = ids_without(move->target, old, arena);

        if (added.count == 0)
            continue;
        list_replicas(&senders, partition->name.index, old);
        list_replicas(&receivers, partition->name.index, added);
    }
    bool ok = receivers.len == 0 || edit_topic(client, moves.items[0].partition->name.topic,
                                               value_of(&senders), value_of(&receivers), err);
    buffer_free(&senders);
    buffer_free(&receivers);
    return ok;
}

bool throttle_set(struct client *client, const struct survey *survey, struct move_list moves,
                  int64_t bytes_per_second, struct arena *arena, struct error *err)
{
    size_t first = 0;

    for (size_t end = 1; end <= moves.count; end++) {
        if (end < moves.count && slice_equal(moves.items[end].partition->name.topic,
                                             moves.items[first].partition->name.topic))
            continue;
        if (!throttle_topic(client, (struct move_list){&moves.items[first], end - first}, arena,
                            err))
            return false;
        first = end;
    }
    return edit_brokers(client, survey, arena_printf(arena, "%" PRId64, bytes_per_second), arena,
                        err);
}

static bool is_throttled(struct described_config_list settings)
{
    EACH(setting, settings)
        if (setting->source == SETTING_FROM_TOPIC)
            return true;
    return false;
}

bool throttle_clear(struct client *client, const struct survey *earlier, struct arena *arena,
                    struct error *err)
{
    struct slice keys[] = {slice_of(LEADER_THROTTLED_REPLICAS),
                           slice_of(FOLLOWER_THROTTLED_REPLICAS)},
                 unset = {0};
    struct survey now;

    if (!survey_take(client, MOVES_IF_KNOWN, arena, &now, err))
        return false;
    const struct described_config_list *settings = resources_describe_topics(
        client, now.topics, (struct string_list){keys, ARRAY_LEN(keys)}, arena, err);
    if (settings == NULL)
        return false;
    for (size_t i = 0; i < now.topics.count; i++)
        if (is_throttled(settings[i]) &&
            !edit_topic(client, now.topics.items[i].name, unset, unset, err))
            return false;
    EACH(broker, earlier->brokers)
        if (survey_broker(&now, broker->node_id) == NULL)
            output_complain("broker %d is down; when it is back, unset its " LEADER_THROTTLED_RATE
                            " and " FOLLOWER_THROTTLED_RATE,
                            broker->node_id);
    return edit_brokers(client, &now, unset, arena, err);
}

#include "common/zk/group_znodes.h"

#include "common/zk/json.h"
#include "common/zk/names.h"

enum {
    TEXT_MAX_BYTES = 255,
    REASON_MAX_BYTES = 500,
    SUBSCRIPTION_MAX_BYTES = 1000,
};

static const char *const causes[] = {
    [CAUSE_MEMBER] = "member",
    [CAUSE_TOPIC] = "topic",
    [CAUSE_OPERATOR] = "operator",
};

static json_t *describe_rebalance(const struct rebalance *rebalance, struct arena *arena)
{
    return json_pack("{si si ss ss?}", "version", 1, "generation", rebalance->generation, "cause",
                     causes[rebalance->cause], "reason",
                     znode_printable(rebalance->reason, REASON_MAX_BYTES, arena));
}

struct slice rebalance_request_encode(const struct rebalance *request, struct arena *arena)
{
    return znode_json_finish(describe_rebalance(request, arena), arena);
}

struct slice rebalance_trigger_encode(const struct rebalance *request, int32_t controller_id,
                                      int64_t timestamp_ms, struct arena *arena)
{
    json_t *root = describe_rebalance(request, arena);

    json_object_set_new(root, "when", znode_json_time(timestamp_ms));
    json_object_set_new(root, "controller", json_integer(controller_id));
    return znode_json_finish(root, arena);
}

static bool decode_rebalance(const json_t *root, struct arena *arena, struct rebalance *out,
                             struct error *err)
{
    struct slice reason = znode_json_text(json_object_get(root, "reason"));

    out->reason = slice_of(znode_printable(reason, REASON_MAX_BYTES, arena));
    if (!znode_json_int32(json_object_get(root, "generation"), INT32_MIN, &out->generation))
        return malformed(err, "it has no \"generation\"");
    for (size_t i = 0; i < ARRAY_LEN(causes); i++) {
        if (slice_is(znode_json_text(json_object_get(root, "cause")), causes[i])) {
            out->cause = (enum rebalance_cause)i;
            return true;
        }
    }
    return malformed(err, "its \"cause\" is not member, topic or operator");
}

bool rebalance_decode(struct slice data, struct arena *arena, struct rebalance *out,
                      struct error *err)
{
    json_t *root = znode_json_parse(data, err);
    bool ok = root != NULL && decode_rebalance(root, arena, out, err);

    json_decref(root);
    return ok;
}

struct slice group_znode_encode(const struct group_znode *group, struct arena *arena)
{
    json_t *root =
        json_pack("{si ss si ss? ss? si sI}", "version", 1, "state", group->state, "generation",
                  group->generation, "protocol_type",
                  znode_printable(group->protocol_type, TEXT_MAX_BYTES, arena), "protocol",
                  znode_printable(group->protocol_name, TEXT_MAX_BYTES, arena), "coordinator",
                  group->coordinator_id, "members", (json_int_t)group->member_count);

    if (group->summary_only)
        json_object_set_new(root, "summary_only", json_true());
    return znode_json_finish(root, arena);
}

struct slice member_znode_encode(const struct member_znode *member, struct arena *arena)
{
    json_t *topics = json_array();
    size_t listed = 0;

    for (size_t bytes = 0; listed < member->topic_count && bytes < SUBSCRIPTION_MAX_BYTES;) {
        const char *name = znode_name_encode(member->topics[listed++], arena);
        json_array_append_new(topics, json_string(name));
        bytes += strlen(name) + strlen("\"\",");
    }
    json_t *root = json_pack("{si ss? ss? ss* so}", "version", 1, "client_id",
                             znode_printable(member->client_id, TEXT_MAX_BYTES, arena), "host",
                             znode_printable(member->host, TEXT_MAX_BYTES, arena), "instance_id",
                             znode_printable(member->instance_id, TEXT_MAX_BYTES, arena),
                             "subscription", topics);
    if (listed < member->topic_count)
        json_object_set_new(root, "more_topics",
                            json_integer((json_int_t)(member->topic_count - listed)));
    if (member->is_leader)
        json_object_set_new(root, "leader", json_true());
    return znode_json_finish(root, arena);
}

bool group_znode_is_ours(struct slice data)
{
    struct error err;
    json_t *root = znode_json_parse(data, &err);
    bool ours = json_is_string(json_object_get(root, "state")) &&
                json_is_integer(json_object_get(root, "generation")) &&
                json_is_integer(json_object_get(root, "coordinator"));

    json_decref(root);
    return ours;
}

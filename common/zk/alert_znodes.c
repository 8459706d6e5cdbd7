#include "common/zk/alert_znodes.h"

#include "common/zk/id_lists.h"
#include "common/zk/names.h"

enum {
    SUBJECT_MAX_BYTES = 300,
    MESSAGE_MAX_BYTES = 700,
};

static const struct {
    const char *name;
    bool critical;
} kinds[ALERT_KIND_COUNT] = {
    [ALERT_OFFLINE] = {"partition-offline", true},
    [ALERT_BELOW_MINIMUM] = {"below-min-isr", true},
    [ALERT_DIRECTORY_LOST] = {"directory-lost", true},
    [ALERT_DIRECTORY_FULL] = {"directory-full", true},
    [ALERT_UNCLEAN_ELECTION] = {"unclean-election", true},
    [ALERT_ZOOKEEPER_AWAY] = {"zookeeper-away", true},
    [ALERT_BROKER_LOST] = {"broker-lost", false},
    [ALERT_UNDER_REPLICATED] = {"under-replicated", false},
    [ALERT_LOG_DAMAGED] = {"log-damaged", false},
    [ALERT_STUCK_TRANSACTION] = {"stuck-transaction", false},
    [ALERT_REJECTED_EDIT] = {"rejected-edit", false},
};

const char *alert_kind_name(enum alert_kind kind)
{
    return kinds[kind].name;
}

const char *alert_severity(enum alert_kind kind)
{
    return kinds[kind].critical ? "critical" : "warning";
}

static const char *copy_text(const char *text, struct arena *arena)
{
    return (const char *)arena_copy(arena, slice_of(text)).data;
}

struct alert alert_make(enum alert_kind kind, int32_t by, struct slice subject,
                        struct slice message, struct arena *arena)
{
    const char *tail = znode_name_encode(subject, arena);
    struct slice name = by == ALERT_BY_CONTROLLER
                            ? arena_printf(arena, "%s:%s", kinds[kind].name, tail)
                            : arena_printf(arena, "%s@%d:%s", kinds[kind].name, by, tail);

    return (struct alert){.name = (const char *)name.data,
                          .kind = kind,
                          .by = by,
                          .subject = znode_printable(subject, SUBJECT_MAX_BYTES, arena),
                          .message = znode_printable(message, MESSAGE_MAX_BYTES, arena)};
}

struct alert alert_copy(const struct alert *alert, struct arena *arena)
{
    struct alert copy = *alert;

    copy.name = copy_text(alert->name, arena);
    copy.subject = copy_text(alert->subject, arena);
    copy.message = copy_text(alert->message, arena);
    return copy;
}

bool alert_pile_admits(struct alert_pile *pile, enum alert_kind kind)
{
    return ++pile->counts[kind] <= ALERTS_PER_KIND_MAX;
}

void alert_pile_add(struct alert_pile *pile, enum alert_kind kind, struct slice subject,
                    struct slice message)
{
    VEC_PUSH(pile->alerts, alert_make(kind, pile->by, subject, message, pile->arena));
}

struct alert_list alert_pile_finish(struct alert_pile *pile)
{
    for (enum alert_kind kind = 0; kind < ALERT_KIND_COUNT; kind++)
        if (pile->counts[kind] > ALERTS_PER_KIND_MAX)
            alert_pile_add(pile, kind, slice_of(ALERT_SUBJECT_MORE),
                           arena_printf(pile->arena, "%zu more %s alerts are not shown",
                                        pile->counts[kind] - ALERTS_PER_KIND_MAX,
                                        kinds[kind].name));

    struct alert_list list = {
        arena_memdup(pile->arena, pile->alerts.items, pile->alerts.count * sizeof(struct alert)),
        pile->alerts.count};
    VEC_FREE(pile->alerts);
    return list;
}

int32_t alert_name_owner(const char *name)
{
    const char *mark = name + strcspn(name, "@:");
    int64_t id;

    if (*mark != '@')
        return ALERT_BY_CONTROLLER;
    struct slice digits = {(const uint8_t *)mark + 1, strcspn(mark + 1, ":")};
    return slice_to_int64(digits, &id) && id >= 0 && id <= INT32_MAX ? (int32_t)id
                                                                     : ALERT_BY_CONTROLLER;
}

struct slice alert_encode(const struct alert *alert, struct arena *arena)
{
    json_t *root = json_pack("{si ss ss ss ss so}", "version", 1, "kind", kinds[alert->kind].name,
                             "severity", alert_severity(alert->kind), "subject", alert->subject,
                             "message", alert->message, "since", znode_json_time(alert->since_ms));

    if (alert->until_ms != 0)
        json_object_set_new(root, "until", znode_json_time(alert->until_ms));
    return znode_json_finish(root, arena);
}

/* NULL unless alert_make could have written it. */
static const char *read_text(const json_t *root, const char *key, size_t max_bytes,
                             struct arena *arena)
{
    struct slice found = znode_json_text(json_object_get(root, key));
    const char *text = znode_printable(found, max_bytes + strlen("..."), arena);

    return slice_is(found, text) ? text : NULL;
}

static bool decode_fields(const json_t *root, struct arena *arena, struct alert *out,
                          struct error *err)
{
    struct slice kind = znode_json_text(json_object_get(root, "kind"));
    const json_t *until = json_object_get(root, "until");

    out->subject = read_text(root, "subject", SUBJECT_MAX_BYTES, arena);
    out->message = read_text(root, "message", MESSAGE_MAX_BYTES, arena);
    if (out->subject == NULL || out->message == NULL)
        return malformed(err, "its \"subject\" or \"message\" is not a short line of text");
    if (!znode_json_read_time(json_object_get(root, "since"), &out->since_ms) ||
        (until != NULL && !znode_json_read_time(until, &out->until_ms)))
        return malformed(err, "its \"since\" or \"until\" is not a time");
    for (out->kind = 0; out->kind < ALERT_KIND_COUNT; out->kind++)
        if (slice_is(kind, kinds[out->kind].name))
            return true;
    return malformed(err, "its \"kind\" is unknown");
}

bool alert_decode(const char *name, struct slice data, struct arena *arena, struct alert *out,
                  struct error *err)
{
    json_t *root = znode_json_parse(data, err);

    *out = (struct alert){.name = copy_text(name, arena), .by = alert_name_owner(name)};
    bool ok = root != NULL && decode_fields(root, arena, out, err);
    json_decref(root);
    return ok;
}

struct slice health_encode(const struct health *health, const char *status, struct arena *arena)
{
    return znode_json_finish(
        json_pack("{si ss si so sI sI sI sI sI}", "version", 1, "status", status, "controller",
                  health->controller_id, "brokers", ids_encode(health->brokers), "topics",
                  (json_int_t)health->topics, "partitions", (json_int_t)health->partitions,
                  "offline", (json_int_t)health->offline, "below_min_isr",
                  (json_int_t)health->below_minimum, "under_replicated",
                  (json_int_t)health->under_replicated),
        arena);
}

struct int32_list health_decode_brokers(struct slice data, struct arena *arena)
{
    struct error err;
    struct int32_list ids;
    json_t *root = znode_json_parse(data, &err);

    if (!ids_decode(json_object_get(root, "brokers"), arena, &ids))
        ids = (struct int32_list){0};
    json_decref(root);
    return ids;
}

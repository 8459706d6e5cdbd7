/* restore_plan.c - Merges a backup, a surviving server and the brokers' disks.
 *
 * Any of the three may be the newest, so nothing that one of them knows is dropped: a replica too
 * many costs space, and one too few may be the one that has the last records. Only a
 * tombstone takes a topic away. */
#include "broker/cli/restore.h"
#include "broker/metadata/credentials.h"
#include "common/base/topic_name.h"
#include "common/zk/paths.h"
#include "common/zk/stored_settings.h"
#include "common/zk/topic_znodes.h"

/* How far the disks have moved on is unknown, and a fixed leap from the backup would land on the
 * same numbers if it were restored twice. So the new numbers come from the clock, at rates that
 * no cluster keeps up: an election a second, and a thousand producers a millisecond. */
#define EPOCH_ORIGIN_MS INT64_C(1735689600000) /* The start of 2025. */
enum {
    PRODUCER_IDS_PER_MS = 1000,
    EPOCH_MARGIN = 1000,
    PRODUCER_ID_MARGIN = 1000 * 1000,
    BROKER_SEQUENCE_MARGIN = 100,
    CLOCK_SKEW_MAX_MS = 60 * 1000,
};

#define WARN(warnings, ...) json_array_append_new(warnings, json_sprintf(__VA_ARGS__))

static const char *id_of(const json_t *topic)
{
    return json_string_value(json_object_get(topic, "id"));
}

static const char *settings_key(struct arena *arena, const char *topic)
{
    return path_child(arena, "topics", topic);
}

static void add_replicas(json_t *topic, const json_t *other)
{
    json_t *replicas, *id;
    size_t index, place;

    json_array_foreach(json_object_get(other, "replicas"), index, replicas)
        json_array_foreach(replicas, place, id)
            backup_add_replica(topic, index, json_integer_value(id));
}

static bool changed_since(const struct backup *server, const char *path, int64_t since_ms)
{
    return json_integer_value(json_object_get(server->modified_at_ms, path)) > since_ms;
}

/* A backup leaves out a topic that has a tombstone. So if a later backup has the topic, it was
 * restored elsewhere meanwhile, and may have taken new records. */
static void merge_tombstones(struct backup *plan, const struct backup *server, json_t *warnings,
                             struct arena *arena)
{
    const char *id;
    json_t *value;

    json_object_foreach(server->tombstones, id, value) {
        const char *name = json_string_value(value);
        const json_t *ours = json_object_get(plan->topics, name);

        if (ours != NULL && strcmp(id_of(ours), id) == 0) {
            if (!changed_since(server, path_child(arena, PATH_TOMBSTONES, id), plan->taken_at_ms)) {
                WARN(warnings, "topic %s is kept: the backup is newer than its deletion", name);
                continue;
            }
            json_object_del(plan->topics, name);
            json_object_del(plan->settings, settings_key(arena, name));
        }
        WARN(warnings, "topic %s was deleted; the brokers will erase its logs with id %s", name,
             id);
        json_object_set(plan->tombstones, id, value);
    }
}

/* A deleted ACL leaves no trace, so only a person can tell whether one that is missing from either
 * side was revoked or lost. */
static void merge_acls(struct backup *plan, const struct backup *server, json_t *warnings)
{
    const char *path;
    json_t *text;

    json_object_foreach(plan->acls, path, text)
        if (server->cluster_id != NULL && json_object_get(server->acls, path) == NULL)
            WARN(warnings, "%s comes back from the backup; remove it again if it was revoked",
                 path);
    json_object_foreach(server->acls, path, text) {
        if (changed_since(server, path, plan->taken_at_ms)) {
            json_object_set(plan->acls, path, text);
        } else if (json_object_get(plan->acls, path) == NULL) {
            WARN(warnings, "%s is only on the server; remove it again if it was revoked", path);
        }
    }
}

/* Nor does a deleted user, whose old password would work again. */
static void warn_of_returning_users(const struct backup *plan, const struct backup *server,
                                    json_t *warnings)
{
    const char *key;
    json_t *settings;

    json_object_foreach(plan->settings, key, settings) {
        const char *user = path_child_name(key, "users");
        bool logs_in = false;

        EACH_SCRAM_MECHANISM(mechanism)
            logs_in |= json_object_get(settings, sasl_mechanism_name(mechanism)) != NULL;
        if (user != NULL && logs_in && server->cluster_id != NULL &&
            json_object_get(server->settings, key) == NULL)
            WARN(warnings, "user %s comes back from the backup; delete it again if it was revoked",
                 user);
    }
}

void restore_merge_server(struct backup *plan, const struct backup *server, json_t *warnings,
                          struct arena *arena)
{
    const char *key;
    json_t *theirs;

    plan->controller_epoch = MAX(plan->controller_epoch, server->controller_epoch);
    plan->leader_epoch = MAX(plan->leader_epoch, server->leader_epoch);
    plan->next_producer_id = MAX(plan->next_producer_id, server->next_producer_id);
    plan->broker_sequence = MAX(plan->broker_sequence, server->broker_sequence);

    merge_tombstones(plan, server, warnings, arena);
    json_object_foreach(server->topics, key, theirs) {
        json_t *ours = json_object_get(plan->topics, key);

        if (ours != NULL && strcmp(id_of(ours), id_of(theirs)) == 0) {
            add_replicas(ours, theirs);
            continue;
        }
        bool newer = changed_since(server, path_topic(arena, slice_of(key)), plan->taken_at_ms);
        if (ours != NULL)
            WARN(warnings, "topic %s has id %s in the backup and %s on the server; the %s is newer",
                 key, id_of(ours), id_of(theirs), newer ? "server's" : "backup's");
        if (ours == NULL || newer)
            json_object_set_new(plan->topics, key, json_deep_copy(theirs));
    }
    warn_of_returning_users(plan, server, warnings);
    json_object_foreach(server->settings, key, theirs)
        if (json_object_get(plan->settings, key) == NULL ||
            changed_since(server, path_child(arena, PATH_CONFIG, key), plan->taken_at_ms))
            json_object_set(plan->settings, key, theirs);
    merge_acls(plan, server, warnings);
}

/* `found` holds topics as a backup does, but by name and then by id. */
static bool take_report(struct backup *plan, json_t *report, json_t *found, struct error *err)
{
    const char *cluster_id;
    json_t *logs, *log;
    json_error_t problem;
    int broker_id;
    size_t i;

    if (json_unpack_ex(report, &problem, 0, "{ss si so}", "cluster_id", &cluster_id, "broker_id",
                       &broker_id, "logs", &logs) != 0)
        return fail(err, ERR_INVALID_REQUEST, "it is not from `rookery check --json`: %s",
                    problem.text);
    if (strcmp(cluster_id, plan->cluster_id) != 0)
        return fail(err, ERR_INCONSISTENT_CLUSTER_ID, "it is of cluster %.100s, not of %.100s",
                    cluster_id, plan->cluster_id);
    json_array_foreach(logs, i, log) {
        const char *name, *id = json_string_value(json_object_get(log, "topic_id"));
        json_int_t epoch = json_integer_value(json_object_get(log, "leader_epoch"));
        int index;

        if (json_unpack(log, "{ss si}", "topic", &name, "partition", &index) != 0 || index < 0 ||
            index >= TOPIC_PARTITIONS_MAX || epoch > INT32_MAX ||
            !topic_name_check(slice_of(name), err))
            return fail(err, ERR_INVALID_REQUEST, "log %zu has no usable topic, partition or epoch",
                        i + 1);
        /* A log without an id takes that of the topic it is told to belong to. */
        id = id != NULL ? id : id_of(json_object_get(plan->topics, name));
        id = id != NULL ? id : "AAAAAAAAAAAAAAAAAAAAAA";
        if (json_object_get(plan->tombstones, id) != NULL)
            continue;
        if (json_object_get(found, name) == NULL)
            json_object_set_new(found, name, json_object());
        json_t *namesakes = json_object_get(found, name);
        if (json_object_get(namesakes, id) == NULL)
            json_object_set_new(namesakes, id, json_pack("{ss s[]}", "id", id, "replicas"));
        backup_add_replica(json_object_get(namesakes, id), (size_t)index, broker_id);
        plan->leader_epoch = MAX(plan->leader_epoch, epoch);
    }
    return true;
}

/* Its settings are unknown, and the defaults might delete what was meant to be kept. */
static void adopt_topic(struct backup *plan, const char *name, json_t *topic, json_t *warnings,
                        struct arena *arena)
{
    bool internal = topic_name_is_internal(slice_of(name));

    json_object_set(plan->topics, name, topic);
    json_object_set_new(plan->settings, settings_key(arena, name),
                        internal ? json_pack("{ss}", "cleanup.policy", "compact")
                                 : json_pack("{ss ss ss}", "cleanup.policy", "delete",
                                             "retention.ms", "-1", "retention.bytes", "-1"));
    if (!internal)
        WARN(warnings,
             "topic %s is known only from the disks; it keeps every record until you give it its "
             "settings again",
             name);
}

static bool merge_found(struct backup *plan, json_t *found, json_t *warnings, struct arena *arena,
                        struct error *err)
{
    const char *name;
    json_t *namesakes;

    json_object_foreach(found, name, namesakes) {
        json_t *ours = json_object_get(plan->topics, name);

        if (json_object_size(namesakes) > 1)
            return fail(err, ERR_INCONSISTENT_TOPIC_ID,
                        "the disks hold topic %s under several ids; take the logs of the deleted "
                        "one out of the reports",
                        name);
        json_t *theirs = json_object_iter_value(json_object_iter(namesakes));
        if (ours != NULL && strcmp(id_of(ours), id_of(theirs)) == 0)
            add_replicas(ours, theirs);
        else
            adopt_topic(plan, name, theirs, warnings, arena);
    }
    return true;
}

bool restore_merge_disks(struct backup *plan, const char *const *paths, size_t count,
                         json_t *warnings, struct arena *arena, struct error *err)
{
    json_t *found = json_object();
    bool ok = true;

    if (count == 0)
        WARN(warnings, "without --disk, topics, partitions and replicas added since the backup "
                       "stay on disk unserved, and a partition that has moved may come back short");
    for (size_t i = 0; ok && i < count; i++) {
        json_t *report = backup_read_json(paths[i], err);

        ok = report != NULL && take_report(plan, report, found, err);
        if (report != NULL && !ok)
            error_prefix(err, "%s", paths[i]);
        json_decref(report);
    }
    ok = ok && merge_found(plan, found, warnings, arena, err);
    json_decref(found);
    return ok;
}

static void warn_of_settings(const struct backup *plan, json_t *warnings)
{
    const char *entity, *name;
    json_t *settings, *value;

    WARN(warnings, "retention and compaction resume under the restored settings; if any was "
                   "relaxed since the backup, correct it first, or records will be deleted");
    json_object_foreach(plan->settings, entity, settings) {
        json_object_foreach(settings, name, value) {
            const char *text = json_string_value(value);

            if (strstr(name, "retention") != NULL && strcmp(text, "-1") != 0)
                WARN(warnings, "%s has %s=%s", entity, name, text);
            if (strcmp(name, "unclean.leader.election.enable") == 0 &&
                strcasecmp(text, "true") == 0)
                WARN(warnings,
                     "%s allows unclean elections, so the first replica to start will "
                     "lead, whatever it lacks",
                     entity);
        }
    }
}

bool restore_conclude(struct backup *plan, int64_t now_ms, json_t *warnings, struct arena *arena,
                      struct error *err)
{
    int64_t seconds = (now_ms - EPOCH_ORIGIN_MS) / 1000;
    const char *name;
    json_t *topic;

    if (now_ms < plan->taken_at_ms - CLOCK_SKEW_MAX_MS)
        return fail(err, ERR_INVALID_REQUEST,
                    "the backup was taken later than this machine's clock says it is; set the "
                    "clock, which the new epochs come from");
    plan->controller_epoch = MAX(plan->controller_epoch + EPOCH_MARGIN, seconds);
    plan->leader_epoch = MAX(plan->leader_epoch + EPOCH_MARGIN, seconds);
    plan->next_producer_id =
        MAX(plan->next_producer_id + PRODUCER_ID_MARGIN, now_ms * PRODUCER_IDS_PER_MS);
    plan->broker_sequence += BROKER_SEQUENCE_MARGIN;
    if (MAX(plan->controller_epoch, plan->leader_epoch) > INT32_MAX / 2)
        return fail(err, ERR_INVALID_REQUEST, "the epochs leave no room to rise; check the clock");

    json_object_foreach(plan->topics, name, topic) {
        struct topic_znode znode;

        if (!topic_znode_decode(backup_topic_znode(topic, arena), arena, &znode, err)) {
            error_prefix(err, "topic %s is incomplete; give --disk for every log directory", name);
            return false;
        }
    }
    warn_of_settings(plan, warnings);
    return true;
}

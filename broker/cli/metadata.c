/* metadata.c - `rookery metadata`: the way back from a lost ZooKeeper, and who may change it. */
#include "broker/cli/invocation.h"
#include "broker/cli/output.h"
#include "broker/cli/restore.h"
#include "common/base/clock.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"

static const char *address_of(const struct invocation *invocation)
{
    return invocation->values[OPTION_ZOOKEEPER].items[0];
}

static void warn_of_garbage(const struct backup *server, json_t *warnings)
{
    json_t *path;
    size_t i;

    json_array_foreach(server->unusable, i, path)
        json_array_append_new(warnings, json_sprintf("ignoring %s on the server: it is unusable",
                                                     json_string_value(path)));
}

static json_t *summarize(const struct backup *backup)
{
    size_t partitions = 0;
    const char *name;
    json_t *topic;

    json_object_foreach(backup->topics, name, topic)
        partitions += json_array_size(json_object_get(topic, "replicas"));
    return json_pack(
        "{ss sI sI sI sI sI}", "cluster_id", backup->cluster_id, "topics",
        (json_int_t)json_object_size(backup->topics), "partitions", (json_int_t)partitions,
        "controller_epoch", (json_int_t)backup->controller_epoch, "leader_epoch",
        (json_int_t)backup->leader_epoch, "next_producer_id", (json_int_t)backup->next_producer_id);
}

/* Releases the summary. */
static void report(const struct invocation *invocation, json_t *summary, json_t *warnings)
{
    json_t *warning;
    size_t i;

    if (invocation->given & OPTION(JSON)) {
        json_object_set(summary, "warnings", warnings);
        output_json(stdout, summary);
        json_decref(summary);
        return;
    }
    output_rows(false, json_pack("[o]", summary),
                COLUMNS("cluster_id", "topics", "partitions", "controller_epoch", "leader_epoch",
                        "next_producer_id"));
    json_array_foreach(warnings, i, warning)
        output_complain("warning: %s", json_string_value(warning));
}

static bool run_backup(struct invocation *invocation, struct error *err)
{
    struct zookeeper *zookeeper = zookeeper_open_for(invocation, err);
    struct backup backup = {0};
    json_t *warnings = json_array();
    bool ok = zookeeper != NULL && backup_take(&backup, zookeeper, &invocation->arena, err) &&
              (backup.cluster_id != NULL ||
               fail(err, ERR_INCONSISTENT_CLUSTER_ID,
                    "ZooKeeper at %s holds no cluster; check the address and its chroot",
                    address_of(invocation))) &&
              backup_save(&backup, invocation->operands.items[0], err);

    if (ok) {
        warn_of_garbage(&backup, warnings);
        report(invocation, summarize(&backup), warnings);
    }
    json_decref(warnings);
    backup_free(&backup);
    zookeeper_finish(zookeeper);
    return ok;
}

static bool may_overwrite(struct invocation *invocation, const struct backup *plan,
                          const struct backup *server, struct error *err)
{
    const char *id = server->cluster_id;

    if (id == NULL)
        id = cluster_id_being_restored(server->identity.data, &invocation->arena);
    if (id == NULL && server->identity.status == ZK_OK)
        return fail(err, ERR_INCONSISTENT_CLUSTER_ID,
                    PATH_CLUSTER_ID " at %s is unusable; delete it if this is the right server",
                    address_of(invocation));
    if (id != NULL && strcmp(id, plan->cluster_id) != 0)
        return fail(err, ERR_INCONSISTENT_CLUSTER_ID,
                    "ZooKeeper at %s holds cluster %s, but the backup is of cluster %s. Nothing "
                    "was changed",
                    address_of(invocation), id, plan->cluster_id);
    if (server->brokers.children.count > 0)
        return fail(err, ERR_INVALID_REQUEST,
                    "broker %s is registered at %s; stop every broker, and wait for the sessions "
                    "of those that crashed to expire. Nothing was changed",
                    server->brokers.children.items[0], address_of(invocation));
    return true;
}

static bool restore(struct invocation *invocation, struct backup *plan, const struct backup *server,
                    struct zookeeper *zookeeper, json_t *warnings, struct error *err)
{
    struct arena *arena = &invocation->arena;
    struct word_list disks = invocation->values[OPTION_DISK];
    bool execute = invocation->given & OPTION(EXECUTE);

    warn_of_garbage(server, warnings);
    restore_merge_server(plan, server, warnings, arena);
    if (!restore_merge_disks(plan, disks.items, disks.count, warnings, arena, err) ||
        !restore_conclude(plan, clock_wall_ms(), warnings, arena, err) ||
        (execute && !restore_write(plan, server, zookeeper, arena, err)))
        return false;

    json_t *summary = summarize(plan);
    json_object_set_new(summary, "executed", json_boolean(execute));
    json_object_set(summary, "assignments", plan->topics);
    report(invocation, summary, warnings);
    if (!(invocation->given & OPTION(JSON)))
        puts(execute ? "Restored. Each partition gets a leader once all its replicas have started."
                     : "Nothing was changed; add --execute to restore.");
    return true;
}

static bool run_restore(struct invocation *invocation, struct error *err)
{
    struct backup plan = {0}, server = {0};
    struct zookeeper *zookeeper = NULL;
    json_t *warnings = json_array();

    if (backup_load(&plan, invocation->operands.items[0], &invocation->arena, err))
        zookeeper = zookeeper_open_for(invocation, err);
    bool ok = zookeeper != NULL && backup_take(&server, zookeeper, &invocation->arena, err) &&
              may_overwrite(invocation, &plan, &server, err) &&
              restore(invocation, &plan, &server, zookeeper, warnings, err);

    json_decref(warnings);
    backup_free(&server);
    backup_free(&plan);
    zookeeper_finish(zookeeper);
    return ok;
}

static bool set_permissions(struct invocation *invocation, struct zookeeper *zookeeper,
                            struct error *err)
{
    const struct znode *id =
        zookeeper ? zookeeper_read(zookeeper, &(struct zk_read){.path = PATH_CLUSTER_ID}, 1, err)
                  : NULL;
    struct protection_report report;
    bool ok = id != NULL &&
              (id->status == ZK_OK ||
               fail(err, ERR_INCONSISTENT_CLUSTER_ID,
                    "ZooKeeper at %s holds no cluster; check the address and its chroot",
                    address_of(invocation))) &&
              zookeeper_protect(zookeeper, &report, err);

    zookeeper_finish(zookeeper);
    if (!ok)
        return false;
    output_rows(invocation->given & OPTION(JSON),
                json_pack("[{sI}]", "znodes", (json_int_t)report.changed), COLUMNS("znodes"));
    if (report.root_left_open)
        output_complain("warning: others use this ZooKeeper too, so anyone can still create and "
                        "delete znodes at its top, such as /controller");
    return true;
}

static bool run_secure(struct invocation *invocation, struct error *err)
{
    return set_permissions(invocation, zookeeper_open_for(invocation, err), err);
}

static bool run_unsecure(struct invocation *invocation, struct error *err)
{
    return set_permissions(invocation, zookeeper_open_unprotecting(invocation, err), err);
}

#define ZOOKEEPER_ADDRESS                            \
    {                                                \
        .among = OPTION(ZOOKEEPER), .required = true \
    }

static const struct command table[] = {
    {.family = "metadata",
     .name = "backup",
     .operand = "FILE",
     .options = OPTION(ZOOKEEPER_CREDENTIALS) | OPTION(JSON) | OPTION(TIMEOUT),
     .choices = {ZOOKEEPER_ADDRESS},
     .summary = "Save the cluster's topics, settings and ACLs from ZooKeeper to FILE.",
     .details = "The cluster may be running. FILE is JSON, and is replaced only by a whole backup.",
     .examples = {"cluster.json --zookeeper zk1:2181/kafka"},
     .run = run_backup},

    {.family = "metadata",
     .name = "restore",
     .operand = "FILE",
     .options = OPTION(DISK) | OPTION(ZOOKEEPER_CREDENTIALS) | OPTION(JSON) | OPTION(TIMEOUT),
     .choices = {ZOOKEEPER_ADDRESS, {.among = OPTION(EXECUTE) | OPTION(DRY_RUN)}},
     .summary = "Rebuild an empty or stale ZooKeeper from the backup in FILE.",
     .details = "Nothing changes without --execute. Stop every broker first. With a --disk for\n"
                "each log directory, what was created or moved since the backup comes back too.",
     .examples = {"cluster.json --zookeeper zk1:2181/kafka",
                  "cluster.json --disk b1.json --disk b2.json --zookeeper zk1:2181 --execute"},
     .run = run_restore},

    {.family = "metadata",
     .name = "secure",
     .options = OPTION(JSON) | OPTION(TIMEOUT),
     .choices = {ZOOKEEPER_ADDRESS, {.among = OPTION(ZOOKEEPER_CREDENTIALS), .required = true}},
     .summary = "Let only these credentials change the cluster's znodes.",
     .details =
         "Anyone can still read them, but for those with secrets. The cluster may be running\n"
         "if every broker has the credentials.",
     .examples = {"--zookeeper zk1:2181/kafka --zookeeper-credentials zookeeper.credentials"},
     .run = run_secure},

    {.family = "metadata",
     .name = "unsecure",
     .options = OPTION(JSON) | OPTION(TIMEOUT),
     .choices = {ZOOKEEPER_ADDRESS, {.among = OPTION(ZOOKEEPER_CREDENTIALS), .required = true}},
     .summary = "Let anyone read and change all of the cluster's znodes.",
     .details = "Take zookeeper.set.acl off the brokers first, and their credentials only after.",
     .examples = {"--zookeeper zk1:2181/kafka --zookeeper-credentials zookeeper.credentials"},
     .run = run_unsecure},
};

const struct command_list metadata_commands = {table, ARRAY_LEN(table)};

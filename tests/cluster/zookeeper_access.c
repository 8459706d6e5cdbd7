/* zookeeper_access.c - zookeeper.set.acl, as seen by a browser that has no credentials. */
#include "tests/support/acls.h"
#include "tests/support/settings.h"
#include "tests/support/support.h"

#include <sys/stat.h>

#define PASSWORD "tell-no-one"
#define OPEN_TO_TESTS AUTHORIZER "super.users=User:ANONYMOUS " QUICK_GROUPS

static const char *credentials(const char *name, const char *lines)
{
    const char *path = scratch_path(name);

    file_replace(path, slice_of(lines));
    return path;
}

static const char *logging_in(const char *file, bool set_acl)
{
    return textf("zookeeper.digest.credentials.file=%s zookeeper.set.acl=%s", file,
                 set_acl ? "true" : "false");
}

static const char *tree_address(void)
{
    return textf("%s%s", zookeeper_address(), zookeeper_chroot());
}

static void add_user(const char *name)
{
    struct scram_upsertion user = {slice_of(name), 1, 4096, slice_of("salt"),
                                   slice_of(long_word(32))};
    struct alter_user_scram_credentials_response *response =
        broker_call(controller_id(), API_ALTER_USER_SCRAM_CREDENTIALS, NEWEST,
                    &(struct alter_user_scram_credentials_request){.upsertions = {&user, 1}});

    CHECK_CODE(response->results.items->error_code, ERR_NONE);
}

/* Makes znodes of each kind: by a multi, ephemeral, sequential, and through the second session. */
static void use_cluster(const char *topic)
{
    struct topic_partition partition = {topic, 0};

    topic_create(topic, "1", "retention.ms=86400000");
    settings_edit(1, OF_BROKER(1), "log.retention.ms=86400000");
    acl_add(1, textf("bob Read Topic %s", topic));
    add_user(topic);
    CHECK_CODE(commit("shop", partition, 0), ERR_NONE);
    EVENTUALLY(znode_exists(view_path("shop", textf("/offsets/%s/0", topic))));
}

/* Returns how many it could read. */
static int check_protected(const char *path)
{
    static const char *const secrets[] = {PASSWORD, "stored_key", "server_key", "salt"};
    struct znode_rights rights = znode_rights(path);
    int count = 1;

    if (rights.missing)
        return 0;
    scenario_step("%s", path);
    CHECK(!rights.changes);
    CHECK_EQ(rights.reads,
             strcmp(path, "/config/users") != 0 && strcmp(path, "/config/brokers") != 0);
    if (!rights.reads)
        return 0;
    for (size_t i = 0; i < ARRAY_LEN(secrets); i++)
        CHECK(strstr(znode_text(path), secrets[i]) == NULL);
    for (char **name = split(znode_children(path), " "); *name != NULL; name++)
        if (strcmp(textf("%s%s/%s", zookeeper_chroot(), path, *name), "/zookeeper") != 0)
            count += check_protected(textf("%s/%s", path, *name));
    return count;
}

static bool is_hidden(const char *path)
{
    struct znode_rights rights = znode_rights(path);

    return !rights.missing && !rights.reads && !rights.changes;
}

static void check_tree_protected(const char *user)
{
    CHECK(check_protected("") > 40);
    CHECK(is_hidden(textf("/config/users/%s", user)));
    CHECK(is_hidden("/config/brokers/1"));
}

SCENARIO(zookeeper_access, a_browser_reads_all_but_the_secrets_and_changes_nothing)
{
    const char *file = credentials("right", "# The brokers'.\nrookery:" PASSWORD "\n");
    const char *backup = scratch_path("backup.json");
    struct stat status;

    CLUSTER(.brokers = 2, .own_zookeeper = "/kafka",
            .settings = textf(OPEN_TO_TESTS "%s", logging_in(file, true)));
    use_cluster("orders");
    check_tree_protected("orders");
    CHECK(strstr(broker_log(1), PASSWORD) == NULL);
    struct described_config_list settings = settings_describe(1, OF_BROKER(1))->configs;
    EACH(setting, settings)
        CHECK(setting->value.data == NULL || strstr(text_of(setting->value), PASSWORD) == NULL);

    scenario_step("logging in again on a new connection");
    zookeeper_kill();
    zookeeper_restart();
    broker_stop(2);
    EVENTUALLY_EQ(controller_id(), 1);
    use_cluster("refunds");

    scenario_step("a wrong password");
    broker_configure(3, logging_in(credentials("wrong", "rookery:guess"), true));
    CHECK_CONTAINS(broker_start_refused(3), "credentials are wrong or missing");

    scenario_step("backup and restore");
    CHECK_CONTAINS(OFFLINE(1, "metadata", "backup", backup, "--zookeeper", tree_address()),
                   "credentials are wrong or missing");
    OFFLINE(0, "metadata", "backup", backup, "--zookeeper", tree_address(),
            "--zookeeper-credentials", file);
    REQUIRE(stat(backup, &status) == 0);
    CHECK_EQ(status.st_mode & (S_IRWXG | S_IRWXO), 0);
    const char *acls = znode_text("/kafka-acl/Topic/orders");
    broker_stop(1);
    zookeeper_kill();
    zookeeper_wipe();
    zookeeper_restart();
    OFFLINE(0, "metadata", "restore", backup, "--zookeeper", tree_address(),
            "--zookeeper-credentials", file, "--execute");
    CHECK_TEXT(znode_text("/kafka-acl/Topic/orders"), acls);
    check_tree_protected("orders");
}

static void restart_with(int id, const char *settings)
{
    broker_stop(id);
    broker_configure(id, settings);
    broker_start(id);
}

static void set_permissions(const char *command, const char *file)
{
    OFFLINE(0, "metadata", command, "--zookeeper", tree_address(), "--zookeeper-credentials", file);
}

SCENARIO(zookeeper_access, an_open_tree_is_secured_and_its_password_changed_while_it_serves)
{
    const char *old = credentials("old", "rookery:" PASSWORD);
    const char *both = credentials("both", "rookery:" PASSWORD "\nrookery2:another\n");
    const char *fresh = credentials("new", "rookery2:another\n");

    CLUSTER(.brokers = 2, .own_zookeeper = "",
            .settings = textf(OPEN_TO_TESTS "%s", logging_in(old, false)));
    use_cluster("orders");
    CHECK(znode_rights("/config/users/orders").reads);

    restart_with(2, logging_in(old, true));
    broker_await_log(2, "run `rookery metadata secure`");
    CHECK(is_hidden("/config/users/orders"));
    CHECK(znode_rights("/brokers/topics").changes);
    restart_with(1, logging_in(old, true));
    set_permissions("secure", old);
    check_tree_protected("orders");

    scenario_step("another password");
    restart_with(2, logging_in(both, true));
    restart_with(1, logging_in(both, true));
    set_permissions("secure", both);
    restart_with(2, logging_in(fresh, true));
    restart_with(1, logging_in(fresh, true));
    set_permissions("secure", fresh);
    use_cluster("refunds");
    OFFLINE(1, "metadata", "unsecure", "--zookeeper", tree_address(), "--zookeeper-credentials",
            old);

    scenario_step("a tree that is open while no broker runs");
    broker_stop(1);
    broker_stop(2);
    set_permissions("unsecure", fresh);
    CHECK(znode_rights("/config/users/orders").reads && znode_rights("/brokers/topics").changes);
    broker_start(1);
    CHECK(check_protected("/brokers") > 10);
    broker_await_log(1, "at the top of ZooKeeper's tree");
}

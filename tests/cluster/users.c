/* users.c - SCRAM users, from the command line to a login. */
#include "tests/support/support.h"
#include "tests/support/tool.h"

#define SCRAM_MODULE "org.apache.kafka.common.security.scram.ScramLoginModule"

static const char *scratch_file(const char *name, const char *text)
{
    file_replace(scratch_path(name), slice_of(text));
    return scratch_path(name);
}

static struct outcome log_in_at(const char *servers, const char *user, int bits,
                                const char *password)
{
    const char *config = scratch_file(
        "client.properties",
        textf("security.protocol=sasl_plaintext\nsasl.mechanisms=SCRAM-SHA-%d\nsasl.username=%s\n"
              "sasl.password=%s\n",
              bits, user, password));

    return RUN("brokers", "list", "--bootstrap-server", servers, "--command-config", config);
}

static struct outcome log_in(int broker, const char *user, int bits, const char *password)
{
    return log_in_at(broker_address(broker), user, bits, password);
}

static bool is_refused(struct outcome outcome)
{
    return outcome.exit_status == 1 && strcasestr(outcome.output, "authentication failed") != NULL;
}

static const char *as_ann(int status, const char *command)
{
    const char *config = scratch_file(
        "ann.properties", "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\n"
                          "sasl.jaas.config=" SCRAM_MODULE " required \\\n"
                          "  username=\"ann\" password=\"first secret\";\n");

    return tool(status, textf("%s --command-config %s", command, config));
}

SCENARIO(users, the_first_is_made_without_a_broker_and_changes_reach_every_login)
{
    CLUSTER(.brokers = 2, .security = "SASL_PLAINTEXT");
    const char *first = scratch_file("first", "first secret\n");
    const char *second = scratch_file("second", "\"second\"");
    const char *zookeeper = textf("%s%s", zookeeper_address(), zookeeper_chroot());

    broker_stop(1);
    broker_stop(2);
    znode_delete_tree("/config");
    CHECK_CONTAINS(
        OFFLINE(1, "users", "set", "ann", "--zookeeper", zookeeper, "--password-file", "/dev/null"),
        "has no password");
    OFFLINE(0, "users", "set", "ann", "--zookeeper", zookeeper, "--password-file", first);
    broker_start(1);
    broker_start(2);
    CHECK_EQ(log_in(1, "ann", 256, "first secret").exit_status, 0);
    CHECK(is_refused(log_in(2, "ann", 512, "second secret")));
    const char *then_absent = textf("%s," LOOPBACK ":%d", broker_address(1), port_reserve());
    CHECK(is_refused(log_in_at(then_absent, "ann", 512, "second secret")));
    CHECK_CONTAINS(tool(1, "users list"), "give --command-config");
    EVENTUALLY(znode_member("/config/users", "scram_decoy_key") != NULL);

    scenario_step("another, who keeps a quota throughout");
    as_ann(0, "quotas set producer_byte_rate=5 --user b/ob");
    as_ann(0, textf("users set b/ob --mechanism scram-sha-256 --iterations 5000 --password-file %s",
                    second));
    CHECK_CONTAINS(as_ann(0, "users list"), "ann SCRAM-SHA-512 4096\nb/ob SCRAM-SHA-256 5000\n");
    for (int broker = 1; broker <= 2; broker++)
        EVENTUALLY_EQ(log_in(broker, "b/ob", 256, "\"second\"").exit_status, 0);
    CHECK(is_refused(log_in(1, "b/ob", 512, "\"second\"")));
    CHECK_CONTAINS(as_ann(1, "users delete b/ob --mechanism SCRAM-SHA-512"), "no such credential");
    as_ann(0, "users delete b/ob");
    for (int broker = 1; broker <= 2; broker++)
        EVENTUALLY(is_refused(log_in(broker, "b/ob", 256, "\"second\"")));
    CHECK_TEXT(znode_field("/config/users/b%2Fob", "config"), "{\"producer_byte_rate\":\"5\"}");

    scenario_step("a znode that is cut short");
    const char *whole = znode_text("/config/users/ann");
    znode_write("/config/users/ann", "{\"config\":{\"SCRAM-SHA-256\":\"stored_key=hush");
    broker_await_log(1, "the user cannot log in");
    CHECK(is_refused(log_in(1, "ann", 256, "first secret")));
    znode_write("/config/users/ann", whole);
    EVENTUALLY_EQ(log_in(1, "ann", 256, "first secret").exit_status, 0);
    CHECK(strstr(broker_log(1), "hush") == NULL && strstr(broker_log(1), "first secret") == NULL);
}

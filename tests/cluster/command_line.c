/* command_line.c - The binary as an operator meets it: its flags, its settings file, its signals.
 */
#include "tests/support/support.h"

static void expect_refusal(struct outcome outcome, const char *cause)
{
    CHECK(outcome.exit_status == 1 || outcome.exit_status == 2);
    CHECK_CONTAINS(outcome.output, cause);
}

SCENARIO(command_line, help_lists_the_commands)
{
    struct outcome help = RUN("--help");

    CHECK_EQ(help.exit_status, 0);
    CHECK_CONTAINS(help.output, "serve");
    CHECK_CONTAINS(help.output, "--version");
}

SCENARIO(command_line, version_prints_the_version)
{
    struct outcome version = RUN("--version");

    CHECK_EQ(version.exit_status, 0);
    CHECK_CONTAINS(version.output, ROOKERY_VERSION);
}

SCENARIO(command_line, a_wrong_command_or_a_missing_file_is_named)
{
    expect_refusal(RUN("srve"), "srve");
    expect_refusal(RUN("serve"), "FILE");
    expect_refusal(RUN("serve", scratch_path("absent.properties")), "absent.properties");
}

SCENARIO(command_line, a_bad_value_names_its_file_line_key_and_what_is_allowed)
{
    const char *path = scratch_path("server.properties");

    file_replace(path, slice_of(textf("# A comment counts as a line.\n"
                                      "zookeeper.connect=" LOOPBACK ":%d\n"
                                      "auto.create.topics.enable=perhaps\n"
                                      "listeners=PLAINTEXT://" LOOPBACK ":%d\n"
                                      "log.dirs=%s\n",
                                      port_reserve(), port_reserve(), scratch_path("data"))));
    struct outcome outcome = RUN("serve", path);
    expect_refusal(outcome, textf("%s:3", path));
    CHECK_CONTAINS(outcome.output, "auto.create.topics.enable");
    CHECK_CONTAINS(outcome.output, "true or false");
}

SCENARIO(command_line, an_unknown_key_is_a_warning_with_the_nearest_known_one)
{
    CLUSTER(.brokers = 1, .settings = "num.partitons=3");

    const char *warning = strstr(broker_log(1), "num.partitons");
    CHECK(warning != NULL);
    CHECK_CONTAINS(split(warning, "\n")[0], "num.partitions");
}

SCENARIO(command_line, security_that_is_not_built_is_refused_and_never_ignored)
{
    CLUSTER(.brokers = 0);
    const struct {
        const char *setting;
        const char *named;
    } rows[] = {
        {"listener.security.protocol.map=PLAINTEXT:SSL", "needs a key and a certificate"},
        {"listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT", "GSSAPI"},
        {"sasl.server.callback.handler.class=Ldap", "sasl.server.callback.handler.class"},
        {"authorizer.class.name=com.example.Authorizer", "authorizer.class.name"},
        {"zookeeper.set.acl=true", "needs zookeeper.digest.credentials.file"},
        {"zookeeper.ssl.client.enable=true", "TLS proxy"},
    };

    for (int id = 1; id <= (int)ARRAY_LEN(rows); id++) {
        scenario_step("%s", rows[id - 1].setting);
        broker_configure(id, rows[id - 1].setting);
        CHECK_CONTAINS(broker_start_refused(id), rows[id - 1].named);
    }
}

SCENARIO(command_line, serve_prints_its_listeners_and_names_a_port_that_is_taken)
{
    CLUSTER(.brokers = 1);
    broker_await_log(1, broker_address(1));

    broker_configure(2, textf("listeners=PLAINTEXT://%s", broker_address(1)));
    CHECK_CONTAINS(broker_start_refused(2), broker_address(1));
}

SCENARIO(command_line, sigterm_stops_a_busy_broker_and_frees_its_id_at_once)
{
    CLUSTER(.brokers = 2, .proxied = true);
    topic_create("orders", "2,1", NULL);
    write_words(2, ORDERS, ACKS_ALL, "a");
    replication_hold(2, 1);
    struct fetch_request *long_poll = new_fetch(ORDERS, 1);
    long_poll->max_wait_ms = 2 * PATIENCE_MS;
    client_send(broker_connect(2), API_FETCH, NEWEST, long_poll);
    client_send(broker_connect(2), API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_ALL, BATCH("b")));
    EVENTUALLY_EQ(log_end(2, ORDERS), 2);

    broker_stop(2);
    CHECK(file_exists(textf("%s/.kafka_cleanshutdown", broker_data_dir(2))));
    AWAIT_LEADER(ORDERS, 1, "1"); /* Long before its session would have expired. */
    CHECK_EQ(controller_id(), 1);
    CHECK_TEXT(read_words(1, ORDERS), "a");
}

/* migrate_check.c - `rookery migrate check`, and `rookery serve` refusing the same before it
 * writes.
 *
 * The directory and the tree are made here as Kafka leaves them. tests/interop has the real thing.
 */
#include "tests/support/support.h"

#include <ftw.h>
#include <inttypes.h>
#include <sys/stat.h>

#define CLUSTER_ID "q1Sh-9_ISia_zwGINzRvyQ"
#define SECRET "hunter2"
#define SASL_LISTENER "listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT "
#define TLS_LISTENER "listener.security.protocol.map=PLAINTEXT:SSL "
#define KAFKAS "org.apache.kafka.common."
#define KAFKAS_DIGEST "kafka:3Gn1IXn0Vp0GJfy8NXkq2uTq6Xk="
#define SETTINGS(members) "{\"version\":1,\"config\":{" members "}}"

static const char *in_data(const char *name)
{
    return textf("%s/%s", broker_data_dir(1), name);
}

static void write_meta(const char *lines)
{
    file_replace(in_data("meta.properties"),
                 slice_of(textf("#\n#Mon Mar 02 10:15:04 UTC 2026\n%s", lines)));
}

/* Broker 1 has just been stopped. */
static void given_kafka(void)
{
    static const char *const folders =
        " /cluster /brokers /brokers/ids /brokers/topics /admin /config /config/topics "
        "/config/brokers /config/users /config/ips /feature";

    CLUSTER(.brokers = 0);
    znode_write("", "");
    for (char **path = split(folders, " "); *path != NULL; path++)
        znode_write(*path, "");
    znode_write("/cluster/id", "{\"version\":\"1\",\"id\":\"" CLUSTER_ID "\"}");
    znode_write("/controller_epoch", "1");
    REQUIRE(mkdir(broker_data_dir(1), 0755) == 0);
    write_meta("broker.id=1\nversion=0\ncluster.id=" CLUSTER_ID "\n");
    file_replace(in_data(".kafka_cleanshutdown"), slice_of("{\"version\":0,\"brokerEpoch\":25}"));
}

static void register_kafka(int id, int version, int jmx_port)
{
    znode_seize(textf("/brokers/ids/%d", id),
                textf("{\"version\":%d,\"endpoints\":[\"PLAINTEXT://" LOOPBACK ":%d\"],"
                      "\"jmx_port\":%d}",
                      version, port_reserve(), jmx_port));
}

static const char *files_seen;

static int see_file(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)type;
    (void)walk;
    files_seen = textf("%s%s %" PRId64 " %ld.%ld\n", files_seen, path, (int64_t)status->st_size,
                       status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
    return 0;
}

static const char *tree_under(const char *path)
{
    struct znode node = znode_read(path);
    const char *text = textf("%s %d %s\n", path, node.version, node.data ? node.data : MISSING);

    for (char **name = split(node.data ? znode_children(path) : NULL, " "); *name != NULL; name++)
        text = textf("%s%s", text, tree_under(textf("%s/%s", path, *name)));
    return text;
}

/* A file that was made and removed again shows in its directory's time. */
static const char *disk_and_tree(void)
{
    files_seen = "";
    nftw(broker_data_dir(1), see_file, 8, FTW_PHYS);
    return textf("%s%s", files_seen, tree_under(""));
}

/* With broker 1's file, and each of `settings` as an --override. */
static const char *run(int status, const char *command, const char *settings)
{
    const char *line = textf("%s %s", command, broker_write_settings(1));

    for (char **setting = split(settings, " "); *setting != NULL; setting++)
        line = textf("%s --override %s", line, *setting);
    char **words = split(textf("rookery %s", line), " ");
    words[0] = textf("%s", ROOKERY_BINARY);

    const char *before = disk_and_tree();
    const char *output = command_expect(status, command_run((const char *const *)words));
    CHECK_TEXT(disk_and_tree(), before);
    CHECK(strstr(output, SECRET) == NULL);
    return output;
}

static const char *check(int status, const char *settings)
{
    return run(status, "migrate check", settings);
}

/* The cases and the remedy of one finding. */
static const char *section(const char *output, const char *severity, const char *name)
{
    const char *heading = textf("%s %s: ", severity, name);

    CHECK_CONTAINS(output, heading);
    char *text = textf("%s", strstr(output, heading));
    *strstr(text, "\n\n") = '\0';
    CHECK_CONTAINS(text, "\n  Remedy: ");
    return text;
}

static void expect_blocker(const char *settings, const char *name, const char *cause)
{
    scenario_step("%s: %s", name, cause);
    const char *output = check(1, settings);

    CHECK_CONTAINS(section(output, "blocker", name), cause);
    CHECK_CONTAINS(output, "found 1 blocker\n");
    CHECK_CONTAINS(run(1, "serve", settings), cause);
}

static void expect_warning(const char *settings, const char *name, const char *cause)
{
    scenario_step("%s: %s", name, cause);
    CHECK_CONTAINS(section(check(0, settings), "warning", name), cause);
}

static const char *java_store(const char *name)
{
    file_replace(scratch_path(name), slice_of("\xfe\xed\xfe\xed and the rest of a store"));
    return scratch_path(name);
}

SCENARIO(migrate_check, a_plain_broker_passes_with_warnings_and_then_starts)
{
    given_kafka();
    broker_configure(1, "inter.broker.protocol.version=3.9 num.io.threads=8 "
                        "metric.reporters=" KAFKAS
                        "metrics.JmxReporter principal.builder.class=" KAFKAS
                        "security.authenticator.DefaultKafkaPrincipalBuilder");
    const char *output = check(0, NULL);

    CHECK_CONTAINS(output, "No blockers");
    CHECK_CONTAINS(section(output, "warning", "jmx"), "http.listener is not set");
    CHECK_CONTAINS(section(output, "warning", "ignored-setting"), "num.io.threads");
    const char *defaults = section(output, "warning", "default");
    CHECK_CONTAINS(defaults, "socket.send.buffer.bytes: -1 here, 102400 in Kafka");
    CHECK(strstr(defaults, "zookeeper.session.timeout.ms") == NULL); /* The file sets it. */
    broker_start(1);
}

SCENARIO(migrate_check, settings_that_would_not_carry_over_are_refused_by_both)
{
    static const char *const rows[][3] = {
        {"inter.broker.protocol.version=3.8", "old-protocol", "inter.broker.protocol.version"},
        {"remote.log.storage.system.enable=true", "tiered-storage", "remote.log.storage"},
        {"authorizer.class.name=com.example.Ranger", "plug-in", "authorizer.class.name"},
        {"create.topic.policy.class.name=com.example.Names", "plug-in", "create.topic.policy"},
        {"metric.reporters=com.example.Cruise", "plug-in", "metric.reporters"},
        {"config.providers=file", "plug-in", "config.providers"},
        {"replica.selector.class=Racks", "follower-fetching", "replica.selector.class"},
        {"delegation.token.secret.key=" SECRET, "delegation-tokens", "delegation.token.secret.key"},
        {"zookeeper.ssl.client.enable=true", "zookeeper-tls", "zookeeper.ssl.client.enable"},
        {"zookeeper.sasl.client=true", "zookeeper-sasl", "zookeeper.sasl.client"},
        {"zookeeper.set.acl=true", "zookeeper-acls", "zookeeper.set.acl"},
        {"process.roles=broker", "kraft", "process.roles"},
        {"zookeeper.metadata.migration.enable=true", "kraft", "migration.enable"},
        {"listeners=localhost:9092", "bad-setting", "use NAME://host:port"},
        {"broker.id=2", "identity", "belongs to broker 1"},
    };

    given_kafka();
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        expect_blocker(rows[i][0], rows[i][1], rows[i][2]);
}

SCENARIO(migrate_check, listeners_that_would_not_carry_over_are_refused_by_both)
{
    const char *plain = SASL_LISTENER "sasl.enabled.mechanisms=PLAIN "
                                      "sasl.mechanism.inter.broker.protocol=PLAIN";
    const char *jaas = "listener.name.plaintext.plain.sasl.jaas.config";

    given_kafka();
    expect_blocker(SASL_LISTENER, "sasl-mechanism", "GSSAPI");
    expect_blocker(SASL_LISTENER "sasl.enabled.mechanisms=OAUTHBEARER "
                                 "sasl.mechanism.inter.broker.protocol=OAUTHBEARER",
                   "sasl-mechanism", "OAUTHBEARER");
    expect_blocker(plain, "jaas-file", jaas);
    expect_blocker(SASL_LISTENER "sasl.enabled.mechanisms=SCRAM-SHA-512 "
                                 "sasl.mechanism.inter.broker.protocol=SCRAM-SHA-512",
                   "jaas-file", "scram-sha-512.sasl.jaas.config");
    expect_blocker(textf("%s %s=com.example.Ldap\trequired\tpassword=" SECRET ";", plain, jaas),
                   "plug-in", jaas);

    const char *stores = textf(TLS_LISTENER "ssl.keystore.password=" SECRET
                                            " ssl.keystore.location=%s ssl.truststore.location=%s",
                               java_store("keys.jks"), java_store("trust.jks"));
    expect_blocker(stores, "jks-store", "keys.jks.p12");
    expect_blocker(stores, "jks-store", "trust.jks.p12");
    expect_blocker(textf(TLS_LISTENER "ssl.keystore.location=%s", scratch_path("absent.p12")),
                   "tls", "absent.p12");
}

SCENARIO(migrate_check, all_findings_are_reported_at_once_as_text_or_json)
{
    const char *settings = textf(
        "listener.security.protocol.map=PLAINTEXT:SASL_SSL sasl.enabled.mechanisms=GSSAPI,PLAIN "
        "ssl.keystore.location=%s inter.broker.protocol.version=2.8 num.partitions=0 "
        "zookeeper.ssl.client.enable=true principal.builder.class=com.example.Names",
        java_store("keys.jks"));

    given_kafka();
    znode_write("/migration", "{}");
    CHECK_CONTAINS(check(1, settings), "found 8 blockers");

    json_t *rows =
        json_loads(run(1, "migrate check --json", settings), JSON_DISABLE_EOF_CHECK, NULL);
    const char *found = "";
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *name, *severity, *remedy, *first_case;

        CHECK(json_unpack(json_array_get(rows, i), "{ss ss ss s[s*]}", "check", &name, "severity",
                          &severity, "remedy", &remedy, "cases", &first_case) == 0);
        found = textf("%s%c:%s ", found, severity[0], name);
    }
    json_decref(rows);
    CHECK_TEXT(found, "b:kraft b:old-protocol b:plug-in b:jks-store b:sasl-mechanism b:jaas-file "
                      "b:zookeeper-tls b:bad-setting w:default w:jmx ");
}

SCENARIO(migrate_check, a_kraft_migration_is_refused_by_both_at_each_stage)
{
    given_kafka();
    znode_write("/migration", "{\"version\":0,\"kraft_controller_id\":3000}");
    expect_blocker(NULL, "kraft", "/migration");
    znode_write("/migration", "");
    check(0, NULL);

    znode_write("/controller", "{\"version\":2,\"brokerid\":3000,\"kraftControllerEpoch\":4}");
    expect_blocker(NULL, "kraft", "/controller names a KRaft controller");
    znode_write("/controller", "{\"version\":2,\"brokerid\":2,\"kraftControllerEpoch\":-1}");
    check(0, NULL);

    write_meta("node.id=1\nversion=1\ncluster.id=" CLUSTER_ID "\n");
    expect_blocker(NULL, "kraft", "formatted for KRaft");

    scenario_step("a directory that is yet to be made stays so");
    znode_write("/migration", "{}");
    tree_remove(broker_data_dir(1));
    expect_blocker(NULL, "kraft", "/migration");
}

SCENARIO(migrate_check, settings_in_zookeeper_that_would_be_lost_are_refused_by_both)
{
    const char *own = "/config/brokers/1", *shared = "/config/brokers/<default>";

    given_kafka();
    znode_write("/config/topics/cold", SETTINGS("\"remote.storage.enable\":\"true\""));
    expect_blocker(NULL, "tiered-storage", "/config/topics/cold");
    znode_write("/config/topics/cold", SETTINGS("\"preallocate\":\"true\",\"segment.ms\":\"9\""));
    expect_warning(NULL, "ignored-in-zookeeper", "/config/topics/cold: preallocate");

    znode_write(shared, SETTINGS("\"metric.reporters\":\"com.example.Cruise\""));
    expect_blocker(NULL, "plug-in", "<default>: metric.reporters");
    znode_write(shared, SETTINGS("\"max.connections\":\"9\",\"log.retention.ms\":\"9\""));
    expect_warning(NULL, "ignored-in-zookeeper", "<default>: max.connections");
    CHECK(strstr(check(0, NULL), "log.retention.ms") == NULL);

    znode_write(own, SETTINGS("\"listener.name.plaintext.ssl.key.password\":\"" SECRET "\""));
    expect_blocker(NULL, "dynamic-password", "listener.name.plaintext.ssl.key.password");
    expect_warning("listener.name.plaintext.ssl.key.password=" SECRET, "ignored-in-zookeeper",
                   "the file's value counts");
    znode_write(own, SETTINGS("\"advertised.listeners\":\"PLAINTEXT://localhost:1\""));
    expect_blocker(NULL, "dynamic-listener", "advertised.listeners=PLAINTEXT://localhost:1");
    check(0, "advertised.listeners=PLAINTEXT://localhost:1");

    znode_write(own, textf(SETTINGS("\"listener.name.plaintext.ssl.keystore.location\":\"%s\""),
                           java_store("renewed.jks")));
    expect_blocker(textf(TLS_LISTENER "ssl.keystore.location=%s ssl.truststore.location=%s",
                         key_store_of(certificate_of(ADMIN)), test_trust_store()),
                   "jks-store", "with the settings in /config/brokers/1");
}

SCENARIO(migrate_check, a_tree_that_kafka_protected_is_refused_by_both)
{
    given_kafka();
    znode_give_to("/config/topics", "ip", LOOPBACK);
    check(0, NULL);

    znode_write("/brokers/topics/orders", "{}");
    znode_give_to("/brokers/topics/orders", "digest", KAFKAS_DIGEST);
    expect_blocker(NULL, "zookeeper-acls", "cannot change /brokers/topics/orders");
    znode_give_to("/brokers/ids", "digest", KAFKAS_DIGEST);
    expect_blocker(NULL, "zookeeper-acls", "cannot change /brokers/ids");
}

SCENARIO(migrate_check, kafkas_other_brokers_must_be_recent_and_must_not_be_shut_out)
{
    given_kafka();
    register_kafka(2, 4, -1);
    expect_blocker(NULL, "old-protocol", "broker 2");

    register_kafka(2, 5, -1);
    file_replace(scratch_path("login"), slice_of("rookery:" SECRET));
    expect_blocker(
        textf("zookeeper.set.acl=true zookeeper.digest.credentials.file=%s", scratch_path("login")),
        "zookeeper-acls", "would shut out broker 2");

    scenario_step("a new broker that joins them");
    tree_remove(broker_data_dir(1));
    znode_write("/rookery", "");
    expect_blocker("inter.broker.protocol.version=3.3", "old-protocol", "inter.broker.protocol");
}

SCENARIO(migrate_check, a_zookeeper_that_is_away_or_another_clusters_is_refused_by_both)
{
    given_kafka();
    const char *away = textf("zookeeper.connect=" LOOPBACK ":%d", port_reserve());
    const char *output = run(1, "migrate check --timeout 300", textf("%s process.roles=x", away));

    CHECK_CONTAINS(section(output, "blocker", "zookeeper-unreachable"), "cannot reach");
    section(output, "blocker", "kraft");
    CHECK_CONTAINS(run(1, "serve", textf("%s zookeeper.connection.timeout.ms=300", away)),
                   "cannot reach");

    expect_blocker(textf("zookeeper.connect=%s%s/typo", zookeeper_address(), zookeeper_chroot()),
                   "identity", "holds no cluster");
    znode_write("/cluster/id", "{\"version\":\"1\",\"id\":\"another\"}");
    expect_blocker(NULL, "identity", "holds cluster another");
}

SCENARIO(migrate_check, a_zookeeper_that_demands_sasl_is_named_as_such)
{
    REQUIRE(setenv("JAVA_TOOL_OPTIONS",
                   "-Dzookeeper.sessionRequireClientSASLAuth=true -Dzookeeper.authProvider.1="
                   "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
                   1) == 0);
    CLUSTER(.brokers = 0, .own_zookeeper = "");

    section(OFFLINE(1, "migrate", "check", broker_write_settings(1)), "blocker", "zookeeper-sasl");
    CHECK_CONTAINS(broker_start_refused(1), "demands a login");
    CHECK(!file_exists(broker_data_dir(1)));
}

SCENARIO(migrate_check, what_only_differs_is_a_warning)
{
    given_kafka();
    const char *future = "orders-0.0123456789abcdef0123456789abcdef-future";

    REQUIRE(mkdir(in_data(future), 0755) == 0);
    expect_warning(NULL, "disk-move", future);
    expect_warning(textf("log.dirs=%s,%s", broker_data_dir(1), in_data("absent")), "directory",
                   "absent does not exist");
    znode_write("/config/ips/10.0.0.7", SETTINGS("\"connection_creation_rate\":\"5\""));
    expect_warning(NULL, "ignored-in-zookeeper", "no quota connection_creation_rate");
    register_kafka(1, 5, 9999);
    expect_warning(NULL, "jmx", "JMX on port 9999");
    expect_warning(NULL, "address", "which Rookery would not advertise");
    REQUIRE(setenv("KAFKA_OPTS", "-Xmx1g -Djava.security.auth.login.config=/" SECRET, 1) == 0);
    expect_warning(NULL, "java-option", "$KAFKA_OPTS: -Djava.security.auth.login.config names");
}

SCENARIO(migrate_check, a_directory_that_cannot_be_read_fails_the_check)
{
    given_kafka();
    file_replace(scratch_path("file"), SLICE_EMPTY);
    const char *output = check(1, textf("log.dirs=%s", scratch_path("file")));

    CHECK_CONTAINS(section(output, "blocker", "unreadable"), "Not a directory");
}

SCENARIO(migrate_check, a_cluster_that_is_rookerys_starts_in_spite_of_kafkas_leftovers)
{
    CLUSTER(.brokers = 1,
            .settings = "inter.broker.protocol.version=2.8 remote.log.storage.system.enable=true "
                        "replica.selector.class=Racks metric.reporters=com.example.Cruise");
    broker_await_log(1, "inter.broker.protocol.version has no effect");
    broker_stop(1);
    znode_write("/config/brokers/1", SETTINGS("\"listeners\":\"PLAINTEXT://localhost:1\""));
    znode_write("/brokers/ids/9", "{\"version\":4}"); /* No session holds it. */
    znode_write("/migration", "another program's");
    broker_start(1);
    topic_create("orders", "1", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a");
}

SCENARIO(migrate_check, a_damaged_version_is_not_taken_for_kraft)
{
    given_kafka();
    write_meta("broker.id=1\nversion=1\ncluster.id=" CLUSTER_ID "\n");
    const char *output = check(1, NULL);

    section(output, "blocker", "unreadable");
    CHECK_CONTAINS(output, "found 1 blocker\n");
}

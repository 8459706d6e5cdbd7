/* config_test.c - Loading a broker's file, and a topic's overrides. */
#include "common/config/describe.h"
#include "common/config/listener_settings.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each test has a process of its own. */
static struct config *config;
static struct error err;
static char warnings[8192];
static const char *command_line; /* One --override, or NULL. */

static void unload(void)
{
    config_free(config);
    config = NULL;
}

TestSuite(config, .fini = unload);

static void load_path(const char *path)
{
    int log = memfd_create("log", 0), real_stderr = dup(STDERR_FILENO);

    unload();
    dup2(log, STDERR_FILENO);
    config = config_load(path, &command_line, command_line != NULL, &err);
    dup2(real_stderr, STDERR_FILENO);

    ssize_t len = pread(log, warnings, sizeof warnings - 1, 0);
    cr_assert_geq(len, 0);
    warnings[len] = '\0';
    close(log);
    close(real_stderr);
}

/* `text` starts on line 2. */
static void load(const char *text)
{
    int file = memfd_create("properties", 0);
    char *path = xasprintf("/proc/self/fd/%d", file);

    dprintf(file, "zookeeper.connect=zk:2181\n%s", text);
    load_path(path);
    cr_assert(config != NULL || command_line != NULL ||
                  strncmp(err.message, path, strlen(path)) == 0,
              "%s", err.message);
    free(path);
    close(file);
}

static void given(const char *text)
{
    load(text);
    cr_assert_not_null(config, "%s", err.message);
}

static void assert_has(const char *text, const char *part)
{
    cr_assert_not_null(strstr(text, part), "'%s' is not in: %s", part, text);
}

static void assert_refused(const char *text, const char *message)
{
    load(text);
    cr_assert_null(config, "accepted: %s", text);
    assert_has(err.message, message);
}

static bool override(const char *name, const char *value)
{
    return topic_config_set(&config->topic_defaults, slice_of(name), slice_of(value), &err);
}

Test(config, zookeeper_is_all_that_a_file_needs)
{
    char host[256];

    given("");
    gethostname(host, sizeof host);
    cr_assert_eq(config->broker_id, -1);
    cr_assert_null(config->rack);
    cr_assert_str_eq(config->listeners.items->host, "");
    cr_assert_str_eq(config->advertised_listeners.items->host, host);
    cr_assert_eq(config->advertised_listeners.items->port, 9092);
    cr_assert_str_eq(config->log_dirs.items[0], "/tmp/kafka-logs");
    cr_assert_geq(config->network_threads, 1);
    cr_assert_eq(config->topic_defaults.segment_ms, 604800000);
    cr_assert_eq(config->topic_defaults.flush_ms, INT64_MAX);
    cr_assert_str_empty(warnings);

    load_path("/dev/null");
    cr_assert_null(config);
    assert_has(err.message, "zookeeper.connect (not set): is required");
}

Test(config, the_sample_file_loads_without_a_warning)
{
    load_path(ROOKERY_SOURCE_DIR "/deploy/server.properties");
    cr_assert_not_null(config, "%s", err.message);
    cr_assert_eq(config->topic_defaults.min_insync_replicas, 2);
    cr_assert_str_empty(warnings);
}

Test(config, a_setting_falls_back_as_in_kafka)
{
    given("node.id=4\nlog.dir=/a\nlog.roll.hours=2\nlog.flush.scheduler.interval.ms=7\n"
          "zookeeper.session.timeout.ms=900");
    cr_assert_eq(config->broker_id, 4);
    cr_assert_str_eq(config->log_dirs.items[0], "/a");
    cr_assert_eq(config->topic_defaults.segment_ms, 7200000);
    cr_assert_eq(config->topic_defaults.flush_ms, 7);
    cr_assert_eq(config->zookeeper_connection_timeout_ms, 900);

    given("log.dirs=/b, /c/\nlog.dir=/a\nlog.roll.ms=5\nlog.roll.hours=2");
    cr_assert_eq(config->log_dirs.count, 2);
    cr_assert_str_eq(config->log_dirs.items[1], "/c");
    cr_assert_eq(config->topic_defaults.segment_ms, 5);
}

Test(config, the_finest_unit_of_retention_wins_and_minus_one_is_for_ever_in_each)
{
    given("log.retention.hours=1\nlog.retention.minutes=2");
    cr_assert_eq(config->topic_defaults.retention_ms, 120000);
    given("log.retention.hours=-1\nlog.cleanup.policy=compact, delete");
    cr_assert_eq(config->topic_defaults.retention_ms, -1);
    cr_assert_eq(config->topic_defaults.cleanup_policy, CLEANUP_COMPACT | CLEANUP_DELETE);
}

Test(config, an_override_beats_the_file_and_a_bad_one_is_blamed_on_the_command_line)
{
    command_line = "num.partitions=7";
    given("num.partitions=many");
    cr_assert_eq(config->num_partitions, 7);
    cr_assert_str_empty(warnings);

    command_line = "num.partitions=0";
    assert_refused("num.partitions=3", "--override: num.partitions: '0' is not allowed");
    command_line = "num.partitions";
    assert_refused("", "--override needs key=value");
}

Test(config, case_and_blanks_are_forgiven_and_the_last_of_a_repeated_key_wins)
{
    given("unclean.leader.election.enable = TRUE \nzookeeper.connect=a:1, b ,[::1]:2/x/y");
    cr_assert(config->topic_defaults.unclean_leader_election);
    cr_assert_str_eq(config->zookeeper_connect, "a:1,b,[::1]:2/x/y");
    assert_has(warnings, ":1: zookeeper.connect is set again on line 3");
}

Test(config, a_bad_value_names_its_line_its_key_and_what_is_allowed)
{
    assert_refused("\nnum.partitions=0", ":3: num.partitions: '0' is not allowed; use a whole "
                                         "number from 1 to 2147483647");
    assert_refused("log.segment.bytes=2147483648", ":2: log.segment.bytes: '2147483648'");
    assert_refused("log.roll.ms=1\nlog.roll.hours=1h", ":3: log.roll.hours: '1h'");
    assert_refused("auto.create.topics.enable=yes", "use true or false");
    assert_refused("log.dirs=/a,/a/", ":2: log.dirs: /a is listed twice");
    assert_refused("log.dirs=\"/a\"", ":2: log.dirs: quotes");
    assert_refused("log.dirs=", ":2: log.dirs: needs a directory");
    assert_refused("zookeeper.connect=a:1/x,b:1/x", "at most one chroot");
    assert_refused("zookeeper.connect=a:port", ":2: zookeeper.connect: 'a:port'");
}

Test(config, connection_overrides_are_hosts_with_counts)
{
    given("max.connections.per.ip=0\nmax.connections.per.ip.overrides=app:5, [::1]:0, fe80::2:7");
    cr_assert_eq(config->connection_overrides.count, 3);
    cr_assert_str_eq(config->connection_overrides.items[1].host, "::1");
    cr_assert_str_eq(config->connection_overrides.items[2].host, "fe80::2");
    cr_assert_eq(config->connection_overrides.items[2].connections, 7);

    assert_refused("max.connections.per.ip.overrides=app", "use host:count");
    assert_refused("max.connections.per.ip.overrides=app:-1", "use host:count");
    assert_refused("max.connections.per.ip.overrides=:1", "use host:count");
    assert_refused("max.connections.per.ip=0", "lets no client in");
}

Test(config, settings_that_contradict_each_other_are_refused)
{
    assert_refused("broker.id=1\nnode.id=2", ":3: node.id: 2 differs from broker.id");
    assert_refused("broker.id=1001", "reserved.broker.max.id");
    assert_refused("broker.id.generation.enable=false", "broker.id (not set)");
    assert_refused("replica.lag.time.max.ms=499",
                   ":2: replica.lag.time.max.ms: replica.fetch.wait");
    given("broker.id=1001\nbroker.id.generation.enable=false\nreplica.lag.time.max.ms=500");
}

Test(config, several_named_listeners_go_through_the_protocol_map)
{
    given("listeners=inner://[::1]:9093, OUTER://0.0.0.0:9092\n"
          "advertised.listeners=INNER://[::1]:9093,outer://example.com:19092\n"
          "listener.security.protocol.map=INNER:PLAINTEXT, outer:plaintext\n"
          "inter.broker.listener.name=inner");
    cr_assert_eq(config->listeners.count, 2);
    cr_assert_str_eq(config->listeners.items[0].host, "::1");
    cr_assert_str_eq(config->advertised_listeners.items[1].listener, "OUTER");
    cr_assert_eq(config->advertised_listeners.items[1].port, 19092);
    cr_assert_str_eq(config->inter_broker_listener, "INNER");
}

Test(config, the_inter_broker_listener_is_named_or_goes_by_its_protocol)
{
    given("listeners=PLAINTEXT://:1,SASL_SSL://:2\nsecurity.inter.broker.protocol=sasl_ssl");
    cr_assert_str_eq(config->inter_broker_listener, "SASL_SSL");
    cr_assert_eq(config->advertised_listeners.items[1].protocol, SECURITY_SASL_SSL);

    assert_refused("security.inter.broker.protocol=SSL", ":2: security.inter.broker.protocol: SSL");
    assert_refused("security.inter.broker.protocol=SSL\ninter.broker.listener.name=PLAINTEXT",
                   "is SSL, but the inter-broker listener PLAINTEXT has PLAINTEXT");
    assert_refused("listener.security.protocol.map=PLAINTEXT:TLS", "'TLS' is not allowed");
    assert_refused("listener.security.protocol.map=A:SSL,a:PLAINTEXT", "A is given two protocols");
}

Test(config, the_last_value_for_a_listener_wins_however_its_name_is_written)
{
    given("listeners=SSL://:1\nsecurity.inter.broker.protocol=SSL\n"
          "listener.name.SSL.ssl.client.auth=none\nlistener.name.ssl.ssl.client.auth=required");
    cr_assert_str_eq(
        listener_value(&(struct listener_scope){config, NULL, "SSL"}, "ssl.client.auth"),
        "required");
}

Test(config, a_listener_takes_the_most_specific_value_that_is_given)
{
    const char *name = "connections.max.reauth.ms";

    given("listeners=PLAINTEXT://:1,A.B://:2\n"
          "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,A.B:SASL_SSL\n"
          "connections.max.reauth.ms=1\nlistener.name.a.b.connections.max.reauth.ms=2\n"
          "listener.name.a.b.plain.connections.max.reauth.ms=3\n"
          "listener.name.c.ssl.client.auth=required\nsasl.jaas.config=hunter2");
    cr_assert_str_eq(listener_value(&(struct listener_scope){config, NULL, "PLAINTEXT"}, name),
                     "1");
    cr_assert_str_eq(listener_value(&(struct listener_scope){config, NULL, "A.B", "X"}, name), "2");
    cr_assert_str_eq(listener_value(&(struct listener_scope){config, NULL, "A.B", "PLAIN"}, name),
                     "3");
    assert_has(warnings, ":7: listener.name.c.ssl.client.auth is ignored: no listener reads it");
    assert_has(warnings, "write listener.name.<listener>.<mechanism>.sasl.jaas.config");
    cr_assert_null(strstr(warnings, "hunter2"));
    assert_refused("ssl.client.auth=true", ":2: ssl.client.auth: 'true' is not allowed");
}

Test(config, listeners_that_could_not_work_are_refused)
{
    assert_refused("listeners=localhost:9092", "use NAME://host:port");
    assert_refused("listeners=PLAINTEXT://:65536", "use NAME://host:port");
    assert_refused("listeners=PLAINTEXT://0.0.0.0:9092", ":2: listeners: 0.0.0.0 cannot be");
    assert_refused("advertised.listeners=PLAINTEXT://[::]:1", ":2: advertised.listeners: :: can");
    assert_refused("listeners=A://:1,A://:2", "A is listed twice");
    assert_refused("listeners=A://:1,B://:1", "share port 1");
    assert_refused("listeners=A://:1", "add A:PLAINTEXT");
    assert_refused("listeners=A://:1\nlistener.security.protocol.map=A:PLAINTEXT",
                   "inter.broker.listener.name (not set)");
    assert_refused("advertised.listeners=A://h:1\n"
                   "listener.security.protocol.map=A:PLAINTEXT,PLAINTEXT:PLAINTEXT",
                   "A is not in listeners");
}

Test(config, security_and_kraft_are_refused_and_no_secret_is_shown)
{
    const char *lines[] = {
        "ssl.client.auht=required",
        "listener.name.a.plain.sasl.server.callback.handler.class=Ldap",
        "authorizer.class.name=com.example.Authorizer",
        "zookeeper.set.acl=TRUE",
        "zookeeper.ssl.client.enable=true",
        "zookeeper.ssl.keystore.password=hunter2",
        "zookeeper.sasl.client=true",
        "zookeeper.sasl.client.password=hunter2",
        "process.roles=broker",
        "ssl.keystore.pasword=hunter2",
        "delegation.token.secret.key=hunter2",
    };

    for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
        assert_refused(lines[i], ":2: ");
        assert_has(err.message, "Rookery");
        cr_assert_null(strstr(err.message, "hunter2"));
    }
    given("password.encoder.secret=hunter2\nmy.password=hunter2\nhunter2hunter2");
    assert_has(warnings, ":4: this line is ignored");
    cr_assert_null(strstr(warnings, "hunter2"));
}

Test(config, asking_for_what_rookery_does_anyway_draws_no_warning)
{
    given("security.inter.broker.protocol=PLAINTEXT\nzookeeper.set.acl=false\n"
          "log.preallocate=false");
    cr_assert_str_empty(warnings);
}

Test(config, a_class_or_a_protocol_that_is_kafkas_default_draws_no_warning)
{
    given("inter.broker.protocol.version=3.9-IV0 \nprincipal.builder.class="
          "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder");
    cr_assert_str_empty(warnings);
}

Test(config, every_refusal_is_told_and_not_only_the_first)
{
    assert_refused("process.roles=broker\nnum.partitions=0\nlisteners=x\nbroker.id=1001",
                   ":2: process.roles is refused");
    assert_has(warnings, ":3: num.partitions");
    assert_has(warnings, ":4: listeners");
    assert_has(warnings, ":5: broker.id");
}

Test(config, a_key_with_no_effect_is_a_warning_that_says_why)
{
    given("num.partitons=3\nlog.preallocate=true\nremote.fetch.max.wait.ms=1\nsegment.ms=1");
    cr_assert_eq(config->num_partitions, 1);
    assert_has(warnings, ":2: unknown setting num.partitons is ignored; the nearest known one is "
                         "num.partitions\n");
    assert_has(warnings, ":3: log.preallocate is ignored: segments are not preallocated");
    assert_has(warnings, ":4: remote.fetch.max.wait.ms is ignored: tiered storage");
    assert_has(warnings, "the broker's is log.roll.ms");
}

/* Tools copy a topic by setting all that was described of it. */
static void set_again(void *context, const struct description *setting)
{
    cr_assert(dynamic_check(SCOPE_TOPIC, slice_of(setting->name), setting->value, &err), "%s",
              err.message);
    overrides_set(context, slice_of(setting->name), setting->value);
}

Test(config, a_topic_can_be_given_every_value_that_is_described)
{
    struct arena arena = {0};
    struct overrides described = {0};

    given("log.retention.hours=2\nlog.cleaner.min.cleanable.ratio=0.01\ncompression.type=lz4\n"
          "log.cleanup.policy=compact,delete\nunclean.leader.election.enable=TRUE");
    describe_topic_settings(&(struct layers){.file = config}, &arena, set_again, &described);
    given("");

    struct topic_config copy =
        layers_resolve(&(struct layers){.topic = &described, .file = config});
    cr_assert_eq(copy.retention_ms, 7200000);
    cr_assert_eq(copy.min_cleanable_dirty_ratio, 0.01);
    cr_assert_eq(copy.compression, TOPIC_COMPRESSION_LZ4);
    cr_assert_eq(copy.cleanup_policy, CLEANUP_COMPACT | CLEANUP_DELETE);
    cr_assert(copy.unclean_leader_election);
    overrides_free(&described);
    arena_free(&arena);
}

Test(config, a_list_of_throttled_replicas_names_partitions_on_brokers)
{
    cr_assert(throttled_replicas_include(slice_of("0:1, 10:2"), 10, 2));
    cr_assert_not(throttled_replicas_include(slice_of("0:1, 10:2"), 0, 2));
    cr_assert_not(throttled_replicas_include(SLICE_EMPTY, 0, 0));
    cr_assert(throttled_replicas_include(slice_of("*"), 3, 4));
}

Test(config, a_topics_format_version_may_be_any_that_kafka_can_read_back)
{
    const char *good[] = {"0.8.2", "0.10.0.0", "0.10.1-IV2", "1.1", "2.8.1", "3.0-IV1", "3.9"};
    const char *bad[] = {"", "2", "0.10", "0.9.0-IV0", "2.80", "2.9", "3.0-IV2", "3.0-IV", "v2"};

    given("");
    for (size_t i = 0; i < ARRAY_LEN(good); i++)
        cr_assert(override("message.format.version", good[i]), "%s", err.message);
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        cr_assert_not(override("message.format.version", bad[i]), "%s", bad[i]);
        cr_assert_eq(err.code, ERR_INVALID_CONFIG);
        assert_has(err.message, "is no version of Kafka");
    }
}

Test(config, a_topic_is_refused_what_it_would_not_get)
{
    const char *cases[][3] = {
        {"min.insync.replicas", "0", "min.insync.replicas: '0' is not allowed"},
        {"min.insync.replicas", NULL, "needs a value"},
        {"min.insync.replica", "2", "the nearest is min.insync.replicas"},
        {"message.max.bytes", "2", "a topic's is max.message.bytes"},
        {"preallocate", "true", "preallocate is not implemented"},
        {"cleanup.policy", "compact,shred", "use one or more of delete, compact"},
        {"min.cleanable.dirty.ratio", "nan", "use a number from 0 to 1"},
        {"min.cleanable.dirty.ratio", "1.5", "use a number from 0 to 1"},
        {"compression.gzip.level", "0", "but not 0"},
        {"leader.replication.throttled.replicas", "*,0:1", "or * alone"},
        {"leader.replication.throttled.replicas", "0:-1", "'0:-1' is not allowed"},
    };

    given("");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cr_assert_not(override(cases[i][0], cases[i][1]));
        cr_assert_eq(err.code, ERR_INVALID_CONFIG);
        assert_has(err.message, cases[i][2]);
    }
    cr_assert_eq(config->topic_defaults.min_insync_replicas, 1);
    cr_assert(override("preallocate", "false"));
}

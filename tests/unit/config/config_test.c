/* config_test.c - Loading a broker's file, and a topic's overrides. */
#include "common/config/config.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each test has a process of its own. */
static struct config *config;
static struct error err;
static char warnings[8192];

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
    config = config_load(path, NULL, 0, &err);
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
    cr_assert(config != NULL || strncmp(err.message, path, strlen(path)) == 0, "%s", err.message);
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

static size_t topic_index(const char *name)
{
    size_t index = 0;

    while (strcmp(topic_config_name(index), name) != 0)
        index++;
    return index;
}

static bool override(const char *name, const char *value)
{
    return topic_config_set(&config->topic_defaults, slice_of("orders"), slice_of(name),
                            slice_of(value), &err);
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
    cr_assert(topic_config_set_by_broker(config, topic_index("segment.ms")));
    cr_assert_not(topic_config_set_by_broker(config, topic_index("segment.bytes")));

    given("log.dirs=/b, /c/\nlog.dir=/a\nlog.roll.ms=5\nlog.roll.hours=2");
    cr_assert_eq(config->log_dirs.count, 2);
    cr_assert_str_eq(config->log_dirs.items[1], "/c");
    cr_assert_eq(config->topic_defaults.segment_ms, 5);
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
        "listeners=SSL://:9093",
        "advertised.listeners=SASL_PLAINTEXT://h:9092",
        "listener.security.protocol.map=PLAINTEXT:SASL_SSL",
        "security.inter.broker.protocol=SSL",
        "authorizer.class.name=kafka.security.authorizer.AclAuthorizer",
        "zookeeper.set.acl=TRUE",
        "zookeeper.ssl.client.enable=true",
        "process.roles=broker",
        "ssl.keystore.password=hunter2",
        "listener.name.a.plain.sasl.jaas.config=hunter2",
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
          "compression.type=producer\nlog.retention.ms=-1");
    cr_assert_str_empty(warnings);
}

Test(config, a_key_with_no_effect_is_a_warning_that_says_why)
{
    given("num.partitons=3\nlog.retention.hours=1\ntransaction.max.timeout.ms=1\nsegment.ms=1");
    cr_assert_eq(config->num_partitions, 1);
    assert_has(warnings, ":2: unknown setting num.partitons is ignored; the nearest known one is "
                         "num.partitions\n");
    assert_has(warnings, ":3: log.retention.hours is ignored: retention is not implemented");
    assert_has(warnings, ":4: transaction.max.timeout.ms is ignored: transactions");
    assert_has(warnings, "the broker's is log.roll.ms");
}

Test(config, every_topic_setting_can_be_overridden_and_read_back)
{
    struct arena arena = {0};

    given("");
    for (size_t i = 0; topic_config_name(i) != NULL; i++) {
        bool flag = slice_is(topic_config_value(&config->topic_defaults, i, &arena), "false");
        const char *value = flag ? "true" : "12345";

        cr_assert(override(topic_config_name(i), value), "%s", err.message);
        cr_assert(slice_is(topic_config_value(&config->topic_defaults, i, &arena), value));
    }
    cr_assert_eq(config->topic_defaults.max_message_bytes, 12345);
    arena_free(&arena);
}

Test(config, a_topic_is_refused_what_it_would_not_get)
{
    const char *cases[][3] = {
        {"min.insync.replicas", "0", "min.insync.replicas: '0' is not allowed"},
        {"min.insync.replicas", NULL, "needs a value"},
        {"min.insync.replica", "2", "the nearest is min.insync.replicas"},
        {"message.max.bytes", "2", "a topic's is max.message.bytes"},
        {"retention.ms", "1000", "retention.ms is not implemented"},
        {"cleanup.policy", "compact", "cleanup.policy is not implemented"},
    };

    given("");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cr_assert_not(override(cases[i][0], cases[i][1]));
        cr_assert_eq(err.code, ERR_INVALID_CONFIG);
        assert_has(err.message, cases[i][2]);
    }
    cr_assert_eq(config->topic_defaults.min_insync_replicas, 1);
    cr_assert(override("retention.ms", "-1"));
    cr_assert(override("compression.type", "producer"));
    cr_assert(override("message.timestamp.type", "CreateTime"));
}

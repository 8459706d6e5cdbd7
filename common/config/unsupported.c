/* unsupported.c - The rest of Kafka 3.9's settings. Implementing one takes it out of here. */
#include "common/config/unsupported.h"

#include "common/config/text.h"

#include <fnmatch.h>

#define GROUP(kind, reach, why, ...)            \
    {                                           \
        kind, reach, why, (const char *const[]) \
        {                                       \
            __VA_ARGS__, NULL                   \
        }                                       \
    }
#define REFUSED(kind, ...) GROUP(FINDING_##kind, ALWAYS, __VA_ARGS__)
#define IGNORED(...) GROUP(FINDING_IGNORED_SETTING, ALWAYS, __VA_ARGS__)
/* Ignored, unless Kafka has been acting on it. */
#define MISSED(kind, ...) GROUP(FINDING_##kind, ON_TAKEOVER, __VA_ARGS__)

/* clang-format off */
static const struct unsupported groups[] = {
    IGNORED("only the mechanisms PLAIN and SCRAM are implemented",
            "*sasl.kerberos.*", "*sasl.oauthbearer.*", "*sasl.login.refresh.*",
            "*sasl.login.retry.*", "*sasl.login.*.timeout.ms"),
    IGNORED("it belongs to Java's TLS",
            "*ssl.provider", "ssl.protocol", "listener.name.*.ssl.protocol",
            "*ssl.keymanager.algorithm", "*ssl.trustmanager.algorithm",
            "*ssl.secure.random.implementation"),
    IGNORED("a request before the login has at most 32 KiB", "*sasl.server.max.receive.size"),
    IGNORED("it is a client's setting; a listener's protocol is in listener.security.protocol.map",
            "security.protocol", "sasl.mechanism"),
    REFUSED(PLUG_IN, "Rookery runs no Java classes",
            "*sasl.*.class", "*ssl.engine.factory.class", "security.providers"),
    REFUSED(BAD_SETTING, "Rookery has no such setting, and to ignore it could leave a listener open",
            "security.*", "ssl.*", "sasl.*", "listener.name.*.ssl.*", "listener.name.*.sasl.*"),
    REFUSED(DELEGATION_TOKENS, "Rookery has no delegation tokens",
            "delegation.token.secret.key", "delegation.token.master.key"),
    REFUSED(PLUG_IN, "Rookery runs no Java classes; it has Kafka's ACLs",
            "*principal.builder.class", "create.topic.policy.class.name",
            "alter.config.policy.class.name"),
    REFUSED(BAD_SETTING, "ACLs are kept with the rest, at zookeeper.connect", "authorizer.*"),
    REFUSED(ZOOKEEPER_TLS,
            "Rookery has no TLS to ZooKeeper; point zookeeper.connect at a TLS proxy on this host, "
            "such as stunnel",
            "zookeeper.ssl.client.enable", "zookeeper.ssl.*"),
    REFUSED(ZOOKEEPER_SASL,
            "Rookery has no SASL to ZooKeeper; log in with zookeeper.digest.credentials.file",
            "zookeeper.sasl.*"),
    REFUSED(KRAFT, "Rookery keeps its state in ZooKeeper and has no KRaft mode",
            "process.roles", "controller.quorum.voters", "controller.quorum.bootstrap.servers",
            "controller.listener.names", "zookeeper.metadata.migration.enable"),

    MISSED(OLD_PROTOCOL, "brokers always speak Kafka 3.9's protocol",
           "inter.broker.protocol.version"),
    MISSED(TIERED_STORAGE, "tiered storage is not implemented", "remote.log.storage.system.enable"),
    MISSED(FOLLOWER_FETCHING, "consumers read from leaders only", "replica.selector.class"),
    MISSED(PLUG_IN, "Rookery runs no Java classes",
           "client.quota.callback.class", "config.providers", "metric.reporters",
           "kafka.metrics.reporters"),

    IGNORED("the cleaner sizes and paces its own I/O",
            "log.cleaner.threads", "log.cleaner.io.*"),
    IGNORED("tiered storage is not implemented", "remote.*", "log.local.retention.*"),
    IGNORED("groups use the classic protocol only",
            "group.consumer.*", "group.coordinator.*", "group.share.*"),
    IGNORED("a transaction is aborted as soon as its timeout has passed",
            "transaction.abort.timed.out.transaction.cleanup.interval.ms"),
    IGNORED("a leader always verifies a transaction", "transaction.partition.verification.enable"),
    IGNORED("only the windows of client quotas can be set", "*.quota.window.*"),
    IGNORED("connections are limited in number, not in rate", "max.connection.creation.rate"),
    IGNORED("batches are stored in format v2 only", "log.message.format.version"),
    IGNORED("segments are not preallocated", "log.preallocate"),
    IGNORED("throttles are set at run time, with `rookery configs set`",
            "*.replication.throttled.*", "replica.alter.log.dirs.io.max.bytes.per.second"),
    IGNORED("the controller uses the inter-broker listener", "control.plane.listener.name"),
    IGNORED("a listener has only TLS and SASL settings of its own", "listener.name.*"),
    IGNORED("brokers always speak Kafka 3.9's protocol", "unstable.*.versions.enable"),
    IGNORED("num.network.threads is the only thread count to set",
            "num.io.threads", "num.replica.fetchers", "num.recovery.threads.per.data.dir",
            "num.replica.alter.log.dirs.threads", "background.threads"),
    IGNORED("Rookery has no such queue",
            "queued.max.requests", "*.purgatory.purge.interval.requests"),
    IGNORED("it belongs to Java, JMX or client telemetry",
            "config.providers.*", "metrics.*", "kafka.metrics.*", "auto.include.jmx.reporter",
            "telemetry.max.bytes", "zookeeper.clientCnxnSocket"),
    IGNORED("Rookery stores no passwords and no delegation tokens",
            "password.encoder.*", "delegation.token.*"),
    IGNORED("it matters only in KRaft mode",
            "controller.quorum.*", "metadata.log.*", "metadata.max.*",
            "broker.heartbeat.interval.ms", "broker.session.timeout.ms",
            "initial.broker.registration.timeout.ms", "server.max.startup.time.ms",
            "early.start.listeners", "eligible.leader.replicas.enable",
            "log.dir.failure.timeout.ms", "max.request.partition.size.limit",
            "unclean.leader.election.interval.ms", "zookeeper.metadata.migration.min.batch.size"),
    IGNORED("this is not adjustable in Rookery",
            "controller.socket.timeout.ms",
            "offsets.commit.required.acks", "offsets.load.buffer.size",
            "offsets.topic.compression.codec",
            "producer.id.expiration.check.interval.ms",
            "replica.socket.receive.buffer.bytes",
            "socket.connection.setup.timeout.ms", "socket.connection.setup.timeout.max.ms",
            "socket.listen.backlog.size", "transaction.state.log.load.buffer.size",
            "zookeeper.max.in.flight.requests"),
};
/* clang-format on */

static const struct fixed_setting fixed[] = {
    {"security.protocol", NULL, "PLAINTEXT"},
    {"zookeeper.ssl.client.enable", NULL, "false"},
    {"zookeeper.metadata.migration.enable", NULL, "false"},
    {"remote.log.storage.system.enable", "remote.storage.enable", "false"},
    {"log.local.retention.ms", "local.retention.ms", "-2"},
    {"log.local.retention.bytes", "local.retention.bytes", "-2"},
    {"log.preallocate", "preallocate", "false"},
    {"log.message.format.version", "message.format.version", "3.0-IV1"},
    {NULL, "remote.log.copy.disable", "false"},
    {NULL, "remote.log.delete.on.disable", "false"},
};

#define KAFKA "org.apache.kafka.common."

static const struct usual_value usual[] = {
    {"inter.broker.protocol.version", "3.9"},
    {"inter.broker.protocol.version", "3.9.*"},
    {"inter.broker.protocol.version", "3.9-IV0"},
    {"metric.reporters", KAFKA "metrics.JmxReporter"},
    {"*principal.builder.class", KAFKA "security.authenticator.DefaultKafkaPrincipalBuilder"},
    {"*ssl.engine.factory.class", KAFKA "security.ssl.DefaultSslEngineFactory"},
    {"*sasl.login.class", KAFKA "security.authenticator.DefaultLogin"},
    {"*sasl.client.callback.handler.class",
     KAFKA "security.authenticator.SaslClientCallbackHandler"},
    {"*.plain.sasl.server.callback.handler.class",
     KAFKA "security.plain.internals.PlainServerCallbackHandler"},
};

const struct usual_value_list usual_values = {usual, ARRAY_LEN(usual)};

const struct unsupported_list unsupported_groups = {groups, ARRAY_LEN(groups)};

const struct fixed_setting_list fixed_settings = {fixed, ARRAY_LEN(fixed)};

const struct unsupported *unsupported_find(const char *key)
{
    EACH(group, unsupported_groups)
        for (const char *const *pattern = group->keys; *pattern != NULL; pattern++)
            if (fnmatch(*pattern, key, FNM_CASEFOLD) == 0)
                return group;
    return NULL;
}

const char *unsupported_fixed_value(const char *key)
{
    EACH(row, fixed_settings)
        if (row->name != NULL && strcmp(row->name, key) == 0)
            return row->value;
    return NULL;
}

bool unsupported_is_harmless(const char *key, const char *value)
{
    const char *fixed_value = unsupported_fixed_value(key);
    char *trimmed = slice_dup(text_trim(slice_of(value)));
    bool harmless = fixed_value != NULL && text_is(slice_of(trimmed), fixed_value);

    EACH(row, usual_values)
        harmless |=
            fnmatch(row->key, key, FNM_CASEFOLD) == 0 && fnmatch(row->value, trimmed, 0) == 0;
    free(trimmed);
    return harmless;
}

/* settings.c - Every setting that has an effect. Names and defaults are Kafka's, except where
 * docs/configuration.md lists a difference. */
#include "common/config/settings.h"

#include "common/base/logging_levels.h"
#include "common/config/addresses.h"
#include "common/config/text.h"

/* The type follows from the field, so the two cannot disagree. */
/* clang-format off */
#define FIELD(member)                                 \
    .offset = offsetof(struct config, member),        \
    .type = _Generic(((struct config *)NULL)->member, \
                     bool: SETTING_BOOL, int32_t: SETTING_INT32, int64_t: SETTING_INT64, \
                     double: SETTING_RATIO)
#define TOPIC_WORDS(member, kind, ...)                                      \
    .offset = offsetof(struct config, topic_defaults.member), .type = kind, \
    .words = (const char *const[]){__VA_ARGS__, NULL}
/* clang-format on */
#define TOPIC_FIELD(member) FIELD(topic_defaults.member)
#define NEVER "9223372036854775807"
#define ACL_AUTHORIZER "kafka.security.authorizer.AclAuthorizer"

static bool parse_rack(struct config *config, struct slice value, struct error *err)
{
    (void)err;
    config->rack = value.len > 0 ? text_keep(&config->arena, value) : NULL;
    return true;
}

static bool parse_http_listener(struct config *config, struct slice value, struct error *err)
{
    struct slice host;

    config->http_host = NULL;
    if (value.len == 0)
        return true;
    if (!config_split_address(value, &host, &config->http_port))
        return fail(err, ERR_INVALID_CONFIG, "expected host:port, such as 127.0.0.1:8080");
    config->http_host = text_keep(&config->arena, host);
    return true;
}

static bool parse_http_credentials(struct config *config, struct slice value, struct error *err)
{
    (void)err;
    config->http_credentials_file = value.len > 0 ? text_keep(&config->arena, value) : NULL;
    return true;
}

static bool parse_log_dirs(struct config *config, struct slice value, struct error *err)
{
    struct slice path;

    config->log_dirs.count = 0;
    while (text_next_item(&value, &path)) {
        /* Taken literally, it would be a new, empty directory under the working one. */
        if (path.data[0] == '"' || path.data[0] == '\'')
            return fail(err, ERR_INVALID_CONFIG, "quotes would be part of the path; remove them");
        while (path.len > 1 && path.data[path.len - 1] == '/')
            path.len--;
        EACH(earlier, config->log_dirs)
            if (slice_is(path, *earlier))
                return fail(err, ERR_INVALID_CONFIG, "%s is listed twice", *earlier);
        VEC_PUSH(config->log_dirs, text_keep(&config->arena, path));
    }
    if (config->log_dirs.count == 0)
        return fail(err, ERR_INVALID_CONFIG, "needs a directory, or several between commas");
    return true;
}

static bool parse_authorizer(struct config *config, struct slice value, struct error *err)
{
    config->authorizer = value.len > 0;
    return !config->authorizer || slice_is(value, ACL_AUTHORIZER) ||
           fail(err, ERR_INVALID_CONFIG,
                "Rookery runs no Java; its one authorizer is " ACL_AUTHORIZER);
}

static bool parse_super_users(struct config *config, struct slice value, struct error *err)
{
    (void)err;
    config->super_users = value.len > 0 ? text_keep(&config->arena, value) : NULL;
    return true;
}

static bool parse_zookeeper_logins(struct config *config, struct slice value, struct error *err)
{
    config->zookeeper_logins.count = 0;
    return value.len == 0 || logins_load(text_keep(&config->arena, value), &config->arena,
                                         &config->zookeeper_logins, err);
}

/* clang-format off */
static const struct setting rows[] = {
    {.name = "broker.id", FIELD(broker_id), .initial = "-1", .min = -1,
     .doc = "This broker's id. With -1 it is taken from the log directories, or else generated."},
    {.name = "node.id", FIELD(broker_id), .min = -1,
     .doc = "Another name for `broker.id`. If both are set, they must agree."},
    {.name = "broker.id.generation.enable", FIELD(broker_id_generation), .initial = "true",
     .doc = "Whether a broker with no id gets one through ZooKeeper."},
    {.name = "reserved.broker.max.id", FIELD(reserved_broker_max_id), .initial = "1000",
     .doc = "The largest id that may be set by hand. Generated ids are above it."},
    {.name = "broker.rack", .parse = parse_rack,
     .doc = "This broker's rack. A new partition's replicas are spread across racks."},

    {.name = "listeners", .parse = parse_listeners, .initial = "PLAINTEXT://:9092",
     .doc = "Where to listen, as `NAME://host:port` between commas."},
    {.name = "advertised.listeners", .parse = parse_advertised_listeners,
     .doc = "Where clients and brokers are told to connect. If unset, `listeners`."},
    {.name = "listener.security.protocol.map", .parse = parse_protocol_map,
     .initial = "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
     .doc = "Each listener's protocol, as `NAME:PROTOCOL` between commas."},
    {.name = "inter.broker.listener.name", .parse = parse_inter_broker_listener,
     .doc = "The listener on which brokers reach each other. If unset, the one that is named like "
            "`security.inter.broker.protocol`."},
    {.name = "security.inter.broker.protocol", .parse = parse_inter_broker_protocol,
     .initial = "PLAINTEXT",
     .doc = "The protocol between brokers. If both are set, they must agree."},
    {.name = "sasl.mechanism.inter.broker.protocol", .parse = parse_inter_broker_mechanism,
     .doc = "The mechanism with which brokers log in to each other."},
    {.name = "connection.authentication.timeout.ms", FIELD(authentication_timeout_ms),
     .initial = "30000", .min = 1,
     .in_kafka = "no such limit",
     .doc = "How long a client may take over its TLS handshake and SASL login."},
    {.name = "connection.failed.authentication.delay.ms", FIELD(failed_authentication_delay_ms),
     .initial = "100",
     .doc = "How long the refusal of a SASL login is held back."},
    {.name = "ssl.files.check.interval.ms", FIELD(tls_check_interval_ms), .initial = "5000",
     .min = 10,
     .in_kafka = "no such check",
     .doc = "How often key stores and trust stores are checked for a change."},
    {.name = "num.network.threads", FIELD(network_threads), .min = 1, .max = 1024,
     .in_kafka = "3 per listener",
     .doc = "Worker threads, shared by all listeners. If unset, one per usable core."},
    {.name = "network.thread.poll.us", FIELD(network_poll_us), .initial = "50", .max = 10000,
     .doc = "How long a busy worker polls before it sleeps, for lower latency; 0 for never."},
    {.name = "socket.request.max.bytes", FIELD(socket_request_max_bytes), .initial = "104857600",
     .min = 1,
     .doc = "The largest request. A larger one closes its connection."},
    {.name = "socket.send.buffer.bytes", FIELD(socket_send_buffer_bytes), .initial = "-1",
     .min = -1,
     .in_kafka = "102400",
     .doc = "`SO_SNDBUF` of accepted connections. With -1 the kernel tunes it."},
    {.name = "socket.receive.buffer.bytes", FIELD(socket_receive_buffer_bytes), .initial = "-1",
     .min = -1,
     .in_kafka = "102400",
     .doc = "`SO_RCVBUF` of accepted connections. With -1 the kernel tunes it."},
    {.name = "fetch.max.bytes", FIELD(fetch_max_bytes), .initial = "57671680", .min = 1024,
     .doc = "The most record bytes in a fetch response. A larger first batch is still sent."},
    {.name = "request.timeout.ms", FIELD(request_timeout_ms), .initial = "30000", .min = 1,
     .doc = "How long this broker waits for another to answer."},

    {.name = "http.listener", .parse = parse_http_listener,
     .doc = "Where to serve the [status page](status-page.md), metrics and probes, as `host:port`."},
    {.name = "http.credentials.file", .parse = parse_http_credentials,
     .doc = "A file of `user:password` lines, one of which HTTP clients must give."},

    {.name = "max.connections", FIELD(max_connections), .initial = "2147483647",
     .doc = "The most client connections. The limit on descriptors may allow fewer."},
    {.name = "max.connections.per.ip", FIELD(max_connections_per_ip), .initial = "2147483647",
     .doc = "The most from one address."},
    {.name = "max.connections.per.ip.overrides", .parse = parse_connection_overrides,
     .doc = "Other limits for some hosts, as `host:count` between commas."},
    {.name = "connections.max.idle.ms", FIELD(connections_max_idle_ms), .initial = "600000",
     .min = -1,
     .doc = "How long a client's connection may go unused; -1 for ever."},
    {.name = "queued.max.request.bytes", FIELD(queued_max_request_bytes), .initial = "50331648",
     .min = -1,
     .in_kafka = "-1",
     .doc = "The memory for large requests that are still arriving; -1 for no limit."},
    {.name = "queued.max.response.bytes", FIELD(queued_max_response_bytes), .initial = "134217728",
     .min = 1,
     .in_kafka = "no such limit",
     .doc = "The memory for responses that clients have yet to read."},
    {.name = "max.incremental.fetch.session.cache.slots", FIELD(fetch_session_slots),
     .initial = "1000",
     .doc = "The most fetch sessions of consumers. Followers always get one."},
    {.name = "max.incremental.fetch.session.cache.partitions", FIELD(fetch_session_partitions),
     .initial = "500000",
     .in_kafka = "no such limit",
     .doc = "The most partitions in those sessions together."},
    {.name = "producer.id.expiration.ms", FIELD(producer_id_expiration_ms), .initial = "86400000",
     .min = 1,
     .doc = "How long a partition remembers an idempotent producer that has stopped writing."},
    {.name = "max.producer.ids.per.partition", FIELD(producer_ids_max), .initial = "400000",
     .min = 1,
     .in_kafka = "no such limit",
     .doc = "The most such producers that a partition remembers. Further ones are refused."},
    {.name = "quota.window.num", FIELD(quota_window_count), .initial = "11", .min = 1,
     .doc = "A client may run ahead of its quota by all but one of this many windows."},
    {.name = "quota.window.size.seconds", FIELD(quota_window_seconds), .initial = "1", .min = 1,
     .doc = "The length of each, and the longest wait that `request_percentage` imposes."},

    {.name = "zookeeper.connect", .parse = parse_zookeeper_connect,
     .doc = "Required. ZooKeeper's servers, as `host:port` between commas, then any `/chroot`."},
    {.name = "zookeeper.session.timeout.ms", FIELD(zookeeper_session_timeout_ms), .initial = "6000",
     .min = 1,
     .in_kafka = "18000",
     .doc = "How long a silent broker stays registered. ZooKeeper keeps it within its own limits."},
    {.name = "zookeeper.connection.timeout.ms", FIELD(zookeeper_connection_timeout_ms), .min = 1,
     .doc = "How long to wait for ZooKeeper at start. If unset, the session timeout."},
    {.name = "zookeeper.digest.credentials.file", .parse = parse_zookeeper_logins,
     .doc = "A file with the `user:password` that the broker logs in to ZooKeeper with."},
    {.name = "zookeeper.set.acl", FIELD(zookeeper_set_acl), .initial = "false",
     .doc = "Whether only that user may change the znodes, or read those with secrets."},
    {.name = "fast.failover.enable", FIELD(fast_failover), .initial = "true",
     .doc = "Whether others may remove this broker's registration once its port refuses them."},
    {.name = "broker.stall.timeout.ms", FIELD(stall_timeout_ms), .initial = "30000", .min = 100,
     .in_kafka = "no such check",
     .doc = "How long a worker or a disk may be stuck before the broker withdraws."},
    {.name = "transaction.stuck.alert.ms", FIELD(stuck_transaction_ms), .initial = "1200000", .min = 1,
     .doc = "How long a transaction may stay open in a partition before that raises an alert."},

    {.name = "logging.level", .offset = offsetof(struct config, logging_level),
     .type = SETTING_CHOICE, .words = (const char *const[]){LOG_LEVEL_NAMES, NULL},
     .initial = "INFO",
     .doc = "The least level that the broker's own log has at start. Errors are always written."},
    {.name = "logging.format", .offset = offsetof(struct config, logging_format),
     .type = SETTING_CHOICE, .words = (const char *const[]){"text", "json", NULL},
     .initial = "text",
     .doc = "The form of that log's lines."},

    {.name = "authorizer.class.name", .parse = parse_authorizer,
     .doc = "`" ACL_AUTHORIZER "` enforces ACLs. If unset, anyone may do anything."},
    {.name = "super.users", .parse = parse_super_users,
     .doc = "Principals that no ACL binds, as `User:name` between semicolons."},
    {.name = "allow.everyone.if.no.acl.found", FIELD(allow_everyone_if_no_acl), .initial = "false",
     .doc = "Whether a resource that has no ACL at all is open to everyone."},

    {.name = "auto.create.topics.enable", FIELD(auto_create_topics), .initial = "true",
     .doc = "Whether a client that asks about a missing topic may create it."},
    {.name = "num.partitions", FIELD(num_partitions), .initial = "1", .min = 1,
     .doc = "Partitions of a topic that is created without a count."},
    {.name = "default.replication.factor", FIELD(default_replication_factor), .initial = "1",
     .min = 1,
     .max = INT16_MAX,
     .doc = "Replicas of a topic that is created without a count."},
    {.name = "delete.topic.enable", FIELD(delete_topic_enable), .initial = "true",
     .doc = "Whether topics may be deleted."},

    {.name = "auto.leader.rebalance.enable", FIELD(auto_leader_rebalance), .initial = "true",
     .doc = "Whether the controller gives partitions back to their preferred leaders."},
    {.name = "leader.imbalance.check.interval.seconds", FIELD(leader_imbalance_check_interval_ms),
     .initial = "300", .min = 1, .max = INT32_MAX, .scale = 1000,
     .doc = "How often it looks for such partitions."},
    {.name = "leader.imbalance.per.broker.percentage",
     FIELD(leader_imbalance_per_broker_percentage), .initial = "10",
     .doc = "The share of a broker's preferred partitions that others may go on leading."},
    {.name = "controlled.shutdown.enable", FIELD(controlled_shutdown), .initial = "true",
     .doc = "Whether a broker hands over its leaderships before it stops."},
    {.name = "controlled.shutdown.max.retries", FIELD(controlled_shutdown_max_retries),
     .initial = "3",
     .doc = "How many times it tries before it stops anyway."},
    {.name = "controlled.shutdown.retry.backoff.ms", FIELD(controlled_shutdown_retry_backoff_ms),
     .initial = "5000", .max = INT32_MAX,
     .doc = "The longest pause between two tries."},

    {.name = "min.insync.replicas", .topic_name = "min.insync.replicas",
     TOPIC_FIELD(min_insync_replicas),
     .initial = "1", .min = 1,
     .doc = "The smallest ISR that accepts `acks=all` and moves the high watermark."},
    {.name = "unclean.leader.election.enable", .topic_name = "unclean.leader.election.enable",
     TOPIC_FIELD(unclean_leader_election), .initial = "false",
     .doc = "Whether an out-of-sync replica may lead when no other can. It can lose records."},
    {.name = "replica.lag.time.max.ms", FIELD(replica_lag_time_max_ms), .initial = "30000",
     .min = 1,
     .max = INT32_MAX,
     .doc = "How long a follower may trail before it leaves the ISR."},
    {.name = "replica.fetch.wait.max.ms", FIELD(replica_fetch_wait_max_ms), .initial = "500",
     .doc = "How long a follower's fetch waits for records. At most `replica.lag.time.max.ms` "
            "and `replica.socket.timeout.ms`."},
    {.name = "replica.fetch.min.bytes", FIELD(replica_fetch_min_bytes), .initial = "1",
     .doc = "How many bytes end that wait early."},
    {.name = "replica.fetch.max.bytes", FIELD(replica_fetch_max_bytes), .initial = "1048576",
     .doc = "What a follower asks for from each partition. A larger first batch still comes."},
    {.name = "replica.fetch.response.max.bytes", FIELD(replica_fetch_response_max_bytes),
     .initial = "10485760",
     .doc = "What a follower asks for in one fetch, over all partitions."},
    {.name = "replica.fetch.backoff.ms", FIELD(replica_fetch_backoff_ms), .initial = "100",
     .in_kafka = "1000",
     .doc = "How long a follower pauses after a failed fetch."},
    {.name = "replica.socket.timeout.ms", FIELD(replica_socket_timeout_ms), .initial = "30000",
     .min = 1,
     .doc = "How long a follower waits for its leader to answer."},
    {.name = "replica.high.watermark.checkpoint.interval.ms",
     FIELD(high_watermark_checkpoint_interval_ms),
     .initial = "5000", .min = 1,
     .doc = "How often high watermarks are saved."},

    {.name = "group.min.session.timeout.ms", FIELD(group_min_session_timeout_ms),
     .initial = "6000",
     .doc = "The shortest session timeout that a group's member may ask for."},
    {.name = "group.max.session.timeout.ms", FIELD(group_max_session_timeout_ms),
     .initial = "1800000",
     .doc = "The longest."},
    {.name = "group.initial.rebalance.delay.ms", FIELD(group_initial_rebalance_delay_ms),
     .initial = "3000",
     .doc = "How long an empty group waits for more members before its first rebalance."},
    {.name = "group.max.size", FIELD(group_max_size),
     .initial = "2147483647", .min = 1,
     .doc = "The most members that a group may have."},
    {.name = "offset.metadata.max.bytes", FIELD(offset_metadata_max_bytes),
     .initial = "4096",
     .doc = "The longest text that may be committed with an offset."},
    {.name = "offsets.retention.minutes", FIELD(offsets_retention_ms),
     .initial = "10080", .min = 1, .max = INT32_MAX, .scale = 60000,
     .doc = "How long offsets outlive their group's last member, or their subscription."},
    {.name = "offsets.retention.check.interval.ms", FIELD(offsets_retention_check_interval_ms),
     .initial = "600000", .min = 1, .max = INT32_MAX,
     .doc = "How often expired offsets and empty groups are removed."},
    {.name = "offsets.commit.timeout.ms", FIELD(offsets_commit_timeout_ms),
     .initial = "5000", .min = 1,
     .doc = "How long a commit or an assignment waits to be replicated."},
    {.name = "offsets.topic.num.partitions", FIELD(offsets_topic_partitions),
     .initial = "50", .min = 1,
     .doc = "Partitions of `__consumer_offsets`, when it is created."},
    {.name = "offsets.topic.replication.factor", FIELD(offsets_topic_replication_factor),
     .initial = "3", .min = 1, .max = INT16_MAX,
     .doc = "Its replicas, or the number of live brokers if that is smaller."},
    {.name = "offsets.topic.segment.bytes", FIELD(offsets_topic_segment_bytes),
     .initial = "104857600", .min = 14,
     .doc = "Its `segment.bytes`."},

    {.name = "transaction.max.timeout.ms", FIELD(transaction_max_timeout_ms),
     .initial = "900000", .min = 1,
     .doc = "The longest timeout that a producer may give its transactions."},
    {.name = "transactional.id.expiration.ms", FIELD(transactional_id_expiration_ms),
     .initial = "604800000", .min = 1,
     .doc = "How long a transactional id is remembered after its last transaction."},
    {.name = "transaction.remove.expired.transaction.cleanup.interval.ms",
     FIELD(transaction_sweep_interval_ms),
     .initial = "3600000", .min = 1,
     .doc = "How often expired transactional ids are removed."},
    {.name = "transaction.state.log.num.partitions", FIELD(transaction_topic_partitions),
     .initial = "50", .min = 1,
     .doc = "Partitions of `__transaction_state`, when it is created."},
    {.name = "transaction.state.log.replication.factor",
     FIELD(transaction_topic_replication_factor),
     .initial = "3", .min = 1, .max = INT16_MAX,
     .doc = "Its replicas, or the number of live brokers if that is smaller."},
    {.name = "transaction.state.log.min.isr", FIELD(transaction_topic_min_isr),
     .initial = "2", .min = 1,
     .doc = "Its `min.insync.replicas`."},
    {.name = "transaction.state.log.segment.bytes", FIELD(transaction_topic_segment_bytes),
     .initial = "104857600", .min = 14,
     .doc = "Its `segment.bytes`."},

    {.name = "log.dirs", .parse = parse_log_dirs,
     .doc = "The directories that hold partitions, between commas. If unset, `log.dir`."},
    {.name = "log.dir", .parse = parse_log_dirs, .initial = "/tmp/kafka-logs",
     .doc = "Used if `log.dirs` is unset."},
    {.name = "message.max.bytes", .topic_name = "max.message.bytes",
     TOPIC_FIELD(max_message_bytes), .initial = "1048588",
     .doc = "The largest batch that a producer may send, after compression."},
    {.name = "log.segment.bytes", .topic_name = "segment.bytes",
     TOPIC_FIELD(segment_bytes), .initial = "1073741824",
     .min = 14,
     .doc = "The size at which a new segment starts."},
    {.name = "log.roll.ms", .topic_name = "segment.ms",
     TOPIC_FIELD(segment_ms), .min = 1,
     .doc = "The age at which a new segment starts. If unset, `log.roll.hours`."},
    {.name = "log.roll.hours", TOPIC_FIELD(segment_ms), .initial = "168", .min = 1,
     .max = INT32_MAX,
     .scale = 3600000,
     .doc = "Used if `log.roll.ms` is unset."},
    {.name = "log.roll.jitter.ms", .topic_name = "segment.jitter.ms",
     TOPIC_FIELD(segment_jitter_ms),
     .doc = "The most that is taken off that age at random. If unset, `log.roll.jitter.hours`."},
    {.name = "log.roll.jitter.hours", TOPIC_FIELD(segment_jitter_ms), .initial = "0",
     .max = INT32_MAX, .scale = 3600000,
     .doc = "Used if `log.roll.jitter.ms` is unset."},
    {.name = "log.index.size.max.bytes", .topic_name = "segment.index.bytes",
     TOPIC_FIELD(segment_index_bytes),
     .initial = "10485760", .min = 4,
     .doc = "The size of an index at which a new segment starts."},
    {.name = "log.index.interval.bytes", .topic_name = "index.interval.bytes",
     TOPIC_FIELD(index_interval_bytes),
     .initial = "4096",
     .doc = "Bytes of records between two index entries."},
    {.name = "log.flush.interval.messages", .topic_name = "flush.messages",
     TOPIC_FIELD(flush_messages), .initial = NEVER,
     .min = 1,
     .doc = "Records between two fsyncs of a partition. With 1, a record counts only once synced."},
    {.name = "log.flush.interval.ms", .topic_name = "flush.ms",
     TOPIC_FIELD(flush_ms),
     .doc = "How long a record may go without an fsync. If unset, "
            "`log.flush.scheduler.interval.ms`."},
    {.name = "log.flush.scheduler.interval.ms", TOPIC_FIELD(flush_ms), .initial = NEVER,
     .doc = "Used if `log.flush.interval.ms` is unset."},
    {.name = "log.flush.offset.checkpoint.interval.ms",
     FIELD(recovery_point_checkpoint_interval_ms),
     .initial = "60000", .min = 1,
     .doc = "How often recovery points are saved."},
    {.name = "log.flush.start.offset.checkpoint.interval.ms",
     FIELD(start_offset_checkpoint_interval_ms), .initial = "60000", .min = 1,
     .doc = "How often log start offsets are saved."},
    {.name = "log.scrub.bytes.per.second", FIELD(scrub_bytes_per_second), .initial = "8388608",
     .in_kafka = "no such check",
     .doc = "How fast each log directory is read in search of damage; 0 for never."},
    {.name = "log.scrub.interval.ms", FIELD(scrub_interval_ms), .initial = "86400000", .min = 1,
     .doc = "The least time from the start of one such pass to the start of the next."},
    {.name = "log.dir.reserved.bytes", FIELD(reserved_disk_bytes), .initial = "33554432",
     .in_kafka = "no such limit",
     .doc = "The free space below which a directory counts as full and refuses records."},

    {.name = "log.cleanup.policy", .topic_name = "cleanup.policy",
     TOPIC_WORDS(cleanup_policy, SETTING_FLAGS, "delete", "compact"), .initial = "delete",
     .doc = "Whether old segments are deleted, only each key's last record is kept, or both."},
    {.name = "log.retention.ms", .topic_name = "retention.ms", TOPIC_FIELD(retention_ms), .min = -1,
     .doc = "The age at which a segment is deleted; -1 for never. If unset, "
            "`log.retention.minutes`."},
    {.name = "log.retention.minutes", TOPIC_FIELD(retention_ms), .min = -1, .max = INT32_MAX,
     .scale = 60000,
     .doc = "Used if `log.retention.ms` is unset. If unset, `log.retention.hours`."},
    {.name = "log.retention.hours", TOPIC_FIELD(retention_ms), .initial = "168", .min = -1,
     .max = INT32_MAX, .scale = 3600000,
     .doc = "Used if `log.retention.minutes` is unset too."},
    {.name = "log.retention.bytes", .topic_name = "retention.bytes", TOPIC_FIELD(retention_bytes),
     .initial = "-1", .min = -1,
     .doc = "The size down to which a partition's oldest segments are deleted; -1 for no limit."},
    {.name = "log.retention.check.interval.ms", FIELD(retention_check_interval_ms),
     .initial = "300000", .min = 1, .max = INT32_MAX,
     .doc = "How often segments are checked for deletion."},
    {.name = "log.initial.task.delay.ms", FIELD(initial_task_delay_ms), .initial = "30000",
     .max = INT32_MAX,
     .doc = "How long after the start the first check comes."},
    {.name = "log.segment.delete.delay.ms", .topic_name = "file.delete.delay.ms",
     TOPIC_FIELD(file_delete_delay_ms), .initial = "60000",
     .doc = "How long a deleted segment's files stay on the disk."},
    {.name = "log.cleaner.enable", FIELD(cleaner_enable), .initial = "true",
     .doc = "Whether this broker compacts. Without it, `__consumer_offsets` grows for ever."},
    {.name = "log.cleaner.backoff.ms", FIELD(cleaner_backoff_ms), .initial = "15000",
     .max = INT32_MAX,
     .doc = "How long the cleaner pauses when there is nothing to compact."},
    {.name = "log.cleaner.dedupe.buffer.size", FIELD(cleaner_dedupe_buffer_bytes),
     .initial = "134217728", .min = 1024,
     .doc = "The most memory for keys during compaction. With less, it takes more passes."},
    {.name = "log.cleaner.min.cleanable.ratio", .topic_name = "min.cleanable.dirty.ratio",
     TOPIC_FIELD(min_cleanable_dirty_ratio), .initial = "0.5",
     .doc = "The share of a log that must be new before it is compacted again."},
    {.name = "log.cleaner.delete.retention.ms", .topic_name = "delete.retention.ms",
     TOPIC_FIELD(delete_retention_ms), .initial = "86400000",
     .doc = "How long a tombstone outlives its first compaction."},
    {.name = "log.cleaner.min.compaction.lag.ms", .topic_name = "min.compaction.lag.ms",
     TOPIC_FIELD(min_compaction_lag_ms), .initial = "0",
     .doc = "The age below which a record is not compacted."},
    {.name = "log.cleaner.max.compaction.lag.ms", .topic_name = "max.compaction.lag.ms",
     TOPIC_FIELD(max_compaction_lag_ms), .initial = NEVER, .min = 1,
     .doc = "The age at which a record is compacted, however little of the log is new."},

    {.name = "compression.type", .topic_name = "compression.type",
     TOPIC_WORDS(compression, SETTING_CHOICE,
                 "uncompressed", "gzip", "snappy", "lz4", "zstd", "producer"),
     .initial = "producer",
     .doc = "The codec in which batches are stored. With `producer` they stay as they came."},
    {.name = "compression.gzip.level", .topic_name = "compression.gzip.level",
     TOPIC_FIELD(gzip_level), .initial = "-1", .min = -1, .max = 9, .not_zero = true,
     .doc = "The level at which the leader recompresses to gzip. -1 is zlib's default."},
    {.name = "compression.lz4.level", .topic_name = "compression.lz4.level",
     TOPIC_FIELD(lz4_level), .initial = "9", .min = 1, .max = 17,
     .doc = "The level at which the leader recompresses to lz4. As in Kafka, 9 is the fast mode."},
    {.name = "compression.zstd.level", .topic_name = "compression.zstd.level",
     TOPIC_FIELD(zstd_level), .initial = "3", .min = -131072, .max = 22,
     .doc = "The level at which the leader recompresses to zstd."},
    {.name = "log.message.timestamp.type", .topic_name = "message.timestamp.type",
     TOPIC_WORDS(timestamp_type, SETTING_CHOICE, "CreateTime", "LogAppendTime"),
     .initial = "CreateTime",
     .doc = "Whether a record keeps its producer's timestamp, or gets the leader's time."},
    {.name = "log.message.timestamp.before.max.ms", .topic_name = "message.timestamp.before.max.ms",
     TOPIC_FIELD(timestamp_before_max_ms), .initial = NEVER,
     .doc = "How far a `CreateTime` timestamp may be behind the leader's clock."},
    {.name = "log.message.timestamp.after.max.ms", .topic_name = "message.timestamp.after.max.ms",
     TOPIC_FIELD(timestamp_after_max_ms), .initial = NEVER,
     .doc = "How far a `CreateTime` timestamp may be ahead of the leader's clock."},
    {.name = "log.message.timestamp.difference.max.ms",
     .topic_name = "message.timestamp.difference.max.ms",
     TOPIC_FIELD(timestamp_difference_max_ms), .initial = NEVER,
     .doc = "Used for either of those two limits that is at its default."},
    {.name = "log.message.downconversion.enable", .topic_name = "message.downconversion.enable",
     TOPIC_FIELD(downconversion), .initial = "true",
     .doc = "Whether a Fetch older than v4 gets records in message format 0 or 1, or an error."},
};
/* clang-format on */

const struct setting_list settings = {rows, ARRAY_LEN(rows)};

const struct setting *setting_find(const char *name)
{
    EACH(setting, settings)
        if (strcmp(setting->name, name) == 0)
            return setting;
    return NULL;
}

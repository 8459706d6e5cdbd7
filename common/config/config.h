/* config.h - A broker's settings and a topic's, as checked values.
 *
 * Thread: any. A loaded config does not change.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/base/slice.h"
#include "common/config/findings.h"
#include "common/config/logins.h"
#include "common/config/overrides.h"
#include "common/config/security_protocol.h"

enum cleanup_policy {
    CLEANUP_DELETE = 1,
    CLEANUP_COMPACT = 2,
};

/* The codecs have the numbers that they have in a batch. */
enum topic_compression {
    TOPIC_COMPRESSION_NONE,
    TOPIC_COMPRESSION_GZIP,
    TOPIC_COMPRESSION_SNAPPY,
    TOPIC_COMPRESSION_LZ4,
    TOPIC_COMPRESSION_ZSTD,
    TOPIC_COMPRESSION_PRODUCER,
};

enum topic_timestamps {
    TOPIC_CREATE_TIME,
    TOPIC_LOG_APPEND_TIME,
};

/* Plain values, so that it can be copied. */
struct topic_config {
    int32_t max_message_bytes;
    int32_t min_insync_replicas;
    int32_t segment_bytes;
    int32_t segment_index_bytes;
    int32_t index_interval_bytes;
    int64_t segment_ms;
    int64_t segment_jitter_ms;
    int64_t flush_messages; /* INT64_MAX is never. */
    int64_t flush_ms;       /* INT64_MAX is never. */
    bool unclean_leader_election;

    int32_t cleanup_policy;  /* Bits of enum cleanup_policy. */
    bool cleanup_held;       /* No setting: the others are in doubt, so no record may go. */
    int64_t retention_ms;    /* Negative is for ever. */
    int64_t retention_bytes; /* Negative is no limit. */
    int64_t file_delete_delay_ms;
    int64_t delete_retention_ms;
    int64_t min_compaction_lag_ms;
    int64_t max_compaction_lag_ms; /* INT64_MAX is never. */
    double min_cleanable_dirty_ratio;

    int32_t compression; /* An enum topic_compression. */
    int32_t gzip_level;
    int32_t lz4_level;
    int32_t zstd_level;
    int32_t timestamp_type;          /* An enum topic_timestamps. */
    int64_t timestamp_before_max_ms; /* For both, INT64_MAX leaves it to the difference. */
    int64_t timestamp_after_max_ms;
    int64_t timestamp_difference_max_ms; /* INT64_MAX is no limit. */
    bool downconversion;
};

/* Whether records may be removed in that way now. */
static inline bool cleanup_allows(const struct topic_config *config, enum cleanup_policy way)
{
    return (config->cleanup_policy & (int32_t)way) && !config->cleanup_held;
}

struct endpoint {
    const char *listener; /* Its name, in upper case. */
    const char *host;     /* Without brackets. To listen on, empty means every interface. */
    int32_t port;         /* To listen on, 0 means any free one; to advertise, that one. */
    enum security_protocol protocol;
};

struct protocol_mapping {
    const char *listener;
    enum security_protocol protocol;
};

enum {
    HTTP_CONNECTIONS_MAX = 64
};

struct host_limit {
    const char *host; /* A name or an address, without brackets. */
    int32_t connections;
};

struct config {
    int32_t broker_id; /* -1 to take it from the log directories, or else to generate one. */
    bool broker_id_generation;
    int32_t reserved_broker_max_id;
    const char *rack; /* NULL if there is none. */

    VEC(struct endpoint) listeners;
    VEC(struct endpoint) advertised_listeners; /* Never empty, and each has a real host. */
    const char *inter_broker_listener;         /* The name of an advertised listener. */
    VEC(struct protocol_mapping) protocol_map;
    int32_t network_threads; /* At least 1. */
    int32_t network_poll_us;
    int32_t socket_request_max_bytes;
    int32_t socket_send_buffer_bytes; /* For both, -1 lets the kernel tune it. */
    int32_t socket_receive_buffer_bytes;
    int32_t fetch_max_bytes;
    int32_t request_timeout_ms;

    enum security_protocol inter_broker_protocol;
    const char *inter_broker_mechanism; /* NULL if it is not set. */
    struct overrides listener_settings; /* For listener_settings.h. Some are secrets. */
    int32_t authentication_timeout_ms;
    int32_t failed_authentication_delay_ms;
    int32_t tls_check_interval_ms;

    const char *http_host; /* NULL unless HTTP is served; empty for every interface. */
    int32_t http_port;
    const char *http_credentials_file; /* NULL if there is none. */

    int32_t max_connections;
    int32_t max_connections_per_ip;
    VEC(struct host_limit) connection_overrides;
    int64_t connections_max_idle_ms;  /* Negative is never. */
    int64_t queued_max_request_bytes; /* Below 1 is no limit. */
    int64_t queued_max_response_bytes;
    int32_t fetch_session_slots;
    int32_t fetch_session_partitions;
    int32_t producer_id_expiration_ms;
    int32_t producer_ids_max;
    int32_t quota_window_count;
    int32_t quota_window_seconds;

    VEC(const char *) log_dirs;
    int32_t high_watermark_checkpoint_interval_ms;
    int32_t recovery_point_checkpoint_interval_ms;

    int64_t retention_check_interval_ms;
    int64_t initial_task_delay_ms;
    int32_t start_offset_checkpoint_interval_ms;
    bool cleaner_enable;
    int64_t cleaner_backoff_ms;
    int64_t cleaner_dedupe_buffer_bytes;
    int64_t scrub_bytes_per_second; /* 0 for no scrub. */
    int64_t scrub_interval_ms;
    int64_t reserved_disk_bytes;

    bool delete_topic_enable;
    bool auto_leader_rebalance;
    int64_t leader_imbalance_check_interval_ms;
    int32_t leader_imbalance_per_broker_percentage;
    bool controlled_shutdown;
    int32_t controlled_shutdown_max_retries;
    int64_t controlled_shutdown_retry_backoff_ms;

    const char *zookeeper_connect;
    int32_t zookeeper_session_timeout_ms;
    int32_t zookeeper_connection_timeout_ms;
    struct logins zookeeper_logins;
    bool zookeeper_set_acl;
    bool fast_failover;
    int32_t stall_timeout_ms;
    int32_t stuck_transaction_ms;

    bool authorizer;
    const char *super_users; /* As in the setting; NULL if there are none. */
    bool allow_everyone_if_no_acl;

    bool auto_create_topics;
    int32_t num_partitions;
    int32_t default_replication_factor;

    int64_t replica_lag_time_max_ms;
    int32_t replica_fetch_wait_max_ms;
    int32_t replica_fetch_min_bytes;
    int32_t replica_fetch_max_bytes;
    int32_t replica_fetch_response_max_bytes;
    int32_t replica_fetch_backoff_ms;
    int32_t replica_socket_timeout_ms;

    int32_t group_min_session_timeout_ms;
    int32_t group_max_session_timeout_ms;
    int32_t group_initial_rebalance_delay_ms;
    int32_t group_max_size;
    int32_t offset_metadata_max_bytes;
    int64_t offsets_retention_ms;
    int64_t offsets_retention_check_interval_ms;
    int32_t offsets_commit_timeout_ms;
    int32_t offsets_topic_partitions;
    int32_t offsets_topic_replication_factor;
    int32_t offsets_topic_segment_bytes;

    int32_t transaction_max_timeout_ms;
    int32_t transactional_id_expiration_ms;
    int32_t transaction_sweep_interval_ms;
    int32_t transaction_topic_partitions;
    int32_t transaction_topic_replication_factor;
    int32_t transaction_topic_min_isr;
    int32_t transaction_topic_segment_bytes;

    int32_t logging_level;  /* An enum log_level. */
    int32_t logging_format; /* An enum log_format. */

    struct topic_config topic_defaults;
    struct overrides given;   /* The text of each setting that the file has. */
    struct findings findings; /* About the settings alone. */

    struct arena arena; /* Holds the strings. */
};

/* Each wins over those before it. */
struct config_sources {
    const char *path;             /* Of a server.properties, or NULL. */
    char *const *environment;     /* As `environ` is, or NULL. */
    const char *const *overrides; /* Each is `key=value`. */
    size_t override_count;
};

/* Goes on past whatever it can, and logs nothing: what is wrong is in the result's findings, and
 * the rest of the result is only fit to be examined. There are no listeners if they were unusable,
 * and may be no zookeeper_connect. It fails only if the sources cannot be read. */
struct config *config_review(const struct config_sources *sources, struct error *err);

/* Sets the level and the form of the process's log, and warns of each key that has no effect. If
 * it refuses several, it logs all but the one in `err`. */
struct config *config_load_from(const struct config_sources *sources, struct error *err);

/* Likewise, with no environment. */
struct config *config_load(const char *path, const char *const *overrides, size_t override_count,
                           struct error *err);
void config_free(struct config *config);

/* Reads host:port. The host may be empty, and loses its brackets. */
bool config_split_address(struct slice address, struct slice *host, int32_t *port);

/* Applies one of a topic's overrides, under the topic-level name. Fails with ERR_INVALID_CONFIG,
 * and changes nothing, for a bad value, an unknown name, or a setting that Rookery does not
 * implement. */
bool topic_config_set(struct topic_config *config, struct slice name, struct slice value,
                      struct error *err);

/* Once all overrides are applied: the rules that join settings. Fails with ERR_INVALID_CONFIG. */
bool topic_config_check(const struct topic_config *config, struct error *err);

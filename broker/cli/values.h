/* values.h - The forms that options' values take. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/protocol/messages.h"

/* The `parse` of rows in the table of options. */
bool parse_integer(const char *text, int64_t *number, struct error *err);
bool parse_milliseconds(const char *text, int64_t *number, struct error *err);
bool parse_datetime(const char *text, int64_t *number, struct error *err); /* Ms since 1970. */
bool parse_servers(const char *text, int64_t *number, struct error *err);
bool parse_topic_choice(const char *text, int64_t *number, struct error *err);
bool parse_topic(const char *text, int64_t *number, struct error *err);
bool parse_id(const char *text, int64_t *number, struct error *err); /* Or an index. */
bool parse_partition_count(const char *text, int64_t *number, struct error *err);
bool parse_replica_count(const char *text, int64_t *number, struct error *err);
bool parse_dev_brokers(const char *text, int64_t *number, struct error *err);
bool parse_port(const char *text, int64_t *number, struct error *err);
bool parse_rate(const char *text, int64_t *number, struct error *err);
bool parse_key(const char *text, int64_t *number, struct error *err);
bool parse_pair(const char *text, int64_t *number, struct error *err);
bool parse_reassignment(const char *text, int64_t *number, struct error *err);

/* Moves the first of a list of HOST:PORT to `host` and `port`. The list is null after the last. */
bool server_list_next(struct slice *list, struct slice *host, int32_t *port);

struct topic_choice {
    struct slice topic;
    struct int32_list partitions; /* None means all. */
};

/* `text` must have passed parse_topic_choice. */
struct topic_choice topic_choice_of(const char *text, struct arena *arena);

/* `text` must have passed parse_pair, or parse_key, which gives a null value. */
struct create_topics_config pair_of(const char *text);

/* `text` must have passed parse_reassignment, or parse_id, which gives null replicas. */
struct reassignment_partition reassignment_of(const char *text, struct arena *arena);

/* As HOST:PORT is typed. */
struct slice address_of(const struct metadata_broker *broker, struct arena *arena);

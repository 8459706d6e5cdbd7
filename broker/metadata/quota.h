/* quota.h - What a client quota is: limits for a user, a client id or a pair of them, as requests
 * and ZooKeeper spell them. quota_set.h finds the one that applies, and quota_meter.h enforces it.
 *
 * Owns:   nothing; results borrow from the arguments or live in the arena.
 * Thread: any. Errors are ERR_INVALID_REQUEST.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/config/overrides.h"
#include "common/protocol/messages.h"

#define PATH_USER_CONFIGS "/config/users"
#define PATH_CLIENT_CONFIGS "/config/clients"

#define QUOTA_TYPE_USER "user"
#define QUOTA_TYPE_CLIENT_ID "client-id"

/* A filter's match_type. */
enum {
    QUOTA_MATCH_EXACT,
    QUOTA_MATCH_DEFAULT,
    QUOTA_MATCH_SPECIFIED,
};

enum quota_kind {
    QUOTA_PRODUCE, /* Bytes a second. */
    QUOTA_FETCH,   /* Bytes a second. */
    QUOTA_REQUEST, /* Percent of one thread's time. */
    QUOTA_KIND_COUNT,
};

/* In Kafka's order of precedence. */
enum quota_scope {
    QUOTA_NAMED,
    QUOTA_DEFAULT,
    QUOTA_ABSENT,
};

struct quota_name {
    enum quota_scope scope;
    struct slice text; /* Empty unless it is named. */
};

/* At most one of the two is absent. A user is a principal without its "User:". */
struct quota_entity {
    struct quota_name user;
    struct quota_name client_id;
};

struct quota {
    struct quota_entity entity;
    double limits[QUOTA_KIND_COUNT]; /* 0 for none. */
};

/* Such as "producer_byte_rate". */
const char *quota_key(enum quota_kind kind);

/* A message's value_bits. */
double quota_from_bits(int64_t bits);
int64_t quota_to_bits(double value);

/* As it is stored and shown. A whole number has all its digits. */
struct quota_text {
    char text[32];
};

struct quota_text quota_format(double limit);

/* The entity's znode below /config, which is also the "entity_path" of a change notification:
 * "users/<user>", "users/<user>/clients/<id>" or "clients/<id>", with Kafka's escapes. A user's
 * znode holds its SCRAM credentials too. Named parts must have passed quota_name_check. */
const char *quota_entity_path(const struct quota_entity *entity, struct arena *arena);

/* It takes only the one spelling that Kafka writes, so that an entity has one znode. */
bool quota_entity_parse(const char *path, struct arena *arena, struct quota_entity *out,
                        struct error *err);

/* Whether a znode can be named for it. AlterUserScramCredentials needs this as well. */
bool quota_name_check(struct slice name, struct error *err);

/* Reads what settings_znode_decode found, passing over other keys. A bad value fails, but leaves
 * only that limit as it was in `limits`, so start from the last good ones. */
bool quota_limits_read(const struct overrides *stored, double limits[QUOTA_KIND_COUNT],
                       struct error *err);

/* AlterClientQuotas. The edits go to the znode's settings, all or none, and other keys stay. */
bool quota_entity_from_wire(struct quota_entity_part_list parts, struct quota_entity *out,
                            struct error *err);
bool quota_edits_apply(struct quota_edit_list edits, struct overrides *stored, struct error *err);

/* DescribeClientQuotas; see quota_set_describe. The result copies the names. */
bool quota_filter_check(const struct describe_client_quotas_request *filter, struct error *err);
bool quota_filter_matches(const struct describe_client_quotas_request *filter,
                          const struct quota_entity *entity);
struct described_quota quota_to_wire(const struct quota *quota, struct arena *arena);

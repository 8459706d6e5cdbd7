/* quota_set.h - Every client quota at one moment, and which of them binds a client.
 *
 * Owns:   copies of its quotas.
 * Thread: any; a set does not change.
 */
#pragma once

#include "broker/metadata/quota.h"

struct quota_set;

/* What binds one client. Keep it with the connection until the set, the principal or the client id
 * changes: finding it takes a few microseconds. */
struct quota_terms {
    double limits[QUOTA_KIND_COUNT];     /* 0 for none. */
    uint64_t accounts[QUOTA_KIND_COUNT]; /* The same for all who share that limit. */
};

/* A new set with one reference: `old`, which may be NULL, with each change in place of what it had
 * for that entity. No limits remove an entity, and the last change to one counts. It copies the
 * whole set, so hand over a whole load at once. */
struct quota_set *quota_set_update(const struct quota_set *old, const struct quota *changes,
                                   size_t count) ALLOCATES;

struct quota_set *quota_set_retain(struct quota_set *set);

/* Takes NULL. */
void quota_set_release(struct quota_set *set);

size_t quota_set_count(const struct quota_set *set);

/* Borrowed; NULL if the entity has no limit of its own. */
const struct quota *quota_set_get(const struct quota_set *set, const struct quota_entity *entity);

/* For each kind, the first limit among: the user with the client id, with the default one, and
 * alone; the same three for the default user; the client id; the default client id. A limit is
 * shared by all who agree in the parts that its entity has, so a default gives each their own.
 *
 * A null client id is the empty one. Defaults bind it too, though in Kafka some do not. */
struct quota_terms quota_set_terms(const struct quota_set *set, struct slice user,
                                   struct slice client_id);

/* The entries of a DescribeClientQuotas response, which may outlive the set. */
bool quota_set_describe(const struct quota_set *set,
                        const struct describe_client_quotas_request *filter, struct arena *arena,
                        struct described_quota_list *out, struct error *err);

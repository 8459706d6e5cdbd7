/* needs.h - The words in which a row of dispatch.c says what its API needs of the ACLs.
 *
 * The needs are met in order before the handler runs, so it sees only what was allowed. A refusal
 * is made from the request alone, and so is the same whether or not the resource exists. A need
 * that names a field does not apply to the versions that lack it.
 *
 * Thread: the request's worker.
 */
#pragma once

#include "broker/api/authorize.h"
#include "common/protocol/part.h"

enum {
    NEEDS_MAX = 4
};

enum need_outcome {
    NEED_MET,
    NEED_SUFFICES, /* The needs after it are waived. */
    NEED_REFUSED,  /* The request has been answered. */
};

struct need;
typedef enum need_outcome need_check(struct request *request, const struct need *need);

/* `response` is a copy of the handler's outermost struct. */
typedef void need_amend(struct request *request, const struct need *need, struct part response);

struct need {
    need_check *check;
    need_amend *amend;
    enum acl_operation operation;
    enum acl_type type;
    const char *field;
};

/* clang-format off */
#define NEED(check, amend, operation, type, field) {check, amend, ACL_##operation, ACL_##type, field}

/* Whoever has logged in. */
#define ANYONE {.check = need_nothing}

/* For an API that cannot be judged once and for all: its handler calls authorize.h. */
#define HANDLER_ASKS(operation, type) NEED(need_nothing, NULL, operation, type, NULL)

#define CLUSTER(operation) NEED(need_cluster, NULL, operation, CLUSTER, NULL)
#define CLUSTER_SUFFICES(operation) NEED(need_cluster_or_rest, NULL, operation, CLUSTER, NULL)

/* For what clients ask too: a broker that runs an errand needs no more than its ClusterAction. */
#define BROKER_SUFFICES NEED(need_broker_or_rest, NULL, CLUSTER_ACTION, CLUSTER, NULL)

/* On the resource that the field names. For a request that waits, again when it is answered. */
#define NAMED(operation, type, field) NEED(need_named, NULL, operation, type, field)
#define NAMED_THROUGHOUT(operation, type, field) \
    NEED(need_named, amend_named, operation, type, field)

/* On each item of the list. Denied ones are taken out, and their errors added to the response. */
#define EVERY(operation, type, list) NEED(need_every, NULL, operation, type, list)

/* The same for settings, which belong to a topic or else to the cluster. */
#define EVERY_SETTING(operation, list) NEED(need_every, NULL, operation, ANY, list)

/* On each item of the response's list. Denied ones are left out. */
#define SHOWN(operation, type, list) NEED(need_nothing, amend_shown, operation, type, list)

/* The rules that only one API has, in needs_special.c. */
#define SPECIAL(name) {.check = need_##name}
#define AMENDED(name) {.check = need_nothing, .amend = amend_##name}
/* clang-format on */

need_check need_nothing, need_cluster, need_cluster_or_rest, need_broker_or_rest, need_named,
    need_every;
need_amend amend_named, amend_shown;

need_check need_transactional_id, need_coordinator_keys, need_producer_id, need_added_partitions;
need_amend amend_created_configs, amend_fetched_offsets, amend_group_operations,
    amend_transaction_topics;

/* With an authorizer, before the handler. False if the request has been answered instead. */
bool needs_meet(struct request *request, const struct need needs[NEEDS_MAX]);

/* For a request that has a clearance: what to send in place of the handler's response. */
const void *needs_amend(struct request *request, const void *response);

/* Answers all of the request with this error. `message` may be null. */
void request_refuse(struct request *request, enum error_code code, struct slice message);

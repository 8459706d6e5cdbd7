/* authorize.h - Asks the ACLs on behalf of a request. Without an authorizer, all is allowed.
 *
 * Most handlers never ask: their rows in dispatch.c say what they need, in the words of needs.h.
 *
 * Thread: the request's worker.
 */
#pragma once

#include "broker/api/redirect.h"
#include "common/auth/acl.h"

#define CLUSTER_NAME slice_of(ACL_CLUSTER_NAME)

static inline bool authorizer_is_on(const struct request *request)
{
    return request->service->node->authorizer != NULL;
}

/* For a question whose "no" refuses nothing that the client named. */
bool request_may(struct request *request, enum acl_operation operation, enum acl_type type,
                 struct slice name);

/* Whether it may do that to at least one resource of the type. */
bool request_may_some(struct request *request, enum acl_operation operation, enum acl_type type);

/* ERR_NONE, or else the code to refuse with. A denial is logged and counted. */
enum error_code authorize(struct request *request, enum acl_operation operation, enum acl_type type,
                          struct slice name);

/* The same for a topic that may be given by its id. An unknown id is ERR_UNKNOWN_TOPIC_ID, except
 * to one who may see no topic, and so is not to tell it from a known one. */
enum error_code authorize_topic(struct request *request, enum acl_operation operation,
                                struct topic_ref topic);

/* For a response's error message. It names no resource, since the client may know only an id. */
struct slice authorize_explain(struct request *request, enum acl_operation operation,
                               enum acl_type type);

/* The value of a response's authorized_operations. */
int32_t authorized_operations(struct request *request, enum acl_type type, struct slice name);

/* An answer given to this connection holds for as long as this number stays the same. */
int64_t authorize_version(struct request *request);

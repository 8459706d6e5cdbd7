#include "broker/api/authorize.h"

#include "broker/metadata/authorizer.h"
#include "common/base/logging_rare.h"
#include "common/base/metrics.h"

enum {
    DENIALS_LOGGED = 20,
    NAME_LOGGED_MAX_BYTES = 255,
};

/* What a connection keeps, from its first question on. */
struct permit {
    struct acl_client client;
    size_t worker;
    int64_t topics_version; /* At which `sees_topics` was worked out. */
    bool sees_topics;
};

static struct permit *new_permit(const struct request *request)
{
    const struct node *node = request->service->node;
    struct permit *permit = xcalloc(1, sizeof *permit);
    char *host = slice_dup(request_host(request));

    permit->client = authorizer_client(node->authorizer, request_principal(request), host);
    while (node->workers.items[permit->worker] != request->worker)
        permit->worker++;
    free(host);
    return permit;
}

static struct permit *permit_of(struct request *request)
{
    struct memory *memory = request_memory(request);

    if (memory->permit == NULL)
        memory->permit = new_permit(request);
    /* Logging in again keeps the principal, but need not keep its text in place. */
    memory->permit->client.principal = request_principal(request);
    return memory->permit;
}

static struct acl_view view_of(const struct request *request, const struct permit *permit)
{
    return authorizer_view(request->service->node->authorizer, permit->worker);
}

bool request_may(struct request *request, enum acl_operation operation, enum acl_type type,
                 struct slice name)
{
    if (!authorizer_is_on(request))
        return true;

    const struct permit *permit = permit_of(request);
    return acl_allows(view_of(request, permit).set, &permit->client, operation, type, name);
}

bool request_may_some(struct request *request, enum acl_operation operation, enum acl_type type)
{
    if (!authorizer_is_on(request))
        return true;

    const struct permit *permit = permit_of(request);
    return acl_allows_some(view_of(request, permit).set, &permit->client, operation, type);
}

static enum error_code deny(struct request *request, enum acl_operation operation,
                            enum acl_type type, struct slice name)
{
    struct slice principal = request_principal(request), host = request_host(request);

    metric_add(METRIC_AUTHORIZATION_DENIALS, 1);
    name.len = MIN(name.len, NAME_LOGGED_MAX_BYTES);
    LOG_WARN_AT_MOST(DENIALS_LOGGED, "denying %.*s at %.*s the operation %s on %s %.*s, in %s",
                     SLICE_ARGS(principal), SLICE_ARGS(host), acl_operation_name(operation),
                     acl_type_name(type), SLICE_ARGS(name),
                     api_find(request->header.api_key)->name);
    switch (type) {
    case ACL_TOPIC:
        return ERR_TOPIC_AUTHORIZATION_FAILED;
    case ACL_GROUP:
        return ERR_GROUP_AUTHORIZATION_FAILED;
    case ACL_TRANSACTIONAL_ID:
        return ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
    default:
        return ERR_CLUSTER_AUTHORIZATION_FAILED;
    }
}

enum error_code authorize(struct request *request, enum acl_operation operation, enum acl_type type,
                          struct slice name)
{
    return request_may(request, operation, type, name) ? ERR_NONE
                                                       : deny(request, operation, type, name);
}

/* Remembered, since it takes a walk over the ACLs and one request can name any number of ids. */
static bool sees_topics(struct request *request)
{
    static const enum acl_operation seeing[] = {ACL_DESCRIBE, ACL_READ, ACL_WRITE, ACL_DELETE,
                                                ACL_ALTER};
    struct permit *permit = permit_of(request);
    int64_t version = view_of(request, permit).version;

    if (permit->topics_version != version) {
        permit->topics_version = version;
        permit->sees_topics = false;
        for (size_t i = 0; i < ARRAY_LEN(seeing) && !permit->sees_topics; i++)
            permit->sees_topics = request_may_some(request, seeing[i], ACL_TOPIC);
    }
    return permit->sees_topics;
}

enum error_code authorize_topic(struct request *request, enum acl_operation operation,
                                struct topic_ref topic)
{
    if (!authorizer_is_on(request) || permit_of(request)->client.is_super_user)
        return ERR_NONE;
    if (topic.name.data != NULL)
        return authorize(request, operation, ACL_TOPIC, topic.name);

    struct cluster *cluster = node_cluster(request->service->node);
    const struct cluster_topic *known = cluster_topic_by_id(cluster, topic.id);
    enum error_code code = ERR_UNKNOWN_TOPIC_ID;

    if (known != NULL)
        code = authorize(request, operation, ACL_TOPIC, known->name);
    else if (!sees_topics(request))
        code = deny(request, operation, ACL_TOPIC, slice_of(uuid_format(topic.id).text));
    cluster_release(cluster);
    return code;
}

struct slice authorize_explain(struct request *request, enum acl_operation operation,
                               enum acl_type type)
{
    struct slice principal = request_principal(request);

    return arena_printf(&request->arena, "the ACLs do not allow %.*s the operation %s on this %s",
                        SLICE_ARGS(principal), acl_operation_name(operation), acl_type_name(type));
}

int32_t authorized_operations(struct request *request, enum acl_type type, struct slice name)
{
    if (!authorizer_is_on(request))
        return acl_all_operations(type);

    const struct permit *permit = permit_of(request);
    return acl_authorized_operations(view_of(request, permit).set, &permit->client, type, name);
}

int64_t authorize_version(struct request *request)
{
    if (!authorizer_is_on(request))
        return 0;

    const struct permit *permit = permit_of(request);
    return permit->client.is_super_user ? 0 : view_of(request, permit).version;
}

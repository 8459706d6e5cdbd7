#include "tests/support/acls.h"

#include "common/auth/acl.h"
#include "tests/support/cluster.h"
#include "tests/support/scenario.h"

struct acl_creation acl_parse(const char *acl)
{
    bool denies = acl[0] == '!';
    char **words = split(acl + denies, " ");
    const char *name = words[3] != NULL ? words[3] : ACL_CLUSTER_NAME, *dots = strstr(name, "...");

    return (struct acl_creation){
        .resource_type = (int8_t)acl_type_parse(slice_of(words[2])),
        .resource_name = {(const uint8_t *)name, dots ? (size_t)(dots - name) : strlen(name)},
        .pattern_type = dots ? ACL_PREFIXED : ACL_LITERAL,
        .principal = slice_of(textf("User:%s", words[0])),
        .host = slice_of(ACL_WILDCARD),
        .operation = (int8_t)acl_operation_parse(slice_of(words[1])),
        .permission = denies ? ACL_DENY : ACL_ALLOW,
    };
}

struct describe_acls_request acl_filter_for(const char *acl)
{
    struct acl_creation it = acl_parse(acl);

    return (struct describe_acls_request){it.resource_type, it.resource_name, it.pattern_type,
                                          it.principal,     it.host,          it.operation,
                                          it.permission};
}

void acl_add(int broker, const char *acl)
{
    struct acl_creation creation = acl_parse(acl);
    struct create_acls_response *response =
        broker_call(broker, API_CREATE_ACLS, NEWEST, &(struct create_acls_request){{&creation, 1}});

    CHECK_EQ(response->results.count, 1);
    CHECK_CODE(response->results.items->error_code, ERR_NONE);
}

static size_t delete_matches(int broker, struct describe_acls_request filter)
{
    struct delete_acls_response *response =
        broker_call(broker, API_DELETE_ACLS, NEWEST, &(struct delete_acls_request){{&filter, 1}});

    CHECK_EQ(response->results.count, 1);
    CHECK_CODE(response->results.items->error_code, ERR_NONE);
    EACH(acl, response->results.items->acls)
        CHECK_CODE(acl->error_code, ERR_NONE);
    return response->results.items->acls.count;
}

void acl_remove(int broker, const char *acl)
{
    CHECK_EQ(delete_matches(broker, acl_filter_for(acl)), 1);
}

void acls_clear(int broker)
{
    delete_matches(broker, (struct describe_acls_request){.resource_type = ACL_ANY,
                                                          .pattern_type = ACL_ANY,
                                                          .operation = ACL_ANY,
                                                          .permission = ACL_ANY});
}

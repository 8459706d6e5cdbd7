#include "tests/cluster/versions_clients.h"

#include "tests/support/support.h"

/* The bits of two doubles. */
#define BITS_OF_1024 0x4090000000000000
#define BITS_OF_2048 0x40a0000000000000

static void limit_client(const char *client_id, int64_t bits, int version)
{
    struct quota_entity_part part = {slice_of("client-id"), slice_of(client_id)};
    struct quota_edit edit = {slice_of("producer_byte_rate"), bits, false};
    struct quota_alteration alteration = {{&part, 1}, {&edit, 1}};
    struct alter_client_quotas_response *response =
        broker_call(1, API_ALTER_CLIENT_QUOTAS, version,
                    &(struct alter_client_quotas_request){{&alteration, 1}});

    CHECK_EQ(response->entries.count, 1);
    CHECK_CODE(response->entries.items->error_code, ERR_NONE);
    CHECK_TEXT(text_of(response->entries.items->entity.items->entity_name), client_id);
}

void try_describe_client_quotas(int version)
{
    struct quota_component exactly = {slice_of("client-id"), 0, slice_of("described")};

    limit_client("described", BITS_OF_1024, NEWEST);
    struct describe_client_quotas_response *response =
        broker_call(1, API_DESCRIBE_CLIENT_QUOTAS, version,
                    &(struct describe_client_quotas_request){{&exactly, 1}, true});
    CHECK_CODE(response->error_code, ERR_NONE);
    CHECK_EQ(response->entries.count, 1);
    CHECK_EQ(response->entries.items->values.items->value_bits, BITS_OF_1024);
}

void try_alter_client_quotas(int version)
{
    limit_client(textf("v/%d", version), BITS_OF_2048, version);
    CHECK_TEXT(znode_field(textf("/config/clients/v%%2F%d", version), "config"),
               "{\"producer_byte_rate\":\"2048\"}");
}

static struct scram_upsertion upsertion(const char *user, int8_t mechanism, int32_t iterations)
{
    return (struct scram_upsertion){slice_of(user), mechanism, iterations, slice_of("salt"),
                                    slice_of(long_word(mechanism == 1 ? 32 : 64))};
}

void try_describe_user_scram_credentials(int version)
{
    struct scram_upsertion ann = upsertion("ann", 2, 5000);
    struct scram_user_name names[] = {
        {slice_of("twice")}, {slice_of("nobody")}, {slice_of("ann")}, {slice_of("twice")}};

    broker_call(1, API_ALTER_USER_SCRAM_CREDENTIALS, NEWEST,
                &(struct alter_user_scram_credentials_request){.upsertions = {&ann, 1}});
    struct describe_user_scram_credentials_response *response =
        broker_call(1, API_DESCRIBE_USER_SCRAM_CREDENTIALS, version,
                    &(struct describe_user_scram_credentials_request){{names, ARRAY_LEN(names)}});
    const struct described_scram_user *results = response->results.items;

    CHECK_EQ(response->results.count, 3);
    CHECK_EQ(results[0].credentials.count, 1);
    CHECK_EQ(results[0].credentials.items->mechanism, 2);
    CHECK_EQ(results[0].credentials.items->iterations, 5000);
    CHECK_CODE(results[1].error_code, ERR_RESOURCE_NOT_FOUND);
    CHECK_CODE(results[2].error_code, ERR_DUPLICATE_RESOURCE);
}

void try_alter_user_scram_credentials(int version)
{
    static const int expected[] = {ERR_UNACCEPTABLE_CREDENTIAL,    ERR_NONE,
                                   ERR_UNACCEPTABLE_CREDENTIAL,    ERR_DUPLICATE_RESOURCE,
                                   ERR_UNSUPPORTED_SASL_MECHANISM, ERR_RESOURCE_NOT_FOUND};
    struct scram_upsertion upsertions[] = {
        upsertion("", 1, 4096),  upsertion("a", 1, 4096), upsertion("b", 1, 4095),
        upsertion("c", 1, 4096), upsertion("d", 3, 4096), upsertion("e", 1, 4096),
        upsertion("a", 2, 4096),
    };
    struct scram_deletion deletions[] = {{slice_of("c"), 1}, {slice_of("e"), 2}};
    struct alter_user_scram_credentials_response *response =
        broker_call(1, API_ALTER_USER_SCRAM_CREDENTIALS, version,
                    &(struct alter_user_scram_credentials_request){
                        {deletions, ARRAY_LEN(deletions)}, {upsertions, ARRAY_LEN(upsertions)}});

    CHECK_EQ(response->results.count, ARRAY_LEN(expected));
    for (size_t i = 0; i < ARRAY_LEN(expected); i++)
        CHECK_CODE(response->results.items[i].error_code, expected[i]);
    CHECK_EQ(json_object_size(znode_member("/config/users/a", "config")), 2);
    CHECK_CONTAINS(znode_text("/config/users/a"), "\"salt=c2FsdA==,stored_key=");
    CHECK(!znode_exists("/config/users/e"));
}

/* security_znodes.c - The values and names of the znodes of ACLs, quotas and SCRAM credentials. */
#include "broker/metadata/acl_set.h"
#include "broker/metadata/credentials.h"
#include "broker/metadata/quota_meter.h"
#include "common/zk/acl_znodes.h"
#include "common/zk/stored_settings.h"
#include "tests/fuzz/harness.h"

#define SALT "c2FsdHNhbHQ="
#define KEY_256 "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="

static const struct acl_pattern orders = {ACL_TOPIC, ACL_LITERAL, {(const uint8_t *)"orders", 6}};

static void run_acls(struct slice value, struct arena *arena)
{
    struct acl_resource resource, again;
    struct error err = {0};
    bool readable = fuzz_verdict(acl_znode_decode(&orders, value, arena, &resource, &err), &err);
    struct acl_set *set = acl_set_update(NULL, &resource, 1);
    struct acl_client ann = acl_client_of(
        &(struct acl_options){.allow_everyone_if_no_acl_found = true}, slice_of("User:ann"), "::1");
    bool allowed = acl_allows(set, &ann, ACL_READ, ACL_TOPIC, orders.name);

    acl_set_release(set);
    INVARIANT(resource.unreadable != readable && (readable || !allowed));
    if (!readable)
        return;

    struct slice written, rewritten;
    REQUIRE_OK(acl_znode_encode(resource.entries, arena, &written, &err), &err);
    REQUIRE_OK(acl_znode_decode(&orders, written, arena, &again, &err), &err);
    REQUIRE_OK(acl_znode_encode(again.entries, arena, &rewritten, &err), &err);
    INVARIANT(slice_equal(written, rewritten));
}

static void check_limits(const struct overrides *stored)
{
    static struct quota_meter *meter;
    struct quota_terms terms = {.accounts = {1, 2, 3}};
    struct overrides written = {0};
    double again[QUOTA_KIND_COUNT] = {0};
    struct error err = {0};

    if (meter == NULL)
        meter = quota_meter_new(&(struct quota_meter_options){0});
    fuzz_verdict(quota_limits_read(stored, terms.limits, &err), &err);
    for (enum quota_kind kind = 0; kind < QUOTA_KIND_COUNT; kind++) {
        INVARIANT(quota_meter_charge(meter, &terms, kind, 1000, 0) >= 0);
        if (terms.limits[kind] > 0)
            overrides_set(&written, slice_of(quota_key(kind)),
                          slice_of(quota_format(terms.limits[kind]).text));
    }
    INVARIANT(quota_meter_fetch_max_bytes(meter, &terms) > 0);
    REQUIRE_OK(quota_limits_read(&written, again, &err), &err);
    for (enum quota_kind kind = 0; kind < QUOTA_KIND_COUNT; kind++)
        INVARIANT(again[kind] == terms.limits[kind]);
    overrides_free(&written);
}

static void store_all(const struct user_credentials *credentials, struct overrides *out)
{
    EACH_SCRAM_MECHANISM(mechanism)
        if (credentials->of[mechanism].iterations > 0)
            user_credential_store(mechanism, &credentials->of[mechanism], out);
}

static void check_credentials(const struct overrides *stored)
{
    struct user_credentials credentials;
    struct overrides written = {0}, rewritten = {0};
    struct error err = {0};
    bool sound = user_credentials_read(stored, &credentials, &err);

    INVARIANT(strstr(err.message, KEY_256) == NULL);
    fuzz_verdict(sound, &err);
    store_all(&credentials, &written);
    REQUIRE_OK(user_credentials_read(&written, &credentials, &err), &err);
    store_all(&credentials, &rewritten);
    INVARIANT(overrides_equal(&written, &rewritten));
    overrides_free(&written);
    overrides_free(&rewritten);
}

static void run_user(struct slice value, struct arena *arena)
{
    struct overrides stored;
    struct error err = {0};

    (void)arena;
    if (!fuzz_verdict(settings_znode_decode(value, &stored, &err), &err))
        return;
    check_limits(&stored);
    check_credentials(&stored);
    overrides_free(&stored);
}

/* As a path that ZooKeeper listed, and as a name that a client chose. */
static void run_entity(struct slice input, struct arena *arena)
{
    struct quota_entity chosen = {{QUOTA_NAMED, input}, {QUOTA_NAMED, input}}, entity;
    struct error err = {0};

    if (fuzz_verdict(quota_entity_parse(fuzz_text(input, arena), arena, &entity, &err), &err))
        INVARIANT(strcmp(quota_entity_path(&entity, arena), fuzz_text(input, arena)) == 0);
    if (!fuzz_verdict(quota_name_check(input, &err), &err))
        return;
    REQUIRE_OK(quota_entity_parse(quota_entity_path(&chosen, arena), arena, &entity, &err), &err);
    INVARIANT(entity.user.scope == QUOTA_NAMED && slice_equal(entity.user.text, input) &&
              entity.client_id.scope == QUOTA_NAMED && slice_equal(entity.client_id.text, input));
}

/* The seeds are written with ' for ". */
static const struct kind {
    void (*run)(struct slice input, struct arena *arena);
    const char *seed;
} kinds[] = {
    {run_acls, "{'version':1,'acls':[{'principal':'User:ann','permissionType':'Allow',"
               "'operation':'Read','host':'*'},{'principal':'User:*','permissionType':'Deny',"
               "'operation':'All','host':'0:0:0:0:0:0:0:1'}]}"},
    {run_user, "{'version':1,'config':{'producer_byte_rate':'1024','consumer_byte_rate':'9e18',"
               "'request_percentage':'0.1','SCRAM-SHA-256':'salt=" SALT ",stored_key=" KEY_256
               ",server_key=" KEY_256 ",iterations=4096','SCRAM-SHA-512':'iterations=1'}}"},
    {run_entity, "users/CN%3Dann/clients/<default>"},
};

void fuzz_run(uint8_t mode, struct slice input, struct arena *arena)
{
    kinds[mode % ARRAY_LEN(kinds)].run(input, arena);
}

void fuzz_make_seeds(struct arena *arena)
{
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        char *text = arena_memdup(arena, kinds[i].seed, strlen(kinds[i].seed) + 1);

        for (char *at = text; (at = strchr(at, '\'')) != NULL;)
            *at = '"';
        fuzz_add_seed((uint8_t)i, slice_of(text));
    }
}

/* quota_test.c - Which quota binds a client, how it is stored, and the waits that it causes. */
#include "broker/metadata/quota_meter.h"
#include "common/protocol/codec.h"

#include <criterion/criterion.h>
#include <math.h>

/* Each test has a process of its own. */
static struct arena arena;
static struct quota_set *set;
static struct quota_meter *meter;
static struct error err;

static void set_up(void)
{
    set = quota_set_update(NULL, NULL, 0);
    meter = quota_meter_new(&(struct quota_meter_options){.accounts_max = 64});
}

static void clean_up(void)
{
    quota_meter_free(meter);
    quota_set_release(set);
    arena_free(&arena);
}

TestSuite(quota, .init = set_up, .fini = clean_up);

static void put(const char *path, enum quota_kind kind, double limit)
{
    struct quota_set *old = set;
    struct quota quota = {0};

    cr_assert(quota_entity_parse(path, &arena, &quota.entity, &err), "%s", err.message);
    quota.limits[kind] = limit;
    set = quota_set_update(old, &quota, 1);
    quota_set_release(old);
}

static struct quota_terms terms(const char *user, const char *client_id)
{
    return quota_set_terms(set, slice_of(user), slice_of(client_id));
}

static int32_t charge(const char *user, enum quota_kind kind, uint64_t amount, int64_t now_ms)
{
    struct quota_terms found = terms(user, "app");

    return quota_meter_charge(meter, &found, kind, amount, now_ms);
}

Test(quota, the_most_specific_of_kafkas_eight_levels_applies)
{
    const char *levels[] = {"users/ann/clients/app",
                            "users/ann/clients/<default>",
                            "users/ann",
                            "users/<default>/clients/app",
                            "users/<default>/clients/<default>",
                            "users/<default>",
                            "clients/app",
                            "clients/<default>"};

    for (size_t i = 0; i < ARRAY_LEN(levels); i++)
        put(levels[i], QUOTA_FETCH, i + 1);
    for (size_t i = 0; i < ARRAY_LEN(levels); i++) {
        cr_assert_eq(terms("ann", "app").limits[QUOTA_FETCH], i + 1);
        put(levels[i], QUOTA_FETCH, 0);
    }
    cr_assert_eq(terms("ann", "app").limits[QUOTA_FETCH], 0);
}

Test(quota, each_kind_has_its_own_level_and_its_own_sharers)
{
    put("users/<default>", QUOTA_PRODUCE, 1);
    put("clients/<default>", QUOTA_FETCH, 2);
    struct quota_terms ann = terms("ann", "x"), ann_too = terms("ann", NULL),
                       bob = terms("bob", "x");

    cr_assert(ann_too.limits[QUOTA_PRODUCE] == 1 && ann_too.limits[QUOTA_FETCH] == 2);
    cr_assert_eq(ann.accounts[QUOTA_PRODUCE], ann_too.accounts[QUOTA_PRODUCE]);
    cr_assert_neq(ann.accounts[QUOTA_PRODUCE], bob.accounts[QUOTA_PRODUCE]);
    cr_assert_eq(ann.accounts[QUOTA_FETCH], bob.accounts[QUOTA_FETCH]);
    cr_assert_neq(ann.accounts[QUOTA_FETCH], ann_too.accounts[QUOTA_FETCH]);
}

Test(quota, names_are_escaped_as_kafka_escapes_them)
{
    const char *path = "users/CN%3Da%20b%2A%2F%2B%7E%C3%A9._-/clients/%3Cdefault%3E";
    const char *bad[] = {"",          "users/",   "users/a=b",           "users/a/clients",
                         "users/a%2", "topics/a", "clients/a/clients/b", "users/%61"};
    struct quota_entity_part parts[] = {{slice_of("client-id"), slice_of("<default>")},
                                        {slice_of("user"), slice_of("CN=a b*/+~é._-")},
                                        {slice_of("ip")}};
    struct quota_entity entity;

    cr_assert(quota_entity_from_wire((struct quota_entity_part_list){parts, 2}, &entity, &err));
    cr_assert_str_eq(quota_entity_path(&entity, &arena), path);
    cr_assert(quota_entity_parse(path, &arena, &entity, &err));
    cr_assert(slice_equal(entity.user.text, parts[1].entity_name));
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        cr_assert_not(quota_entity_parse(bad[i], &arena, &entity, &err), "%s", bad[i]);

    cr_assert_not(quota_entity_from_wire((struct quota_entity_part_list){parts, 0}, &entity, &err));
    cr_assert_not(quota_entity_from_wire((struct quota_entity_part_list){parts, 3}, &entity, &err));
    parts->entity_name = slice_of("..");
    cr_assert_not(quota_entity_from_wire((struct quota_entity_part_list){parts, 1}, &entity, &err));
}

Test(quota, edits_are_all_or_nothing_and_leave_credentials_alone)
{
    const double bad[] = {0, -1, 1.5, 1e19, NAN, INFINITY};
    struct quota_edit edits[] = {{slice_of("request_percentage"), quota_to_bits(12.1)},
                                 {slice_of("producer_byte_rate")},
                                 {slice_of("SCRAM-SHA-256"), .remove = true}};
    double limits[QUOTA_KIND_COUNT] = {7, 7, 7};
    struct overrides stored = {0};

    overrides_set(&stored, slice_of("SCRAM-SHA-256"), slice_of("salt="));
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        edits[1].value_bits = quota_to_bits(bad[i]);
        cr_assert_not(quota_edits_apply((struct quota_edit_list){edits, 2}, &stored, &err));
    }
    edits[1].value_bits = quota_to_bits((double)INT64_MAX);
    cr_assert_not(quota_edits_apply((struct quota_edit_list){edits, 3}, &stored, &err));
    cr_assert_eq(stored.count, 1);
    cr_assert(quota_edits_apply((struct quota_edit_list){edits, 2}, &stored, &err));
    cr_assert_str_eq(overrides_find(&stored, edits[0].key)->value, "12.1");
    cr_assert_str_eq(overrides_find(&stored, edits[1].key)->value, "9223372036854775807");

    overrides_set(&stored, edits[1].key, slice_of("1MB"));
    cr_assert_not(quota_limits_read(&stored, limits, &err));
    cr_assert(limits[QUOTA_PRODUCE] == 7 && limits[QUOTA_FETCH] == 0 &&
              limits[QUOTA_REQUEST] == 12.1);
    overrides_free(&stored);
}

static int described(const char *type, int8_t match_type, const char *match, bool strict)
{
    struct quota_component part = {slice_of(type), match_type, slice_of(match)};
    struct describe_client_quotas_request filter = {{&part, type != NULL}, strict};
    struct described_quota_list found;

    return quota_set_describe(set, &filter, &arena, &found, &err) ? (int)found.count : -1;
}

Test(quota, filters_match_by_name_default_or_presence)
{
    put("users/ann", QUOTA_FETCH, 1);
    put("users/ann/clients/<default>", QUOTA_FETCH, 1);
    put("users/<default>", QUOTA_FETCH, 1);
    put("clients/ann", QUOTA_FETCH, 1);
    cr_assert_eq(described(NULL, 0, NULL, false), 4);
    cr_assert_eq(described(NULL, 0, NULL, true), 0);
    cr_assert_eq(described("user", 0, "ann", false), 2);
    cr_assert_eq(described("user", 0, "ann", true), 1);
    cr_assert_eq(described("user", 1, NULL, false), 1);
    cr_assert_eq(described("client-id", 2, NULL, false), 2);
    cr_assert_eq(described("ip", 2, NULL, false), 0);
    cr_assert_eq(described("group", 2, NULL, false), -1);
    cr_assert_eq(described("user", 3, NULL, false), -1);
}

Test(quota, a_limit_goes_on_the_wire_as_a_float64)
{
    static const char expected[] = "\2\5user\0\0\2\x13request_percentage\x3f\xf8\0\0\0\0\0\0\0\0";
    struct quota quota = {{{QUOTA_DEFAULT}, {QUOTA_ABSENT}}, {[QUOTA_REQUEST] = 1.5}};
    struct described_quota message = quota_to_wire(&quota, &arena);
    struct encoded out = {0};

    codec_encode(described_quota_schema(), (struct layout){1, true}, &message, &out);
    cr_assert_eq(out.bytes.len, sizeof expected - 1);
    cr_assert_arr_eq(out.bytes.data, expected, out.bytes.len);
    encoded_free(&out);
}

Test(quota, a_client_is_slowed_to_its_rate_and_its_neighbour_is_not)
{
    int64_t now_ms = 5000;

    put("users/<default>", QUOTA_PRODUCE, 1000);
    cr_assert_eq(charge("ann", QUOTA_PRODUCE, 10000, now_ms), 0);
    for (int i = 0; i < 100; i++) {
        cr_assert_eq(charge("ann", QUOTA_PRODUCE, 500, now_ms), 500);
        cr_assert_eq(charge("bob", QUOTA_PRODUCE, 500, now_ms), 0);
        now_ms += 500;
    }
    cr_assert_eq(charge("ann", QUOTA_FETCH, 1 << 30, now_ms), 0);

    now_ms += 3600000;
    cr_assert_eq(charge("ann", QUOTA_PRODUCE, 15000, now_ms), 5000, "idleness is not saved up");
    cr_assert_eq(charge("ann", QUOTA_PRODUCE, 0, now_ms - 1), 5000);
    put("users/ann", QUOTA_PRODUCE, 2000);
    cr_assert_eq(charge("ann", QUOTA_PRODUCE, 0, now_ms), 0, "a raise counts at once");
    cr_assert_eq(charge("ann", QUOTA_PRODUCE, UINT64_MAX, now_ms), INT32_MAX);
}

Test(quota, waits_for_request_time_and_the_size_of_a_fetch_are_capped)
{
    put("users/ann", QUOTA_REQUEST, 10);
    cr_assert_eq(charge("ann", QUOTA_REQUEST, 1020000000, 0), 200);
    cr_assert_eq(charge("ann", QUOTA_REQUEST, 900000000000, 0), 1000);
    cr_assert_eq(charge("ann", QUOTA_REQUEST, 0, 10000), 0);

    put("users/bob", QUOTA_FETCH, 1000);
    struct quota_terms ann = terms("ann", ""), bob = terms("bob", "");
    cr_assert_eq(quota_meter_fetch_max_bytes(meter, &ann), INT32_MAX);
    cr_assert_eq(quota_meter_fetch_max_bytes(meter, &bob), 10000);
}

Test(quota, a_crowd_does_not_push_a_debtor_out_of_the_table)
{
    put("users/<default>", QUOTA_PRODUCE, 1000);
    cr_assert_eq(charge("ann", QUOTA_PRODUCE, 20000, 0), 10000);
    for (int i = 0; i < 1000; i++)
        cr_assert_eq(charge((char *)arena_printf(&arena, "%d", i).data, QUOTA_PRODUCE, 9000, 0), 0);
    cr_assert_eq(charge("ann", QUOTA_PRODUCE, 0, 0), 10000);
}

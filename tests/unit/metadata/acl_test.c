/* acl_test.c - The authorizer's decisions, by example and against a plain reading of the rules. */
#include "broker/metadata/acl_set.h"
#include "common/base/clock.h"

#include <criterion/criterion.h>

/* Each test has a process of its own. */
static struct arena arena;
static struct acl_set *set;
static struct acl_options options;
static const char *peer = "10.0.0.1";

static void set_up(void)
{
    set = acl_set_update(NULL, NULL, 0);
}

static void clean_up(void)
{
    acl_set_release(set);
    arena_free(&arena);
}

TestSuite(acl, .init = set_up, .fini = clean_up);

static void update(const struct acl_resource *changes, size_t count)
{
    struct acl_set *old = set;

    set = acl_set_update(old, changes, count);
    acl_set_release(old);
}

static struct acl_pattern literal(const char *name)
{
    return (struct acl_pattern){ACL_TOPIC, ACL_LITERAL, slice_of(name)};
}

static struct acl_pattern prefixed(const char *name)
{
    return (struct acl_pattern){ACL_TOPIC, ACL_PREFIXED, slice_of(name)};
}

/* The pattern's only entry from now on. */
static void put(struct acl_pattern pattern, enum acl_permission permission, const char *principal,
                enum acl_operation operation, const char *host)
{
    struct acl_entry entry = {slice_of(principal), slice_of(host), operation, permission};

    update(&(struct acl_resource){pattern, {&entry, 1}}, 1);
}

static struct acl_client *client(const char *principal)
{
    struct acl_client made = acl_client_of(&options, slice_of(principal), peer);

    return arena_memdup(&arena, &made, sizeof made);
}

static bool may(const char *principal, enum acl_operation operation, const char *topic)
{
    return acl_allows(set, client(principal), operation, ACL_TOPIC, slice_of(topic));
}

Test(acl, a_denial_beats_any_permission_but_not_a_super_user)
{
    options.super_users = " User:CN=a, O=b ; User:root;";
    put(literal("*"), ACL_ALLOW, "User:*", ACL_ALL, "*");
    put(prefixed("pay"), ACL_DENY, "User:*", ACL_READ, "*");
    cr_assert(may("User:ann", ACL_READ, "pa"));
    cr_assert_not(may("User:ann", ACL_READ, "payroll"));
    cr_assert(may("User:ann", ACL_DESCRIBE, "payroll"), "a denial implies nothing");
    cr_assert(may("User:CN=a, O=b", ACL_READ, "payroll") && may("User:root", ACL_READ, "payroll"));
    cr_assert_not(may("User:roo", ACL_READ, "payroll"));

    struct error err;
    cr_assert(acl_options_check(&options, &err));
    cr_assert_not(acl_options_check(&(struct acl_options){"User:a;root"}, &err));
}

Test(acl, operations_are_implied_and_reported_as_kafkas_bits)
{
    put(literal("t"), ACL_ALLOW, "User:ann", ACL_WRITE, "*");
    put(prefixed("t"), ACL_ALLOW, "User:ann", ACL_ALTER_CONFIGS, "*");
    cr_assert_eq(acl_authorized_operations(set, client("User:ann"), ACL_TOPIC, slice_of("t")),
                 1 << 4 | 1 << 8 | 1 << 10 | 1 << 11);
    cr_assert_eq(acl_authorized_operations(set, client("User:ann"), ACL_GROUP, slice_of("t")), 0);
    options.super_users = "User:ann";
    cr_assert_eq(acl_authorized_operations(set, client("User:ann"), ACL_TOPIC, slice_of("t")),
                 3576);
    cr_assert_eq(acl_authorized_operations(set, client("User:ann"), ACL_GROUP, slice_of("t")), 328);
}

Test(acl, hosts_are_compared_as_addresses)
{
    put(literal("four"), ACL_ALLOW, "User:ann", ACL_READ, "10.0.0.1");
    put(literal("six"), ACL_ALLOW, "User:ann", ACL_READ, "0:0:0:0:0:0:0:1");
    peer = "::ffff:10.0.0.1";
    cr_assert(may("User:ann", ACL_READ, "four") && !may("User:ann", ACL_READ, "six"));
    peer = "[::1]";
    cr_assert(may("User:ann", ACL_READ, "six") && !may("User:ann", ACL_READ, "four"));

    peer = "unknown";
    cr_assert_not(may("User:ann", ACL_READ, "four"));
    put(literal("*"), ACL_ALLOW, "User:ann", ACL_READ, "*");
    put(literal("six"), ACL_DENY, "User:ann", ACL_READ, "::1");
    cr_assert(may("User:ann", ACL_READ, "four") && !may("User:ann", ACL_READ, "six"));
}

Test(acl, an_unreadable_znode_denies_until_it_is_gone)
{
    options.allow_everyone_if_no_acl_found = true;
    update(&(struct acl_resource){prefixed("pay"), .unreadable = true}, 1);
    struct acl_set *before = acl_set_retain(set);
    cr_assert(may("User:ann", ACL_READ, "other") && !may("User:ann", ACL_READ, "payroll"));

    update(&(struct acl_resource){prefixed("pay")}, 1);
    cr_assert(may("User:ann", ACL_READ, "payroll"));
    cr_assert_not(acl_allows(before, client("User:ann"), ACL_READ, ACL_TOPIC, slice_of("payroll")));
    acl_set_release(before);
}

Test(acl, some_topic_is_writable_unless_every_permission_is_shadowed)
{
#define WRITES_SOME() acl_allows_some(set, client("User:ann"), ACL_WRITE, ACL_TOPIC)
    cr_assert_not(WRITES_SOME());
    put(prefixed("ab"), ACL_ALLOW, "User:ann", ACL_WRITE, "*");
    put(literal("ab"), ACL_DENY, "User:ann", ACL_WRITE, "*");
    cr_assert(WRITES_SOME());
    cr_assert_not(acl_allows_some(set, client("User:ann"), ACL_WRITE, ACL_TRANSACTIONAL_ID));
    put(prefixed("a"), ACL_DENY, "User:*", ACL_ALL, "*");
    put(literal("ax"), ACL_ALLOW, "User:ann", ACL_WRITE, "*");
    cr_assert_not(WRITES_SOME());
    options.allow_everyone_if_no_acl_found = true;
    cr_assert(WRITES_SOME());
    put(literal("*"), ACL_DENY, "User:ann", ACL_WRITE, "*");
    cr_assert_not(WRITES_SOME());
}

Test(acl, filters_find_patterns_by_name_or_by_what_they_cover)
{
    struct acl_filter filter = {{ACL_ANY, ACL_ANY}, {.operation = ACL_ANY, .permission = ACL_ANY}};

    put(literal("*"), ACL_ALLOW, "User:*", ACL_ALL, "*");
    put(literal("abc"), ACL_ALLOW, "User:ann", ACL_READ, "*");
    put(prefixed("abc"), ACL_DENY, "User:bob", ACL_READ, "*");
    put(prefixed("a"), ACL_ALLOW, "User:ann", ACL_WRITE, "*");
    put(prefixed("abcd"), ACL_ALLOW, "User:ann", ACL_WRITE, "*");
    cr_assert_eq(acl_set_find(set, &filter, &arena).count, 5);
    filter.pattern.name = slice_of("abc");
    cr_assert_eq(acl_set_find(set, &filter, &arena).count, 2);
    filter.pattern.pattern_type = ACL_MATCH;
    cr_assert_eq(acl_set_find(set, &filter, &arena).count, 4);
    filter.entry.principal = slice_of("User:ann");
    cr_assert_eq(acl_set_find(set, &filter, &arena).count, 2, "User:* is only a name here");
    filter.entry.operation = ACL_WRITE;

    struct acl_resources found = acl_set_find(set, &filter, &arena);
    update(&(struct acl_resource){prefixed("a")}, 1);
    cr_assert(found.count == 1 && slice_is(found.items->pattern.name, "a"));
    cr_assert(slice_is(found.items->entries.items->principal, "User:ann"));
    cr_assert_eq(acl_set_find(set, &filter, &arena).count, 0);
}

static const char *const names[] = {"*", "a", "aa", "aab", "ab", "aba", "abb", "abba", "b", "ba"};
static const char *const principals[] = {"User:*", "User:a", "User:ab"};
static const char *const hosts[] = {"*", "10.0.0.1", "10.0.0.2"};
static const enum acl_operation operations[] = {ACL_ALL, ACL_READ, ACL_DESCRIBE, ACL_CREATE};
static struct acl_resource model[2 * 2 * ARRAY_LEN(names)];

#define PICK(array, seed) (array)[rand_r(seed) % ARRAY_LEN(array)]

static struct acl_resource change_model(unsigned *seed)
{
    size_t at = rand_r(seed) % ARRAY_LEN(model), count = rand_r(seed) % 3 ? 0 : rand_r(seed) % 5;
    struct acl_entry *entries = arena_array(&arena, count, sizeof *entries);

    for (size_t i = 0; i < count; i++)
        entries[i] =
            (struct acl_entry){slice_of(PICK(principals, seed)), slice_of(PICK(hosts, seed)),
                               PICK(operations, seed), rand_r(seed) % 4 ? ACL_ALLOW : ACL_DENY};
    model[at] = (struct acl_resource){
        {ACL_TOPIC + at % 2, ACL_LITERAL + at / 2 % 2, slice_of(names[at / 4])}, {entries, count}};
    return model[at];
}

static bool model_allows(enum acl_operation operation, enum acl_type type, const char *name)
{
    bool found = false, allowed = false;

    for (const struct acl_resource *each = model; each < model + ARRAY_LEN(model); each++) {
        if (each->pattern.type != type || !acl_pattern_covers(&each->pattern, slice_of(name)))
            continue;
        EACH(entry, each->entries) {
            bool named = entry->operation == ACL_ALL || entry->operation == operation;

            found = true;
            if (slice_is(entry->principal, "User:ab") || slice_is(entry->host, "10.0.0.2"))
                continue;
            if (entry->permission == ACL_DENY && named)
                return false;
            allowed |= entry->permission == ACL_ALLOW &&
                       (named || (operation == ACL_DESCRIBE && entry->operation == ACL_READ));
        }
    }
    return found ? allowed : options.allow_everyone_if_no_acl_found;
}

Test(acl, random_histories_agree_with_a_scan_of_every_entry)
{
    for (unsigned round = 0, seed = 1; round < 2000; round++) {
        struct acl_resource changes[6];

        for (size_t i = 0; i < ARRAY_LEN(changes); i++)
            changes[i] = change_model(&seed);
        update(changes, ARRAY_LEN(changes));
        options.allow_everyone_if_no_acl_found = round % 2;
        for (size_t i = 0; i < 2 * ARRAY_LEN(names); i++) {
            enum acl_operation operation = operations[1 + rand_r(&seed) % 3];
            enum acl_type type = ACL_TOPIC + i % 2;

            if (acl_allows(set, client("User:a"), operation, type, slice_of(names[i / 2])) !=
                model_allows(operation, type, names[i / 2]))
                cr_assert_fail("round %u, %s", round, names[i / 2]);
        }
    }
}

Test(acl, decides_among_many_thousands)
{
    enum {
        COUNT = 10000,
        ASKED = 200000
    };
    struct acl_resource *many = arena_array(&arena, COUNT + 1, sizeof *many);
    struct acl_entry *entries = arena_array(&arena, COUNT, sizeof *entries);
    struct acl_client *asking = client("User:app-7");
    size_t allowed = 0;

    for (int i = 0; i < COUNT; i++) {
        entries[i] = (struct acl_entry){arena_printf(&arena, "User:app-%d", i), slice_of("*"),
                                        ACL_WRITE, ACL_ALLOW};
        many[i] = (struct acl_resource){
            {ACL_TOPIC, ACL_LITERAL + i % 2, arena_printf(&arena, "team-%d.orders", i)},
            {&entries[i], 1}};
    }
    many[COUNT] = (struct acl_resource){literal("*"), {&entries[8], COUNT - 8}};
    update(many, COUNT + 1);

    int64_t start_ms = clock_monotonic_ms();
    for (int i = 0; i < ASKED; i++)
        allowed += acl_allows(set, asking, ACL_WRITE, ACL_TOPIC, many[i % COUNT].pattern.name);
    cr_log_info("%.0f ns a decision", (clock_monotonic_ms() - start_ms) * 1e6 / ASKED);
    cr_assert_eq(allowed, ASKED / COUNT);
}

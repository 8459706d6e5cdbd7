/* acl_znodes_test.c - ACLs and their notices, byte for byte as Kafka stores them. */
#include "common/zk/acl_znodes.h"

#include <criterion/criterion.h>

#define ENTRY(permission, operation)                                                               \
    "{\"principal\":\"User:ann\",\"permissionType\":\"" permission "\",\"operation\":\"" operation \
    "\",\"host\":\"*\"}"
#define ZNODE(entries) "{\"version\":1,\"acls\":[" entries "]}"

static struct arena arena;
static struct error err;
static struct acl_pattern pattern = {
    ACL_TRANSACTIONAL_ID, ACL_LITERAL, {(const uint8_t *)"a:b", 3}};

static void clean_up(void)
{
    arena_free(&arena);
}

TestSuite(acl_znodes, .fini = clean_up);

Test(acl_znodes, entries_are_read_edited_and_written)
{
    struct acl_entry more[] = {
        {slice_of("User:ann"), slice_of("*"), ACL_DESCRIBE_CONFIGS, ACL_ALLOW},
        {slice_of("User:ann"), slice_of("*"), ACL_ALL, ACL_DENY}};
    struct acl_resource read;
    struct slice data;

    cr_assert(acl_znode_decode(&pattern, slice_of(ZNODE(ENTRY("ALLOW", "DESCRIBE_CONFIGS"))),
                               &arena, &read, &err));
    struct acl_entries both = acl_entries_add(read.entries, (struct acl_entries){more, 2}, &arena);
    cr_assert(acl_znode_encode(both, &arena, &data, &err));
    cr_assert(slice_is(data, ZNODE(ENTRY("Allow", "DescribeConfigs") "," ENTRY("Deny", "All"))));
    cr_assert(
        acl_znode_encode(acl_entries_remove(both, read.entries, &arena), &arena, &data, &err));
    cr_assert(slice_is(data, ZNODE(ENTRY("Deny", "All"))));

    more->principal = arena_printf(&arena, "User:%*s", ACL_ZNODE_MAX_BYTES, "");
    cr_assert_not(acl_znode_encode((struct acl_entries){more, 1}, &arena, &data, &err));
}

Test(acl_znodes, any_flaw_makes_the_whole_znode_unreadable)
{
    const char *bad[] = {NULL,
                         "{",
                         "[]",
                         "{\"version\":2,\"acls\":[]}",
                         "{\"version\":1}",
                         ZNODE("7"),
                         ZNODE(ENTRY("Allow", "Read") "," ENTRY("Deny", "Raed")),
                         ZNODE(ENTRY("Any", "Read"))};
    struct acl_resource read;

    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        cr_assert_not(acl_znode_decode(&pattern, slice_of(bad[i]), &arena, &read, &err));
        cr_assert(read.unreadable && read.entries.count == 0 && slice_is(read.pattern.name, "a:b"));
    }
    cr_assert(acl_znode_decode(&pattern, slice_of(ZNODE("")), &arena, &read, &err));
}

static void assert_stored(const char *path, const char *notice_path, const char *notice_data)
{
    struct acl_notice notice = acl_notice_encode(&pattern, &arena);

    cr_assert_str_eq(path_acl(&arena, &pattern), path);
    cr_assert_str_eq(notice.path, notice_path);
    cr_assert(slice_is(notice.data, notice_data));
}

Test(acl_znodes, paths_and_notices_are_kafkas)
{
    size_t count;

    assert_stored("/kafka-acl/TransactionalId/a:b", "/kafka-acl-changes/acl_changes_",
                  "TRANSACTIONAL_ID:a:b");
    pattern.pattern_type = ACL_PREFIXED;
    assert_stored("/kafka-acl-extended/prefixed/TransactionalId/a:b",
                  "/kafka-acl-extended-changes/acl_changes_",
                  "{\"version\":1,\"resourceType\":\"TRANSACTIONAL_ID\",\"name\":\"a:b\","
                  "\"patternType\":\"PREFIXED\"}");
    const char *const *paths = acl_base_paths(&arena, &count);
    cr_assert_str_eq(paths[count - 1], "/kafka-acl-extended/prefixed/User");
}

Test(acl_znodes, what_zookeeper_cannot_hold_is_refused)
{
    const char *bad[] = {"", ".", "..", "a/b", "a\n", "\xff", "\xc2\x85", "\uf8ff", "a😀"};
    struct acl_entry entry = {slice_of("User:ann"), slice_of("*"), ACL_READ, ACL_ALLOW};

    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        pattern.name = slice_of(bad[i]);
        cr_assert_not(acl_znode_check(&pattern, &entry, &err), "%zu", i);
    }
    pattern.name = slice_of("100% é 群.*");
    cr_assert(acl_znode_check(&pattern, &entry, &err));
    entry.principal = slice_of("User:\xff");
    cr_assert_not(acl_znode_check(&pattern, &entry, &err));
    entry.principal = slice_of("User:ann");
    pattern.type = ACL_CLUSTER;
    cr_assert_not(acl_znode_check(&pattern, &entry, &err));
    pattern.type = (enum acl_type)(-1);
    cr_assert_not(acl_znode_check(&pattern, &entry, &err));
    cr_assert_not(acl_filter_check(&(struct acl_filter){pattern, entry}, &err));
    pattern.type = ACL_ANY;
    cr_assert_not(acl_znode_check(&pattern, &entry, &err));
    cr_assert(acl_filter_check(&(struct acl_filter){pattern, entry}, &err));
}

#include "common/auth/acl.h"

#include "common/auth/principal.h"

#include <ctype.h>

#define invalid(err, ...) fail(err, ERR_INVALID_REQUEST, __VA_ARGS__)

/* In the order of their numbers. */
static const char *const types[ACL_TYPE_END] = {
    "Unknown", "Any", "Topic", "Group", "Cluster", "TransactionalId", "DelegationToken", "User"};
static const char *const pattern_types[ACL_PATTERN_TYPE_END] = {"Unknown", "Any", "Match",
                                                                "Literal", "Prefixed"};
static const char *const operations[ACL_OPERATION_END] = {"Unknown",
                                                          "Any",
                                                          "All",
                                                          "Read",
                                                          "Write",
                                                          "Create",
                                                          "Delete",
                                                          "Alter",
                                                          "Describe",
                                                          "ClusterAction",
                                                          "DescribeConfigs",
                                                          "AlterConfigs",
                                                          "IdempotentWrite",
                                                          "CreateTokens",
                                                          "DescribeTokens"};
static const char *const permissions[ACL_PERMISSION_END] = {"Unknown", "Any", "Deny", "Allow"};

static bool spells(struct slice word, const char *name)
{
    for (size_t i = 0; i < word.len; i++) {
        if (word.data[i] == '_' || word.data[i] == '-')
            continue;
        if (*name == '\0' || tolower(word.data[i]) != tolower((uint8_t)*name))
            return false;
        name++;
    }
    return *name == '\0';
}

static unsigned number_of(struct slice word, const char *const *names, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (spells(word, names[i]))
            return i;
    return ACL_UNKNOWN;
}

#define WORDS(kind, names)                                          \
    const char *kind##_name(enum kind number)                       \
    {                                                               \
        return (names)[number < ARRAY_LEN(names) ? number : 0];     \
    }                                                               \
    enum kind kind##_parse(struct slice word)                       \
    {                                                               \
        return (enum kind)number_of(word, names, ARRAY_LEN(names)); \
    }

WORDS(acl_type, types)
WORDS(acl_pattern_type, pattern_types)
WORDS(acl_operation, operations)
WORDS(acl_permission, permissions)

static bool check_number(const char *what, unsigned number, unsigned first, unsigned end,
                         struct error *err)
{
    if (number >= first && number < end)
        return true;
    return invalid(err, "the %s is %s", what,
                   number == ACL_UNKNOWN || number >= end ? "unknown"
                                                          : "one that only filters have");
}

bool acl_pattern_check(const struct acl_pattern *pattern, struct error *err)
{
    if (!check_number("resource type", pattern->type, ACL_TOPIC, ACL_TYPE_END, err) ||
        !check_number("pattern type", pattern->pattern_type, ACL_LITERAL, ACL_PATTERN_TYPE_END,
                      err))
        return false;
    return pattern->name.len > 0 || invalid(err, "the resource's name is empty; for all, use *");
}

bool acl_entry_check(const struct acl_entry *entry, struct error *err)
{
    if (!check_number("operation", entry->operation, ACL_ALL, ACL_OPERATION_END, err) ||
        !check_number("permission type", entry->permission, ACL_DENY, ACL_PERMISSION_END, err) ||
        !principal_check(entry->principal, err))
        return false;
    return principal_name_is_valid(entry->host) ||
           invalid(err, "the host is empty or has a control character; use an IP address or *");
}

bool acl_filter_check(const struct acl_filter *filter, struct error *err)
{
    const struct acl_pattern *pattern = &filter->pattern;

    return check_number("resource type", pattern->type, ACL_ANY, ACL_TYPE_END, err) &&
           check_number("pattern type", pattern->pattern_type, ACL_ANY, ACL_PATTERN_TYPE_END,
                        err) &&
           check_number("operation", filter->entry.operation, ACL_ANY, ACL_OPERATION_END, err) &&
           check_number("permission type", filter->entry.permission, ACL_ANY, ACL_PERMISSION_END,
                        err);
}

int acl_pattern_compare(const struct acl_pattern *a, const struct acl_pattern *b)
{
    if (a->type != b->type)
        return a->type < b->type ? -1 : 1;
    if (a->pattern_type != b->pattern_type)
        return a->pattern_type < b->pattern_type ? -1 : 1;
    return slice_compare(a->name, b->name);
}

bool acl_pattern_covers(const struct acl_pattern *pattern, struct slice name)
{
    struct slice start;

    if (pattern->pattern_type == ACL_PREFIXED)
        return slice_take(&name, pattern->name.len, &start) && slice_equal(start, pattern->name);
    return slice_equal(pattern->name, name) || slice_is(pattern->name, ACL_WILDCARD);
}

static bool number_matches(unsigned wanted, unsigned number)
{
    return wanted == ACL_ANY || wanted == number;
}

static bool text_matches(struct slice wanted, struct slice text)
{
    return wanted.data == NULL || slice_equal(wanted, text);
}

bool acl_filter_matches_pattern(const struct acl_filter *filter, const struct acl_pattern *pattern)
{
    const struct acl_pattern *wanted = &filter->pattern;

    if (!number_matches(wanted->type, pattern->type))
        return false;
    if (wanted->pattern_type == ACL_MATCH)
        return wanted->name.data == NULL || acl_pattern_covers(pattern, wanted->name);
    return number_matches(wanted->pattern_type, pattern->pattern_type) &&
           text_matches(wanted->name, pattern->name);
}

static bool entry_matches(const struct acl_entry *wanted, const struct acl_entry *entry)
{
    return number_matches(wanted->operation, entry->operation) &&
           number_matches(wanted->permission, entry->permission) &&
           text_matches(wanted->principal, entry->principal) &&
           text_matches(wanted->host, entry->host);
}

static bool has_entry(struct acl_entries entries, const struct acl_entry *wanted)
{
    EACH(entry, entries)
        if (entry_matches(wanted, entry))
            return true;
    return false;
}

struct acl_entries acl_entries_add(struct acl_entries old, struct acl_entries more,
                                   struct arena *arena)
{
    struct acl_entry *items = arena_array(arena, old.count + more.count, sizeof *items);
    size_t count = 0;

    EACH(entry, old)
        items[count++] = *entry;
    EACH(entry, more)
        if (!has_entry((struct acl_entries){items, count}, entry))
            items[count++] = *entry;
    return (struct acl_entries){items, count};
}

struct acl_entries acl_entries_remove(struct acl_entries old, struct acl_entries gone,
                                      struct arena *arena)
{
    struct acl_entry *items = arena_array(arena, old.count, sizeof *items);
    size_t count = 0;

    EACH(entry, old)
        if (!has_entry(gone, entry))
            items[count++] = *entry;
    return (struct acl_entries){items, count};
}

/* It counts first, since a request may try many filters on a long list and match little. */
struct acl_entries acl_entries_matching(struct acl_entries old, const struct acl_filter *filter,
                                        struct arena *arena)
{
    size_t count = 0;

    EACH(entry, old)
        count += entry_matches(&filter->entry, entry);
    if (count == old.count || count == 0)
        return (struct acl_entries){old.items, count};

    struct acl_entry *items = arena_array(arena, count, sizeof *items), *next = items;
    EACH(entry, old)
        if (entry_matches(&filter->entry, entry))
            *next++ = *entry;
    return (struct acl_entries){items, count};
}

/* acl_set.c - Patterns in one sorted array, and each one's entries sorted by principal. */
#include "broker/metadata/acl_set.h"

#include "common/auth/principal.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdatomic.h>

#define BIT(operation) (1U << (operation))
#define EVERY_OPERATION UINT32_MAX
#define NO_SLOT SIZE_MAX

/* An entry, ready to be compared. */
struct rule {
    struct in6_addr address;
    bool has_address;
    bool any_host;
    uint32_t operations;
};

struct node {
    atomic_size_t references;
    struct acl_resource resource;
    struct rule rules[]; /* One for each entry. The entries follow, and then their text. */
};

struct slot {
    struct node *node;
    size_t shorter; /* For a prefix, the slot of the longest other one that it starts with. */
};

struct acl_set {
    atomic_size_t references;
    size_t wildcards[ACL_TYPE_END];
    size_t count;
    struct slot slots[];
};

/* What the patterns looked at so far say of one client. */
struct verdict {
    uint32_t allowed;
    uint32_t denied;
    bool found;
};

static const uint32_t operations_of[ACL_TYPE_END] = {
    [ACL_TOPIC] = BIT(ACL_READ) | BIT(ACL_WRITE) | BIT(ACL_CREATE) | BIT(ACL_DELETE) |
                  BIT(ACL_ALTER) | BIT(ACL_DESCRIBE) | BIT(ACL_DESCRIBE_CONFIGS) |
                  BIT(ACL_ALTER_CONFIGS),
    [ACL_GROUP] = BIT(ACL_READ) | BIT(ACL_DELETE) | BIT(ACL_DESCRIBE),
    [ACL_CLUSTER] = BIT(ACL_CREATE) | BIT(ACL_ALTER) | BIT(ACL_DESCRIBE) | BIT(ACL_CLUSTER_ACTION) |
                    BIT(ACL_DESCRIBE_CONFIGS) | BIT(ACL_ALTER_CONFIGS) | BIT(ACL_IDEMPOTENT_WRITE),
    [ACL_TRANSACTIONAL_ID] = BIT(ACL_WRITE) | BIT(ACL_DESCRIBE),
    [ACL_DELEGATION_TOKEN] = BIT(ACL_DESCRIBE),
    [ACL_USER] = BIT(ACL_CREATE_TOKENS) | BIT(ACL_DESCRIBE_TOKENS),
};

/* IPv4 addresses become mapped ones, which is also how a dual-stack socket reports them. */
static bool read_address(struct slice host, struct in6_addr *out)
{
    char text[INET6_ADDRSTRLEN] = "";

    if (host.len == 0)
        return false;
    memcpy(text, host.data, MIN(host.len, sizeof text - 1));
    char *start = text + (text[0] == '[');
    start[strcspn(start, "%]")] = '\0';
    *out = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff}};
    return inet_pton(AF_INET, start, &out->s6_addr[12]) == 1 ||
           inet_pton(AF_INET6, start, out) == 1;
}

static bool next_super_user(const char **list, struct slice *user)
{
    if (*list == NULL)
        return false;
    *list += strspn(*list, "; \t\r\n");
    *user = (struct slice){(const uint8_t *)*list, strcspn(*list, ";")};
    *list += user->len;
    while (user->len > 0 && isspace(user->data[user->len - 1]))
        user->len--;
    return user->len > 0;
}

bool acl_options_check(const struct acl_options *options, struct error *err)
{
    const char *list = options->super_users;
    struct slice user;

    while (next_super_user(&list, &user)) {
        if (!principal_check(user, err)) {
            error_prefix(err, "super.users");
            err->code = ERR_INVALID_CONFIG;
            return false;
        }
    }
    return true;
}

struct acl_client acl_client_of(const struct acl_options *options, struct slice principal,
                                const char *host)
{
    struct acl_client client = {.principal = principal,
                                .allowed_if_no_acl = options->allow_everyone_if_no_acl_found};
    const char *list = options->super_users;
    struct slice user;

    client.has_address = read_address(slice_of(host), &client.address);
    while (next_super_user(&list, &user))
        client.is_super_user |= slice_equal(user, principal);
    return client;
}

static int compare_entries(const void *left, const void *right)
{
    const struct acl_entry *a = left, *b = right;
    int order = slice_compare(a->principal, b->principal);

    if (order == 0)
        order = slice_compare(a->host, b->host);
    if (order == 0)
        order = (int)a->operation - (int)b->operation;
    return order != 0 ? order : (int)a->permission - (int)b->permission;
}

static struct slice stow(uint8_t **room, struct slice text)
{
    struct slice copy = {memcpy(*room, text.data, text.len), text.len};

    *room += text.len;
    return copy;
}

/* One allocation, as an arena for each of many thousands would be mostly empty. */
static struct node *node_new(const struct acl_resource *resource)
{
    size_t count = resource->entries.count, text_bytes = resource->pattern.name.len;

    EACH(entry, resource->entries)
        text_bytes += entry->principal.len + entry->host.len;
    struct node *node = xcalloc(
        1, sizeof *node + count * (sizeof(struct rule) + sizeof(struct acl_entry)) + text_bytes);
    struct acl_entry *entries = (void *)(node->rules + count);
    uint8_t *room = (void *)(entries + count);
    _Static_assert(sizeof(struct rule) % _Alignof(struct acl_entry) == 0, "entries follow rules");

    node->references = 1;
    node->resource = *resource;
    node->resource.pattern.name = stow(&room, resource->pattern.name);
    node->resource.entries.items = entries;
    for (size_t i = 0; i < count; i++) {
        entries[i] = resource->entries.items[i];
        entries[i].principal = stow(&room, entries[i].principal);
        entries[i].host = stow(&room, entries[i].host);
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++) {
        struct rule *rule = &node->rules[i];

        rule->has_address = read_address(entries[i].host, &rule->address);
        rule->any_host = slice_is(entries[i].host, ACL_WILDCARD);
        rule->operations =
            entries[i].operation == ACL_ALL ? EVERY_OPERATION : BIT(entries[i].operation);
    }
    return node;
}

static const struct acl_pattern *pattern_at(const struct acl_set *set, size_t slot)
{
    return &set->slots[slot].node->resource.pattern;
}

/* The last slot that does not sort after `pattern`. */
static size_t slot_up_to(const struct acl_set *set, const struct acl_pattern *pattern)
{
    size_t low = 0, high = set->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (acl_pattern_compare(pattern_at(set, middle), pattern) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? low - 1 : NO_SLOT;
}

static size_t slot_of_literal(const struct acl_set *set, enum acl_type type, struct slice name)
{
    struct acl_pattern wanted = {type, ACL_LITERAL, name};
    size_t slot = slot_up_to(set, &wanted);

    return slot != NO_SLOT && acl_pattern_compare(pattern_at(set, slot), &wanted) == 0 ? slot
                                                                                       : NO_SLOT;
}

/* Whatever sorts between a name and one of its prefixes starts with that prefix too. So all of a
 * name's prefixes are on the chain from the slot `nearest` before it. */
static size_t longest_prefix(const struct acl_set *set, size_t nearest, enum acl_type type,
                             struct slice name)
{
    if (nearest == NO_SLOT || pattern_at(set, nearest)->type != type ||
        pattern_at(set, nearest)->pattern_type != ACL_PREFIXED)
        return NO_SLOT;
    while (nearest != NO_SLOT && !acl_pattern_covers(pattern_at(set, nearest), name))
        nearest = set->slots[nearest].shorter;
    return nearest;
}

static void append(struct acl_set *set, struct node *node)
{
    const struct acl_pattern *pattern = &node->resource.pattern;
    size_t previous = set->count > 0 ? set->count - 1 : NO_SLOT;
    size_t shorter = longest_prefix(set, previous, pattern->type, pattern->name);

    set->slots[set->count++] = (struct slot){node, shorter};
}

static void append_shared(struct acl_set *set, struct node *node)
{
    node->references++;
    append(set, node);
}

static int compare_changes(const void *left, const void *right, void *all)
{
    const struct acl_resource *changes = all;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = acl_pattern_compare(&changes[a].pattern, &changes[b].pattern);

    return order != 0 ? order : (a > b) - (a < b);
}

struct acl_set *acl_set_update(const struct acl_set *old, const struct acl_resource *changes,
                               size_t count)
{
    size_t old_count = old ? old->count : 0, next_old = 0;
    struct acl_set *set = xcalloc(1, sizeof *set + (old_count + count) * sizeof *set->slots);
    size_t *order = xcalloc(count + 1, sizeof *order);

    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_changes, (void *)changes);
    for (size_t i = 0; i < count; i++) {
        const struct acl_resource *change = &changes[order[i]];

        if (i + 1 < count &&
            acl_pattern_compare(&change->pattern, &changes[order[i + 1]].pattern) == 0)
            continue;
        for (; next_old < old_count; next_old++) {
            int side = acl_pattern_compare(pattern_at(old, next_old), &change->pattern);
            if (side > 0)
                break;
            if (side < 0)
                append_shared(set, old->slots[next_old].node);
        }
        if (change->entries.count > 0 || change->unreadable)
            append(set, node_new(change));
    }
    while (next_old < old_count)
        append_shared(set, old->slots[next_old++].node);
    free(order);

    for (enum acl_type type = ACL_TOPIC; type < ACL_TYPE_END; type++)
        set->wildcards[type] = slot_of_literal(set, type, slice_of(ACL_WILDCARD));
    set->references = 1;
    return set;
}

struct acl_set *acl_set_retain(struct acl_set *set)
{
    set->references++;
    return set;
}

void acl_set_release(struct acl_set *set)
{
    if (set == NULL || --set->references > 0)
        return;
    for (size_t i = 0; i < set->count; i++)
        if (--set->slots[i].node->references == 0)
            free(set->slots[i].node);
    free(set);
}

static void weigh_principal(const struct node *node, struct slice principal,
                            const struct acl_client *client, struct verdict *verdict)
{
    struct acl_entries entries = node->resource.entries;
    size_t low = 0, high = entries.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (slice_compare(entries.items[middle].principal, principal) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i < entries.count && slice_equal(entries.items[i].principal, principal);
         i++) {
        const struct rule *rule = &node->rules[i];
        bool denies = entries.items[i].permission == ACL_DENY;
        bool same_host = rule->has_address && IN6_ARE_ADDR_EQUAL(&rule->address, &client->address);

        if (rule->any_host || (client->has_address ? same_host : denies))
            *(denies ? &verdict->denied : &verdict->allowed) |= rule->operations;
    }
}

static void weigh(const struct acl_set *set, size_t slot, const struct acl_client *client,
                  struct verdict *verdict)
{
    if (slot == NO_SLOT)
        return;
    const struct node *node = set->slots[slot].node;

    verdict->found = true;
    if (node->resource.unreadable)
        verdict->denied = EVERY_OPERATION;
    weigh_principal(node, client->principal, client, verdict);
    weigh_principal(node, slice_of(PRINCIPAL_ANYONE), client, verdict);
}

static void weigh_prefixes(const struct acl_set *set, enum acl_type type, struct slice name,
                           const struct acl_client *client, struct verdict *verdict)
{
    size_t nearest = slot_up_to(set, &(struct acl_pattern){type, ACL_PREFIXED, name});

    for (size_t slot = longest_prefix(set, nearest, type, name); slot != NO_SLOT;
         slot = set->slots[slot].shorter)
        weigh(set, slot, client, verdict);
}

static uint32_t permitted(const struct acl_set *set, const struct acl_client *client,
                          enum acl_type type, struct slice name)
{
    struct verdict verdict = {0};

    INVARIANT(type >= ACL_TOPIC && type < ACL_TYPE_END);
    if (client->is_super_user)
        return EVERY_OPERATION;
    weigh(set, set->wildcards[type], client, &verdict);
    weigh(set, slot_of_literal(set, type, name), client, &verdict);
    weigh_prefixes(set, type, name, client, &verdict);
    if (!verdict.found)
        return client->allowed_if_no_acl ? EVERY_OPERATION : 0;

    /* Only permissions imply others, and they do so even when they are themselves denied. */
    if (verdict.allowed & (BIT(ACL_READ) | BIT(ACL_WRITE) | BIT(ACL_DELETE) | BIT(ACL_ALTER)))
        verdict.allowed |= BIT(ACL_DESCRIBE);
    if (verdict.allowed & BIT(ACL_ALTER_CONFIGS))
        verdict.allowed |= BIT(ACL_DESCRIBE_CONFIGS);
    return verdict.allowed & ~verdict.denied;
}

bool acl_allows(const struct acl_set *set, const struct acl_client *client,
                enum acl_operation operation, enum acl_type type, struct slice name)
{
    INVARIANT(operation > ACL_ALL && operation < ACL_OPERATION_END);
    return (permitted(set, client, type, name) & BIT(operation)) != 0;
}

int32_t acl_authorized_operations(const struct acl_set *set, const struct acl_client *client,
                                  enum acl_type type, struct slice name)
{
    return (int32_t)(permitted(set, client, type, name) & operations_of[type]);
}

int32_t acl_all_operations(enum acl_type type)
{
    return (int32_t)operations_of[type];
}

bool acl_allows_some(const struct acl_set *set, const struct acl_client *client,
                     enum acl_operation operation, enum acl_type type)
{
    struct verdict everywhere = {0};

    INVARIANT(type >= ACL_TOPIC && type < ACL_TYPE_END);
    INVARIANT(operation > ACL_ALL && operation < ACL_OPERATION_END);
    if (client->is_super_user)
        return true;
    weigh(set, set->wildcards[type], client, &everywhere);
    if (everywhere.denied & BIT(operation))
        return false;
    if (client->allowed_if_no_acl || everywhere.allowed & BIT(operation))
        return true;

    for (size_t slot = 0; slot < set->count; slot++) {
        struct verdict verdict = {0};

        if (pattern_at(set, slot)->type == type)
            weigh(set, slot, client, &verdict);
        if (!(verdict.allowed & BIT(operation)))
            continue;
        weigh_prefixes(set, type, pattern_at(set, slot)->name, client, &verdict);
        if (!(verdict.denied & BIT(operation)))
            return true;
    }
    return false;
}

static struct acl_resource copy_resource(struct acl_pattern pattern, struct acl_entries entries,
                                         struct arena *arena)
{
    struct acl_entry *copies = arena_memdup(arena, entries.items, entries.count * sizeof *copies);

    pattern.name = arena_copy(arena, pattern.name);
    for (size_t i = 0; i < entries.count; i++) {
        copies[i].principal = arena_copy(arena, copies[i].principal);
        copies[i].host = arena_copy(arena, copies[i].host);
    }
    return (struct acl_resource){.pattern = pattern, .entries = {copies, entries.count}};
}

struct acl_resources acl_set_find(const struct acl_set *set, const struct acl_filter *filter,
                                  struct arena *arena)
{
    VEC(struct acl_resource) found = {0};

    for (size_t slot = 0; slot < set->count; slot++) {
        const struct acl_resource *resource = &set->slots[slot].node->resource;

        if (!acl_filter_matches_pattern(filter, &resource->pattern))
            continue;
        struct acl_entries entries = acl_entries_matching(resource->entries, filter, arena);
        if (entries.count > 0)
            VEC_PUSH(found, copy_resource(resource->pattern, entries, arena));
    }
    struct acl_resources result = {
        arena_memdup(arena, found.items, found.count * sizeof *found.items), found.count};
    VEC_FREE(found);
    return result;
}

#include "common/zk/acl_znodes.h"

#include "common/auth/principal.h"
#include "common/zk/json.h"

/* Notices spell a type differently from paths. */
static const char *const notice_types[ACL_TYPE_END] = {
    [ACL_TOPIC] = "TOPIC",
    [ACL_GROUP] = "GROUP",
    [ACL_CLUSTER] = "CLUSTER",
    [ACL_TRANSACTIONAL_ID] = "TRANSACTIONAL_ID",
    [ACL_DELEGATION_TOKEN] = "DELEGATION_TOKEN",
    [ACL_USER] = "USER",
};

const char *const *acl_base_paths(struct arena *arena, size_t *count)
{
    static const char *const roots[] = {PATH_ACLS, PATH_EXTENDED_ACLS, PATH_PREFIXED_ACLS,
                                        PATH_ACL_CHANGES, PATH_EXTENDED_ACL_CHANGES};
    const char **paths =
        arena_array(arena, ARRAY_LEN(roots) + 2 * ARRAY_LEN(notice_types), sizeof *paths);

    memcpy(paths, roots, sizeof roots);
    *count = ARRAY_LEN(roots);
    for (enum acl_type type = ACL_TOPIC; type < ACL_TYPE_END; type++) {
        paths[(*count)++] = path_acl_folder(arena, type, ACL_LITERAL);
        paths[(*count)++] = path_acl_folder(arena, type, ACL_PREFIXED);
    }
    return paths;
}

const char *path_acl_folder(struct arena *arena, enum acl_type type,
                            enum acl_pattern_type pattern_type)
{
    const char *root = pattern_type == ACL_LITERAL ? PATH_ACLS : PATH_PREFIXED_ACLS;

    return (const char *)arena_printf(arena, "%s/%s", root, acl_type_name(type)).data;
}

const char *path_acl(struct arena *arena, const struct acl_pattern *pattern)
{
    const char *folder = path_acl_folder(arena, pattern->type, pattern->pattern_type);

    return (const char *)arena_printf(arena, "%s/%.*s", folder, SLICE_ARGS(pattern->name)).data;
}

static bool is_utf8(struct slice text)
{
    json_t *string = json_stringn((const char *)text.data, text.len);
    bool valid = string != NULL;

    json_decref(string);
    return valid;
}

/* ZooKeeper refuses controls, U+E000 to U+F8FF, and all from U+FFF0. UTF-8 sorts as they do. */
static bool fits_a_znode(struct slice name)
{
    static const char *const refused[][2] = {
        {"/", "0"}, {"\xc2\x80", "\u00a0"}, {"\ue000", "\uf900"}, {"\ufff0", "\xff"}};

    if (!principal_name_is_valid(name) || !is_utf8(name) || slice_is(name, ".") ||
        slice_is(name, ".."))
        return false;
    for (; name.len > 0; name.data++, name.len--)
        for (size_t i = 0; i < ARRAY_LEN(refused); i++)
            if (slice_compare(name, slice_of(refused[i][0])) >= 0 &&
                slice_compare(name, slice_of(refused[i][1])) < 0)
                return false;
    return true;
}

static bool check_pattern(const struct acl_pattern *pattern, struct error *err)
{
    return acl_pattern_check(pattern, err) &&
           (fits_a_znode(pattern->name) ||
            malformed(err, "the resource's name has a slash, or cannot otherwise be a znode's; "
                           "use a prefixed ACL on the start of it"));
}

bool acl_znode_check(const struct acl_pattern *pattern, const struct acl_entry *entry,
                     struct error *err)
{
    if (!check_pattern(pattern, err) || !acl_entry_check(entry, err))
        return false;
    if (pattern->type == ACL_CLUSTER && !slice_is(pattern->name, ACL_CLUSTER_NAME))
        return malformed(err, "the cluster's only name is " ACL_CLUSTER_NAME);
    return (is_utf8(entry->principal) && is_utf8(entry->host)) ||
           malformed(err, "the principal or the host is not UTF-8");
}

static struct slice text_at(const json_t *object, const char *key)
{
    return znode_json_text(json_object_get(object, key));
}

static bool check_version(const json_t *root, struct error *err)
{
    return json_integer_value(json_object_get(root, "version")) == 1 ||
           malformed(err, "its \"version\" is not 1");
}

static bool read_entries(const json_t *list, struct arena *arena, struct acl_entries *out,
                         struct error *err)
{
    struct acl_entry *entries = arena_array(arena, json_array_size(list), sizeof *entries);
    const json_t *item;
    size_t i;

    if (!json_is_array(list))
        return malformed(err, "it has no \"acls\" array");
    json_array_foreach(list, i, item) {
        entries[i] =
            (struct acl_entry){.principal = arena_copy(arena, text_at(item, "principal")),
                               .host = arena_copy(arena, text_at(item, "host")),
                               .operation = acl_operation_parse(text_at(item, "operation")),
                               .permission = acl_permission_parse(text_at(item, "permissionType"))};
        if (!acl_entry_check(&entries[i], err)) {
            error_prefix(err, "entry %zu", i + 1);
            return false;
        }
    }
    *out = (struct acl_entries){entries, json_array_size(list)};
    return true;
}

bool acl_znode_decode(const struct acl_pattern *pattern, struct slice data, struct arena *arena,
                      struct acl_resource *out, struct error *err)
{
    json_t *root = znode_json_parse(data, err);

    *out = (struct acl_resource){.pattern = *pattern};
    out->pattern.name = arena_copy(arena, pattern->name);
    out->unreadable = root == NULL || !check_version(root, err) ||
                      !read_entries(json_object_get(root, "acls"), arena, &out->entries, err);
    json_decref(root);
    return !out->unreadable;
}

bool acl_znode_encode(struct acl_entries entries, struct arena *arena, struct slice *out,
                      struct error *err)
{
    json_t *list = json_array();

    EACH(entry, entries) {
        json_t *item = json_pack(
            "{ss# ss ss ss#}", "principal", entry->principal.data, (int)entry->principal.len,
            "permissionType", acl_permission_name(entry->permission), "operation",
            acl_operation_name(entry->operation), "host", entry->host.data, (int)entry->host.len);
        INVARIANT(json_array_append_new(list, item) == 0);
    }
    *out = znode_json_finish(json_pack("{si so}", "version", 1, "acls", list), arena);
    return out->len <= ACL_ZNODE_MAX_BYTES ||
           malformed(err, "%zu ACLs on one resource are more than a znode holds; delete some",
                     entries.count);
}

struct acl_notice acl_notice_encode(const struct acl_pattern *pattern, struct arena *arena)
{
    const char *type = notice_types[pattern->type];

    if (pattern->pattern_type == ACL_LITERAL)
        return (struct acl_notice){PATH_ACL_CHANGES "/" NAME_ACL_CHANGE,
                                   arena_printf(arena, "%s:%.*s", type, SLICE_ARGS(pattern->name))};
    json_t *root = json_pack("{si ss ss# ss}", "version", 1, "resourceType", type, "name",
                             pattern->name.data, (int)pattern->name.len, "patternType", "PREFIXED");
    return (struct acl_notice){PATH_EXTENDED_ACL_CHANGES "/" NAME_ACL_CHANGE,
                               znode_json_finish(root, arena)};
}

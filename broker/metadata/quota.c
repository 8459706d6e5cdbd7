#include "broker/metadata/quota.h"

#include "common/base/buffer.h"
#include "common/protocol/codec.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#define invalid(err, ...) fail(err, ERR_INVALID_REQUEST, __VA_ARGS__)

#define TYPE_IP "ip"
#define NAME_DEFAULT "<default>"

/* Java's Long.MAX_VALUE, as a double rounds it. */
#define BYTE_RATE_MAX 0x1p63

static const char *const keys[QUOTA_KIND_COUNT] = {
    [QUOTA_PRODUCE] = "producer_byte_rate",
    [QUOTA_FETCH] = "consumer_byte_rate",
    [QUOTA_REQUEST] = "request_percentage",
};

static const struct quota_entity nobody = {{.scope = QUOTA_ABSENT}, {.scope = QUOTA_ABSENT}};

const char *quota_key(enum quota_kind kind)
{
    return keys[kind];
}

double quota_from_bits(int64_t bits)
{
    double value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

int64_t quota_to_bits(double value)
{
    int64_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits;
}

bool quota_name_check(struct slice name, struct error *err)
{
    if (name.len == 0 || slice_is(name, ".") || slice_is(name, ".."))
        return invalid(err, "a user or client id cannot be empty, '.' or '..'");
    return true;
}

static void append_part(struct buffer *path, const char *folder, struct quota_name name)
{
    if (name.scope == QUOTA_ABSENT)
        return;
    buffer_printf(path, "%s%s/%s", path->len > 0 ? "/" : "", folder,
                  name.scope == QUOTA_DEFAULT ? NAME_DEFAULT : "");
    for (size_t i = 0; i < name.text.len; i++) {
        uint8_t c = name.text.data[i];

        if (isalnum(c) || c == '.' || c == '-' || c == '_')
            buffer_append(path, &c, 1);
        else
            buffer_printf(path, "%%%02X", c);
    }
}

const char *quota_entity_path(const struct quota_entity *entity, struct arena *arena)
{
    struct buffer path = {0};

    append_part(&path, "users", entity->user);
    append_part(&path, "clients", entity->client_id);
    struct slice copy = arena_copy(arena, buffer_slice(&path));
    buffer_free(&path);
    return (const char *)copy.data;
}

static struct quota_name take_part(const char **path, const char *folder, struct arena *arena)
{
    if (strncmp(*path, folder, strlen(folder)) != 0)
        return (struct quota_name){.scope = QUOTA_ABSENT};
    const char *from = *path + strlen(folder);
    size_t len = strcspn(from, "/"), used = 0;
    uint8_t *text = arena_alloc(arena, len + 1);

    *path = from + len + (from[len] == '/');
    if (slice_is((struct slice){(const uint8_t *)from, len}, NAME_DEFAULT))
        return (struct quota_name){.scope = QUOTA_DEFAULT};
    for (size_t i = 0; i < len; i++) {
        if (from[i] == '%' && isxdigit((uint8_t)from[i + 1]) && isxdigit((uint8_t)from[i + 2])) {
            text[used++] = (uint8_t)strtoul((char[]){from[i + 1], from[i + 2], '\0'}, NULL, 16);
            i += 2;
        } else {
            text[used++] = (uint8_t)from[i];
        }
    }
    return (struct quota_name){QUOTA_NAMED, {text, used}};
}

static bool check_entity(const struct quota_entity *entity, struct error *err)
{
    if (entity->user.scope == QUOTA_ABSENT && entity->client_id.scope == QUOTA_ABSENT)
        return invalid(err, "a quota needs a user, a client id or both");
    return (entity->user.scope != QUOTA_NAMED || quota_name_check(entity->user.text, err)) &&
           (entity->client_id.scope != QUOTA_NAMED ||
            quota_name_check(entity->client_id.text, err));
}

bool quota_entity_parse(const char *path, struct arena *arena, struct quota_entity *out,
                        struct error *err)
{
    const char *rest = path;

    out->user = take_part(&rest, "users/", arena);
    out->client_id = take_part(&rest, "clients/", arena);
    if (!check_entity(out, err))
        return false;
    const char *proper = quota_entity_path(out, arena);
    return strcmp(proper, path) == 0 || invalid(err, "it should be spelt %s", proper);
}

static bool check_limit(enum quota_kind kind, double limit, struct error *err)
{
    if (!isfinite(limit) || limit <= 0)
        return invalid(err, "%s must be a number above 0; for no limit, remove it", keys[kind]);
    if (kind == QUOTA_REQUEST || limit == BYTE_RATE_MAX ||
        (limit < BYTE_RATE_MAX && limit == (double)(int64_t)limit))
        return true;
    return invalid(err, "%s must be a whole number of bytes that fits in 63 bits", keys[kind]);
}

bool quota_limits_read(const struct overrides *stored, double limits[QUOTA_KIND_COUNT],
                       struct error *err)
{
    bool ok = true;

    for (enum quota_kind kind = 0; kind < QUOTA_KIND_COUNT; kind++) {
        const struct override *item = overrides_find(stored, slice_of(keys[kind]));
        char *end;

        if (item == NULL) {
            limits[kind] = 0;
            continue;
        }
        double limit = strtod(item->value ? item->value : "", &end);
        if (item->value == NULL)
            ok = invalid(err, "the value of %s is not a string; put it in quotes", keys[kind]);
        else if (check_limit(kind, end[strspn(end, " ")] == '\0' ? limit : 0, err))
            limits[kind] = limit;
        else
            ok = false;
    }
    return ok;
}

static bool refuse_type(struct slice type, struct error *err)
{
    return invalid(
        err, "quotas by %s are not supported; use " QUOTA_TYPE_USER " or " QUOTA_TYPE_CLIENT_ID,
        slice_is(type, TYPE_IP) ? "IP address" : "that type of entity");
}

bool quota_entity_from_wire(struct quota_entity_part_list parts, struct quota_entity *out,
                            struct error *err)
{
    *out = nobody;
    EACH(part, parts) {
        bool is_user = slice_is(part->entity_type, QUOTA_TYPE_USER);
        struct quota_name *name = is_user ? &out->user : &out->client_id;

        if (!is_user && !slice_is(part->entity_type, QUOTA_TYPE_CLIENT_ID))
            return refuse_type(part->entity_type, err);
        if (name->scope != QUOTA_ABSENT)
            return invalid(err, "the entity has its %.*s twice", SLICE_ARGS(part->entity_type));
        *name = (struct quota_name){part->entity_name.data ? QUOTA_NAMED : QUOTA_DEFAULT,
                                    part->entity_name};
    }
    return check_entity(out, err);
}

static enum quota_kind kind_of(struct slice key)
{
    enum quota_kind kind = 0;

    while (kind < QUOTA_KIND_COUNT && !slice_is(key, keys[kind]))
        kind++;
    return kind;
}

struct quota_text quota_format(double limit)
{
    struct quota_text out;

    if (limit == BYTE_RATE_MAX) {
        snprintf(out.text, sizeof out.text, "%lld", (long long)INT64_MAX);
    } else if (limit > 0 && limit < BYTE_RATE_MAX && limit == (double)(int64_t)limit) {
        snprintf(out.text, sizeof out.text, "%lld", (long long)limit);
    } else {
        /* The short form, where it reads back the same. */
        snprintf(out.text, sizeof out.text, "%.15g", limit);
        if (strtod(out.text, NULL) != limit)
            snprintf(out.text, sizeof out.text, "%.17g", limit);
    }
    return out;
}

bool quota_edits_apply(struct quota_edit_list edits, struct overrides *stored, struct error *err)
{
    EACH(edit, edits) {
        enum quota_kind kind = kind_of(edit->key);

        /* Kafka's other quota may be removed. A SCRAM credential may not: it needs other rights. */
        if (edit->remove && slice_is(edit->key, "controller_mutation_rate"))
            continue;
        if (kind == QUOTA_KIND_COUNT)
            return invalid(err, "that quota is not supported; use %s, %s or %s",
                           keys[QUOTA_PRODUCE], keys[QUOTA_FETCH], keys[QUOTA_REQUEST]);
        if (!edit->remove && !check_limit(kind, quota_from_bits(edit->value_bits), err))
            return false;
    }
    EACH(edit, edits) {
        if (edit->remove)
            overrides_remove(stored, edit->key);
        else
            overrides_set(stored, edit->key,
                          slice_of(quota_format(quota_from_bits(edit->value_bits)).text));
    }
    return true;
}

bool quota_filter_check(const struct describe_client_quotas_request *filter, struct error *err)
{
    size_t users = 0, client_ids = 0, ips = 0;

    EACH(part, filter->components) {
        /* Tools list everything by asking for each type in turn, so "ip" finds nothing, quietly. */
        size_t *count = slice_is(part->entity_type, QUOTA_TYPE_USER)        ? &users
                        : slice_is(part->entity_type, QUOTA_TYPE_CLIENT_ID) ? &client_ids
                        : slice_is(part->entity_type, TYPE_IP)              ? &ips
                                                                            : NULL;
        if (count == NULL)
            return fail(err, part->entity_type.len ? ERR_UNSUPPORTED_VERSION : ERR_INVALID_REQUEST,
                        "no quota is by that type of entity; use " QUOTA_TYPE_USER
                        " or " QUOTA_TYPE_CLIENT_ID);
        if (++*count > 1)
            return invalid(err, "the filter has its %.*s twice", SLICE_ARGS(part->entity_type));
        if (part->match_type < QUOTA_MATCH_EXACT || part->match_type > QUOTA_MATCH_SPECIFIED ||
            (part->match_type == QUOTA_MATCH_EXACT && part->match.data == NULL))
            return invalid(err, "the filter's match type is unknown, or lacks its name");
    }
    return ips == 0 || users + client_ids == 0 ||
           invalid(err, "a filter on " TYPE_IP " cannot have a user or a client id too");
}

bool quota_filter_matches(const struct describe_client_quotas_request *filter,
                          const struct quota_entity *entity)
{
    EACH(part, filter->components) {
        struct quota_name name =
            slice_is(part->entity_type, QUOTA_TYPE_USER) ? entity->user : entity->client_id;

        if (slice_is(part->entity_type, TYPE_IP) || name.scope == QUOTA_ABSENT ||
            (part->match_type == QUOTA_MATCH_DEFAULT && name.scope != QUOTA_DEFAULT) ||
            (part->match_type == QUOTA_MATCH_EXACT &&
             (name.scope != QUOTA_NAMED || !slice_equal(name.text, part->match))))
            return false;
    }
    bool is_pair = entity->user.scope != QUOTA_ABSENT && entity->client_id.scope != QUOTA_ABSENT;
    return !filter->strict || filter->components.count == (is_pair ? 2 : 1);
}

static void describe_part(struct quota_entity_part_list *parts, const char *type,
                          struct quota_name name, struct arena *arena)
{
    if (name.scope != QUOTA_ABSENT)
        parts->items[parts->count++] = (struct quota_entity_part){
            slice_of(type),
            name.scope == QUOTA_NAMED ? arena_copy(arena, name.text) : slice_of(NULL)};
}

struct described_quota quota_to_wire(const struct quota *quota, struct arena *arena)
{
    struct described_quota out = {MESSAGE_LIST(arena, quota_entity_part, 2),
                                  MESSAGE_LIST(arena, described_quota_value, QUOTA_KIND_COUNT)};

    out.entity.count = out.values.count = 0;
    describe_part(&out.entity, QUOTA_TYPE_USER, quota->entity.user, arena);
    describe_part(&out.entity, QUOTA_TYPE_CLIENT_ID, quota->entity.client_id, arena);
    for (enum quota_kind kind = 0; kind < QUOTA_KIND_COUNT; kind++)
        if (quota->limits[kind] > 0)
            out.values.items[out.values.count++] = (struct described_quota_value){
                slice_of(keys[kind]), quota_to_bits(quota->limits[kind])};
    return out;
}

#include "broker/metadata/quota_set.h"

#include "common/base/buffer.h"

#include <openssl/sha.h>
#include <stdatomic.h>

struct quota_set {
    atomic_size_t references;
    struct arena arena;
    struct quota *items; /* Sorted by entity. */
    size_t count;
};

/* A quota, and how recent it is. */
struct candidate {
    const struct quota *quota;
    size_t order;
};

static int compare_names(struct quota_name a, struct quota_name b)
{
    return a.scope != b.scope ? (int)a.scope - (int)b.scope : slice_compare(a.text, b.text);
}

static int compare_quotas(const void *left, const void *right)
{
    const struct quota *a = left, *b = right;
    int order = compare_names(a->entity.user, b->entity.user);

    return order != 0 ? order : compare_names(a->entity.client_id, b->entity.client_id);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = compare_quotas(a->quota, b->quota);

    return order != 0 ? order : (a->order > b->order) - (a->order < b->order);
}

static bool has_limit(const struct quota *quota)
{
    for (enum quota_kind kind = 0; kind < QUOTA_KIND_COUNT; kind++)
        if (quota->limits[kind] > 0)
            return true;
    return false;
}

struct quota_set *quota_set_update(const struct quota_set *old, const struct quota *changes,
                                   size_t count)
{
    size_t old_count = old ? old->count : 0, total = old_count + count;
    struct candidate *all = xcalloc(total + 1, sizeof *all);
    struct quota_set *set = xcalloc(1, sizeof *set);

    for (size_t i = 0; i < total; i++)
        all[i] = (struct candidate){i < old_count ? &old->items[i] : &changes[i - old_count], i};
    qsort(all, total, sizeof *all, compare_candidates);

    set->references = 1;
    set->items = arena_array(&set->arena, total, sizeof *set->items);
    for (size_t i = 0; i < total; i++) {
        struct quota quota = *all[i].quota;

        if (!has_limit(&quota) || (i + 1 < total && compare_quotas(&quota, all[i + 1].quota) == 0))
            continue;
        quota.entity.user.text = arena_copy(&set->arena, quota.entity.user.text);
        quota.entity.client_id.text = arena_copy(&set->arena, quota.entity.client_id.text);
        set->items[set->count++] = quota;
    }
    free(all);
    return set;
}

struct quota_set *quota_set_retain(struct quota_set *set)
{
    set->references++;
    return set;
}

void quota_set_release(struct quota_set *set)
{
    if (set == NULL || --set->references > 0)
        return;
    arena_free(&set->arena);
    free(set);
}

size_t quota_set_count(const struct quota_set *set)
{
    return set->count;
}

const struct quota *quota_set_get(const struct quota_set *set, const struct quota_entity *entity)
{
    return bsearch(&(struct quota){.entity = *entity}, set->items, set->count, sizeof *set->items,
                   compare_quotas);
}

static void append_identity(struct buffer *out, enum quota_scope scope, struct slice name)
{
    if (scope != QUOTA_ABSENT) {
        buffer_printf(out, "%zu:", name.len);
        buffer_append(out, name.data, name.len);
    }
    buffer_append(out, "/", 1);
}

/* A digest: clients choose their ids, and must not be able to run up another's account. */
static uint64_t account_of(const struct quota_entity *entity, enum quota_kind kind,
                           struct slice user, struct slice client_id)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    struct buffer identity = {0};
    uint64_t account;

    buffer_printf(&identity, "%s/", quota_key(kind));
    append_identity(&identity, entity->user.scope, user);
    append_identity(&identity, entity->client_id.scope, client_id);
    INVARIANT(SHA256(identity.data, identity.len, digest));
    buffer_free(&identity);
    memcpy(&account, digest, sizeof account);
    return account;
}

static struct quota_name name_in(enum quota_scope scope, struct slice text)
{
    return (struct quota_name){scope, scope == QUOTA_NAMED ? text : SLICE_EMPTY};
}

struct quota_terms quota_set_terms(const struct quota_set *set, struct slice user,
                                   struct slice client_id)
{
    struct quota_terms terms = {0};

    for (enum quota_scope by_user = QUOTA_NAMED; by_user <= QUOTA_ABSENT; by_user++) {
        for (enum quota_scope by_id = QUOTA_NAMED; by_id <= QUOTA_ABSENT; by_id++) {
            struct quota_entity entity = {name_in(by_user, user), name_in(by_id, client_id)};
            const struct quota *quota = quota_set_get(set, &entity);

            for (enum quota_kind kind = 0; quota != NULL && kind < QUOTA_KIND_COUNT; kind++) {
                if (terms.limits[kind] == 0 && quota->limits[kind] > 0) {
                    terms.limits[kind] = quota->limits[kind];
                    terms.accounts[kind] = account_of(&entity, kind, user, client_id);
                }
            }
        }
    }
    return terms;
}

bool quota_set_describe(const struct quota_set *set,
                        const struct describe_client_quotas_request *filter, struct arena *arena,
                        struct described_quota_list *out, struct error *err)
{
    if (!quota_filter_check(filter, err))
        return false;
    *out = (struct described_quota_list){arena_array(arena, set->count, sizeof *out->items), 0};
    EACH(quota, *set)
        if (quota_filter_matches(filter, &quota->entity))
            out->items[out->count++] = quota_to_wire(quota, arena);
    return true;
}

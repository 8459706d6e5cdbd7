/* client_settings.c - A table of znodes by path, and a queue of those to read again.
 *
 * A folder's listing only adds entries. Each entry has a watch of its own, by which it learns that
 * it is gone.
 */
#include "broker/metadata/client_settings.h"

#include "broker/metadata/credentials.h"
#include "broker/metadata/quotas.h"
#include "common/base/containers.h"
#include "common/base/logging.h"
#include "common/zk/paths.h"
#include "common/zk/session.h"
#include "common/zk/stored_settings.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

enum {
    /* After a reconnection all are read again. In slices, a failover can get in between. */
    READS_MAX = 256,
    NOT_READ = -1,
};

struct entry {
    char *path;
    bool is_folder;
    int64_t zxid; /* Of the value last read. */
    double limits[QUOTA_KIND_COUNT];
    struct entry *prev, *next; /* `prev` is NULL unless it is stale. */
    UT_hash_handle hh;
};

struct client_settings {
    struct node *node;
    struct zk_scope *scope;
    void (*loaded)(void *context); /* NULL once it has run. */
    void *context;

    struct entry *entries;
    struct entry *stale;
    struct task read_stale;
    struct zk_read reads[READS_MAX];
    size_t read_count;
    struct arena read_paths;

    VEC(struct quota) changes; /* Yet to be published. */
    struct arena scratch;      /* Lasts until then. */
    int32_t keyless_version;   /* Of /config/users, if it has no decoy key; or else NOT_READ. */
};

static struct entry *find(const struct client_settings *settings, const char *path)
{
    struct entry *entry;

    HASH_FIND_STR(settings->entries, path, entry);
    return entry;
}

static void mark_stale(struct client_settings *settings, struct entry *entry)
{
    if (entry->prev != NULL)
        return;
    DL_APPEND(settings->stale, entry);
    loop_post(settings->node->control, &settings->read_stale);
}

static void unmark_stale(struct client_settings *settings, struct entry *entry)
{
    if (entry->prev == NULL)
        return;
    INVARIANT(settings->stale != NULL);
    DL_DELETE(settings->stale, entry);
    entry->prev = NULL;
}

static struct entry *follow(struct client_settings *settings, const char *path, bool is_folder)
{
    struct entry *entry = find(settings, path);

    if (entry == NULL) {
        entry = xmalloc(sizeof *entry);
        *entry = (struct entry){.path = xstrdup(path), .is_folder = is_folder, .zxid = NOT_READ};
        HASH_ADD_KEYPTR(hh, settings->entries, entry->path, strlen(path), entry);
        mark_stale(settings, entry);
    }
    return entry;
}

/* Takes NULL. */
static void drop(struct client_settings *settings, struct entry *entry)
{
    if (entry == NULL)
        return;
    unmark_stale(settings, entry);
    HASH_DEL(settings->entries, entry);
    free(entry->path);
    free(entry);
}

/* The decoy key ------------------------------------------------------------------------------- */

/* It is the digest of the value of /config/users, which Kafka neither sets nor reads. */
static void take_decoy_key(struct client_settings *settings, const struct znode *node)
{
    struct decoy_key key = {.len = SHA256_DIGEST_LENGTH};

    settings->keyless_version =
        node->status == ZK_OK && node->data.len == 0 ? node->version : NOT_READ;
    if (node->data.len == 0)
        return;
    INVARIANT(SHA256(node->data.data, node->data.len, key.bytes));
    credentials_set_decoy_key(settings->node->credentials, &key);
}

/* The watch brings whichever key was written first, and a reconnection brings another try. */
static void on_key_offered(void *context, struct zk_outcome outcome)
{
    (void)context;
    if (outcome.status == ZK_DENIED)
        LOG_WARN("cannot store a key in " PATH_USER_CONFIGS ": %s; until then, asking two brokers "
                 "shows whether a SCRAM user exists",
                 zk_status_text(outcome.status));
}

/* Not before there is a user, whose existence it would hide. */
static void offer_decoy_key(struct client_settings *settings)
{
    if (settings->keyless_version == NOT_READ || credentials_are_empty(settings->node->credentials))
        return;

    struct scram_salt random = scram_salt_random();
    struct zk_op op = {.kind = ZK_SET,
                       .path = PATH_USER_CONFIGS,
                       .data = arena_printf(&settings->scratch, "{\"scram_decoy_key\":\"%.*s\"}",
                                            SLICE_ARGS(SCRAM_SLICE(random))),
                       .version = settings->keyless_version};

    settings->keyless_version = NOT_READ;
    zk_write(settings->scope, &op, 1, on_key_offered);
}

/* Users and clients --------------------------------------------------------------------------- */

/* `stored` is NULL if the znode cannot be read. */
static void take_credentials(struct client_settings *settings, const struct entry *entry,
                             struct slice user, const struct overrides *stored)
{
    struct user_credentials credentials;
    struct error err;

    if (!user_credentials_read(stored, &credentials, &err))
        LOG_WARN("ignoring what is unusable in %s: %s", entry->path, err.message);
    credentials_set(settings->node->credentials, user, &credentials);
    OPENSSL_cleanse(&credentials, sizeof credentials);
}

static void take_limits(struct client_settings *settings, struct entry *entry,
                        const struct quota_entity *entity, const struct overrides *stored)
{
    struct quota quota = {.entity = *entity};
    bool changed = false;
    struct error err;

    memcpy(quota.limits, entry->limits, sizeof quota.limits);
    if (!quota_limits_read(stored, quota.limits, &err))
        LOG_WARN("ignoring what is unusable in %s: %s", entry->path, err.message);
    for (enum quota_kind kind = 0; kind < QUOTA_KIND_COUNT; kind++) {
        changed |= entry->limits[kind] != quota.limits[kind];
        entry->limits[kind] = quota.limits[kind];
    }
    if (changed)
        VEC_PUSH(settings->changes, quota);
}

static void take_entity(struct client_settings *settings, struct entry *entry,
                        const struct quota_entity *entity, const struct znode *node)
{
    bool is_user = entity->client_id.scope == QUOTA_ABSENT;
    bool was_read = node->status == ZK_OK || node->status == ZK_NO_NODE;
    struct overrides stored = {0};
    struct error err;

    /* The parser's own message may quote a credential. */
    if (was_read && settings_znode_decode(node->data, &stored, &err))
        take_limits(settings, entry, entity, &stored);
    else
        LOG_WARN("ignoring %s: %s; the last good quotas hold%s", entry->path,
                 was_read ? "it is not JSON with a \"config\" object"
                          : zk_status_text(node->status),
                 is_user ? ", and the user cannot log in with SCRAM" : "");
    if (is_user && entity->user.scope == QUOTA_NAMED)
        take_credentials(settings, entry, entity->user.text, &stored);
    overrides_free(&stored);

    if (!is_user)
        return;
    const char *clients = path_child(&settings->scratch, entry->path, "clients");
    if (node->status == ZK_NO_NODE)
        drop(settings, find(settings, clients));
    else
        follow(settings, clients, true);
}

static void take_value(struct client_settings *settings, struct entry *entry,
                       const struct znode *node)
{
    struct quota_entity entity;
    struct error err;

    if (node->status == ZK_OK && node->modified_zxid == entry->zxid)
        return;
    entry->zxid = node->status == ZK_OK ? node->modified_zxid : NOT_READ;
    if (quota_entity_parse(entry->path + strlen(PATH_CONFIG "/"), &settings->scratch, &entity,
                           &err))
        take_entity(settings, entry, &entity, node);
    else if (node->status != ZK_NO_NODE)
        LOG_WARN("ignoring %s: %s", entry->path, err.message);
    if (node->status == ZK_NO_NODE)
        drop(settings, entry);
}

static void take_listing(struct client_settings *settings, const char *path,
                         const struct znode *node)
{
    if (node->status != ZK_OK && node->status != ZK_NO_NODE)
        LOG_WARN("cannot list %s, so its users and quotas are unknown: %s", path,
                 zk_status_text(node->status));
    EACH(name, node->children)
        follow(settings, path_child(&settings->scratch, path, *name), false);
}

static void publish(struct client_settings *settings)
{
    if (settings->changes.count > 0)
        quotas_update(settings->node->quotas, settings->changes.items, settings->changes.count);
    VEC_FREE(settings->changes);
    offer_decoy_key(settings);
    arena_free(&settings->scratch);
}

void client_settings_note(struct client_settings *settings, const char *path,
                          const struct znode *node)
{
    /* One that is missing may not have been followed, and then has nothing to undo. */
    struct entry *entry =
        node->status == ZK_NO_NODE ? find(settings, path) : follow(settings, path, false);

    if (entry != NULL)
        take_value(settings, entry, node);
    publish(settings);
}

/* Reading ------------------------------------------------------------------------------------- */

static void on_read(void *context, const struct znode *nodes)
{
    struct client_settings *settings = context;

    for (size_t i = 0; i < settings->read_count; i++) {
        const struct zk_read *read = &settings->reads[i];
        struct entry *entry = find(settings, read->path);

        if (entry == NULL)
            continue;
        if (read->children)
            take_listing(settings, read->path, &nodes[i]);
        else if (entry->is_folder)
            take_decoy_key(settings, &nodes[i]);
        else
            take_value(settings, entry, &nodes[i]);
    }
    publish(settings);
    settings->read_count = 0;
    arena_free(&settings->read_paths);

    if (settings->stale != NULL) {
        loop_post(settings->node->control, &settings->read_stale);
    } else if (settings->loaded != NULL) {
        settings->loaded(settings->context);
        settings->loaded = NULL;
    }
}

static void read_stale(struct task *task)
{
    struct client_settings *settings = CONTAINER_OF(task, struct client_settings, read_stale);

    if (settings->read_count > 0)
        return;
    while (settings->stale != NULL && settings->read_count + 2 <= READS_MAX) {
        struct entry *entry = settings->stale;
        const char *path =
            (const char *)arena_copy(&settings->read_paths, slice_of(entry->path)).data;

        settings->reads[settings->read_count++] =
            (struct zk_read){.path = path, .children = entry->is_folder, .watch = true};
        if (strcmp(path, PATH_USER_CONFIGS) == 0)
            settings->reads[settings->read_count++] = (struct zk_read){.path = path};
        unmark_stale(settings, entry);
    }
    if (settings->read_count > 0)
        zk_read_fresh(settings->scope, settings->reads, settings->read_count, on_read);
}

static void on_changed(void *context, const char *path)
{
    struct client_settings *settings = context;
    struct entry *entry = path != NULL ? find(settings, path) : NULL;

    if (entry != NULL)
        mark_stale(settings, entry);
    for (entry = settings->entries; path == NULL && entry != NULL; entry = entry->hh.next)
        mark_stale(settings, entry);
}

static void on_closing(void *context)
{
    struct client_settings *settings = context;

    zk_scope_free(settings->scope);
    loop_cancel(settings->node->control, &settings->read_stale);
    while (settings->entries != NULL)
        drop(settings, settings->entries);
    arena_free(&settings->read_paths);
    free(settings);
}

struct client_settings *client_settings_follow(struct node *node, void (*loaded)(void *context),
                                               void *context)
{
    static const struct zk_listener listener = {.changed = on_changed, .closing = on_closing};
    struct client_settings *settings = xmalloc(sizeof *settings);

    *settings = (struct client_settings){.node = node,
                                         .loaded = loaded,
                                         .context = context,
                                         .read_stale.run = read_stale,
                                         .keyless_version = NOT_READ};
    settings->scope = zk_scope_new(node->zk, &listener, settings);
    follow(settings, PATH_USER_CONFIGS, true);
    follow(settings, PATH_CLIENT_CONFIGS, true);
    return settings;
}

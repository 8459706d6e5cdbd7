/* credentials.c - A table by user, behind a mutex. */
#include "broker/metadata/credentials.h"

#include "common/auth/secret.h"
#include "common/base/containers.h"

#include <openssl/rand.h>
#include <pthread.h>

struct user {
    struct user_credentials credentials;
    UT_hash_handle hh;
    size_t name_len;
    uint8_t name[];
};

struct credentials {
    pthread_mutex_t mutex;
    struct user *users;
    struct decoy_key decoy_key;
};

bool user_credentials_read(const struct overrides *stored, struct user_credentials *out,
                           struct error *err)
{
    bool ok = true;

    *out = (struct user_credentials){0};
    EACH_SCRAM_MECHANISM(mechanism) {
        const struct override *item =
            overrides_find(stored, slice_of(sasl_mechanism_name(mechanism)));

        if (item != NULL)
            ok &= scram_credential_parse(mechanism, slice_of(item->value ? item->value : ""),
                                         &out->of[mechanism], err);
    }
    return ok;
}

void user_credential_store(enum sasl_mechanism mechanism, const struct scram_credential *credential,
                           struct overrides *stored)
{
    char *text = scram_credential_format(credential);

    overrides_set(stored, slice_of(sasl_mechanism_name(mechanism)), slice_of(text));
    secret_free_text(text);
}

struct credentials *credentials_new(void)
{
    struct credentials *credentials = xcalloc(1, sizeof *credentials);

    pthread_mutex_init(&credentials->mutex, NULL);
    return credentials;
}

static struct user *find(const struct credentials *credentials, struct slice name)
{
    struct user *user = NULL;

    if (name.len > 0)
        HASH_FIND(hh, credentials->users, name.data, name.len, user);
    return user;
}

static void forget(struct credentials *credentials, struct user *user)
{
    HASH_DEL(credentials->users, user);
    OPENSSL_cleanse(&user->credentials, sizeof user->credentials);
    free(user);
}

void credentials_free(struct credentials *credentials)
{
    if (credentials == NULL)
        return;
    while (credentials->users != NULL)
        forget(credentials, credentials->users);
    pthread_mutex_destroy(&credentials->mutex);
    OPENSSL_cleanse(&credentials->decoy_key, sizeof credentials->decoy_key);
    free(credentials);
}

bool credentials_find(void *credentials, enum sasl_mechanism mechanism, struct slice user,
                      struct scram_credential *out)
{
    struct credentials *all = credentials;

    pthread_mutex_lock(&all->mutex);
    const struct user *found = find(all, user);
    bool known = found != NULL && found->credentials.of[mechanism].iterations > 0;
    if (known)
        *out = found->credentials.of[mechanism];
    pthread_mutex_unlock(&all->mutex);
    return known;
}

struct decoy_key credentials_decoy_key(struct credentials *credentials)
{
    struct decoy_key *kept = &credentials->decoy_key;

    pthread_mutex_lock(&credentials->mutex);
    if (kept->len == 0) {
        kept->len = sizeof kept->bytes;
        INVARIANT(RAND_bytes(kept->bytes, sizeof kept->bytes) == 1);
    }
    struct decoy_key key = *kept;
    pthread_mutex_unlock(&credentials->mutex);
    return key;
}

void credentials_set_decoy_key(struct credentials *credentials, const struct decoy_key *key)
{
    pthread_mutex_lock(&credentials->mutex);
    credentials->decoy_key = *key;
    pthread_mutex_unlock(&credentials->mutex);
}

bool credentials_are_empty(struct credentials *credentials)
{
    pthread_mutex_lock(&credentials->mutex);
    bool empty = credentials->users == NULL;
    pthread_mutex_unlock(&credentials->mutex);
    return empty;
}

void credentials_set(struct credentials *credentials, struct slice user,
                     const struct user_credentials *value)
{
    bool has_any = false;

    INVARIANT(user.len > 0);
    EACH_SCRAM_MECHANISM(mechanism)
        has_any |= value->of[mechanism].iterations > 0;

    pthread_mutex_lock(&credentials->mutex);
    struct user *entry = find(credentials, user);
    if (entry != NULL)
        forget(credentials, entry);
    if (has_any) {
        entry = xcalloc(1, sizeof *entry + user.len);
        entry->credentials = *value;
        entry->name_len = user.len;
        memcpy(entry->name, user.data, user.len);
        HASH_ADD_KEYPTR(hh, credentials->users, entry->name, user.len, entry);
    }
    pthread_mutex_unlock(&credentials->mutex);
}

static int compare_users(const void *a, const void *b)
{
    return slice_compare(((const struct user_summary *)a)->user,
                         ((const struct user_summary *)b)->user);
}

struct user_summaries credentials_summarize(struct credentials *credentials, struct arena *arena)
{
    pthread_mutex_lock(&credentials->mutex);
    struct user_summaries all = {
        .items = arena_array(arena, HASH_COUNT(credentials->users), sizeof *all.items)};
    for (const struct user *user = credentials->users; user != NULL; user = user->hh.next) {
        struct user_summary *summary = &all.items[all.count++];

        summary->user = arena_copy(arena, (struct slice){user->name, user->name_len});
        EACH_SCRAM_MECHANISM(mechanism)
            summary->iterations[mechanism] = user->credentials.of[mechanism].iterations;
    }
    pthread_mutex_unlock(&credentials->mutex);
    qsort(all.items, all.count, sizeof *all.items, compare_users);
    return all;
}

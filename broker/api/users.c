/* users.c - DescribeUserScramCredentials and AlterUserScramCredentials. */
#include "broker/api/dispatch.h"
#include "broker/api/entity_edits.h"
#include "broker/metadata/credentials.h"
#include "common/auth/principal.h"

#include <openssl/crypto.h>

/* Describing ---------------------------------------------------------------------------------- */

static struct described_scram_user describe(const struct user_summary *summary, struct arena *arena)
{
    struct described_scram_user result = {.user = summary->user};

    result.credentials.items =
        arena_array(arena, SASL_MECHANISM_COUNT, sizeof *result.credentials.items);
    EACH_SCRAM_MECHANISM(mechanism)
        if (summary->iterations[mechanism] > 0)
            result.credentials.items[result.credentials.count++] =
                (struct scram_credential_info){(int8_t)mechanism, summary->iterations[mechanism]};
    return result;
}

static struct described_scram_user undescribed(struct slice user, enum error_code code,
                                               const char *why)
{
    return (struct described_scram_user){user, (int16_t)code, slice_of(why), {0}};
}

/* Of anything that starts with a user's name. */
static int compare_names(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

void handle_describe_user_scram_credentials(struct request *request)
{
    struct scram_user_name_list names =
        ((struct describe_user_scram_credentials_request *)request->message)->users;
    struct arena *arena = &request->arena;
    struct user_summaries all = credentials_summarize(request->service->node->credentials, arena);
    struct described_scram_user_list results = {
        .items = arena_array(arena, names.count ? names.count : all.count, sizeof *results.items)};

    if (names.count == 0) {
        EACH(summary, all)
            results.items[results.count++] = describe(summary, arena);
    } else {
        qsort(names.items, names.count, sizeof *names.items, compare_names);
    }
    EACH(asked, names) {
        const struct user_summary *summary =
            bsearch(&asked->name, all.items, all.count, sizeof *all.items, compare_names);

        if (asked > names.items && slice_equal(asked[-1].name, asked->name))
            results.items[results.count - 1] = undescribed(
                asked->name, ERR_DUPLICATE_RESOURCE, "the request names this user more than once");
        else if (summary == NULL)
            results.items[results.count++] = undescribed(asked->name, ERR_RESOURCE_NOT_FOUND,
                                                         "the user has no SCRAM credential");
        else
            results.items[results.count++] = describe(summary, arena);
    }
    request_reply(request, &(struct describe_user_scram_credentials_response){.results = results});
}

/* Altering ------------------------------------------------------------------------------------ */

struct change {
    struct slice user;
    int8_t mechanism;
    const struct scram_upsertion *upsertion; /* NULL for a deletion. */
    struct scram_credential *credential;     /* What the upsertion comes to. */
    bool was_there; /* A deletion whose reply from ZooKeeper was lost then finds nothing. */
};

/* One user's, which are made all or none. */
struct changes {
    struct change *items;
    size_t count;
};

static bool apply(void *context, struct overrides *stored, struct error *err)
{
    EACH(change, *(struct changes *)context) {
        enum sasl_mechanism mechanism = (enum sasl_mechanism)change->mechanism;
        const char *key = sasl_mechanism_name(mechanism);

        change->was_there |= overrides_find(stored, slice_of(key)) != NULL;
        if (change->credential != NULL)
            user_credential_store(mechanism, change->credential, stored);
        else if (change->was_there)
            overrides_remove(stored, slice_of(key));
        else
            return fail(err, ERR_RESOURCE_NOT_FOUND, "the user has no %s credential", key);
    }
    return true;
}

static bool prepare(struct changes changes, struct arena *arena, struct error *err)
{
    bool seen[SASL_MECHANISM_COUNT] = {0};

    if (!principal_name_is_valid(changes.items->user) ||
        !quota_name_check(changes.items->user, err))
        return fail(err, ERR_UNACCEPTABLE_CREDENTIAL,
                    "a user's name cannot be empty, '.' or '..', or have control characters");
    EACH(change, changes) {
        const struct scram_upsertion *asked = change->upsertion;

        if (!sasl_is_scram(change->mechanism))
            return fail(err, ERR_UNSUPPORTED_SASL_MECHANISM, "no SCRAM mechanism has the number %d",
                        change->mechanism);
        enum sasl_mechanism mechanism = (enum sasl_mechanism)change->mechanism;
        if (seen[mechanism])
            return fail(err, ERR_DUPLICATE_RESOURCE, "the request changes the user's %s twice",
                        sasl_mechanism_name(mechanism));
        seen[mechanism] = true;
        if (asked == NULL)
            continue;
        change->credential = arena_alloc(arena, sizeof *change->credential);
        if (!scram_credential_from_salted(mechanism, asked->salted_password, asked->salt,
                                          asked->iterations, change->credential, err))
            return false;
    }
    return true;
}

static struct changes sorted_changes(const struct alter_user_scram_credentials_request *in,
                                     struct arena *arena)
{
    struct changes all = {
        .items = arena_array(arena, in->deletions.count + in->upsertions.count, sizeof *all.items)};

    EACH(asked, in->deletions)
        all.items[all.count++] = (struct change){asked->name, asked->mechanism, NULL, NULL, false};
    EACH(asked, in->upsertions)
        all.items[all.count++] = (struct change){asked->name, asked->mechanism, asked, NULL, false};
    qsort(all.items, all.count, sizeof *all.items, compare_names);
    return all;
}

void handle_alter_user_scram_credentials(struct request *request)
{
    const struct alter_user_scram_credentials_request *in = request->message;
    struct arena *arena = &request->arena;
    struct changes all = sorted_changes(in, arena);
    struct alter_user_scram_credentials_response *response =
        MESSAGE_NEW(arena, alter_user_scram_credentials_response);
    struct entity_edits edits = {.items = arena_array(arena, all.count, sizeof *edits.items),
                                 .response = response};

    response->results = MESSAGE_LIST(arena, altered_scram_user, all.count);
    for (size_t next = 0; next < all.count; edits.count++) {
        struct altered_scram_user *result = &response->results.items[edits.count];
        struct changes *changes = arena_alloc(arena, sizeof *changes);
        struct error err;

        changes->items = &all.items[next];
        result->user = changes->items->user;
        for (; next < all.count && slice_equal(all.items[next].user, result->user); next++)
            changes->count++;
        edits.items[edits.count] = (struct entity_edit){
            .entity = {{QUOTA_NAMED, result->user}, {.scope = QUOTA_ABSENT}},
            .apply = apply,
            .context = changes,
            .error_code = &result->error_code,
            .error_message = &result->error_message,
        };
        if (!prepare(*changes, arena, &err))
            entity_edit_refuse(request, &edits.items[edits.count], &err);
    }
    response->results.count = edits.count;

    /* Each is as good as the password. They point into the request's own copy of its frame. */
    EACH(asked, in->upsertions)
        if (asked->salted_password.len > 0)
            OPENSSL_cleanse((void *)asked->salted_password.data, asked->salted_password.len);
    entity_edits_run(request, edits);
}

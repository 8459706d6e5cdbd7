/* acls.c - DescribeAcls, CreateAcls and DeleteAcls. Any broker changes ACLs, one pattern after
 * another, and answers once the change is in force on itself.
 *
 * Thread: the worker describes, and the control thread changes.
 */
#include "broker/api/dispatch.h"
#include "broker/api/needs.h"
#include "broker/metadata/authorizer.h"
#include "common/base/logging.h"
#include "common/zk/acl_writer.h"
#include "common/zk/acl_znodes.h"

enum {
    PATIENCE_MS = 10000,
    ITEMS_MAX = 10000,     /* Each is a walk over ACLs, on the thread that runs failovers. */
    DELETED_MAX = 1000000, /* Filters may overlap, and each lists all that it matches. */
};

/* One ACL to add or to remove, and where the response tells how that went. */
struct item {
    struct acl_pattern pattern;
    struct acl_entry entry;
    int16_t *code;
    struct slice *message;
};

struct editing {
    struct request *request;
    const void *response;
    VEC(struct item) items; /* Sorted by pattern, once they are complete. */
    size_t next, end;       /* Those of the edit in hand. */
    struct acl_edit edit;

    struct acl_waiter waiter;
    struct zk_scope *scope;
    struct timer deadline;
    void (*resume)(struct editing *editing, const struct error *err);
};

static const struct error stopping = {ERR_REQUEST_TIMED_OUT, "the broker is stopping; ask another"};

static bool refuse_if_disabled(struct request *request)
{
    if (authorizer_is_on(request))
        return false;
    request_refuse(request, ERR_SECURITY_DISABLED,
                   slice_of("the broker has no authorizer; set authorizer.class.name"));
    return true;
}

static bool refuse_if_too_many(struct request *request, size_t count)
{
    if (count <= ITEMS_MAX)
        return false;
    request_refuse(request, ERR_POLICY_VIOLATION,
                   arena_printf(&request->arena, "send at most %d in one request", ITEMS_MAX));
    return true;
}

static struct acl_filter filter_of(const struct describe_acls_request *in)
{
    return (struct acl_filter){{(enum acl_type)in->resource_type,
                                (enum acl_pattern_type)in->pattern_type, in->resource_name},
                               {in->principal, in->host, (enum acl_operation)in->operation,
                                (enum acl_permission)in->permission}};
}

void handle_describe_acls(struct request *request)
{
    struct arena *arena = &request->arena;
    struct acl_filter filter = filter_of(request->message);
    struct error err;

    if (refuse_if_disabled(request))
        return;
    if (!acl_filter_check(&filter, &err)) {
        request_refuse(request, err.code, slice_of(err.message));
        return;
    }

    struct acl_resources found =
        authorizer_find(request->service->node->authorizer, &filter, arena);
    struct describe_acls_response response = {
        .resources = MESSAGE_LIST(arena, describe_acls_resource, found.count)};
    struct describe_acls_resource *out = response.resources.items;

    EACH(resource, found) {
        struct described_acl_list acls =
            MESSAGE_LIST(arena, described_acl, resource->entries.count);
        struct described_acl *acl = acls.items;

        EACH(entry, resource->entries)
            *acl++ = (struct described_acl){entry->principal, entry->host, (int8_t)entry->operation,
                                            (int8_t)entry->permission};
        *out++ =
            (struct describe_acls_resource){(int8_t)resource->pattern.type, resource->pattern.name,
                                            (int8_t)resource->pattern.pattern_type, acls};
    }
    request_reply(request, &response);
}

/* Waiting for the authorizer ------------------------------------------------------------------ */

static void end_wait(struct editing *editing, const struct error *err)
{
    authorizer_cancel(editing->request->service->node->authorizer, &editing->waiter);
    timer_stop(&editing->deadline);
    zk_scope_free(editing->scope);
    editing->resume(editing, err);
}

static void on_current(struct acl_waiter *waiter)
{
    end_wait(CONTAINER_OF(waiter, struct editing, waiter), NULL);
}

static void on_deadline(struct timer *timer)
{
    end_wait(CONTAINER_OF(timer, struct editing, deadline),
             &(struct error){ERR_REQUEST_TIMED_OUT, "ZooKeeper did not answer in time"});
}

static void on_closing(void *context)
{
    end_wait(context, &stopping);
}

static void catch_up(struct editing *editing,
                     void (*resume)(struct editing *editing, const struct error *err))
{
    static const struct zk_listener listener = {.closing = on_closing};
    const struct node *node = editing->request->service->node;

    if (node->zk == NULL) {
        resume(editing, &stopping);
        return;
    }
    editing->resume = resume;
    editing->waiter.done = on_current;
    editing->scope = zk_scope_new(node->zk, &listener, editing);
    timer_init(&editing->deadline, node->control, on_deadline);
    timer_start(&editing->deadline, PATIENCE_MS);
    authorizer_await(node->authorizer, &editing->waiter);
}

/* Writing ------------------------------------------------------------------------------------- */

/* What was written stays written, even if this broker could not read it back in time. */
static void answer(struct editing *editing, const struct error *ignored)
{
    (void)ignored;
    VEC_FREE(editing->items);
    request_reply_from_afar(editing->request, editing->response);
}

static void note_error(struct editing *editing, int16_t *code, struct slice *message,
                       const struct error *err)
{
    *code = (int16_t)err->code;
    *message = arena_copy(&editing->request->arena, slice_of(err->message));
}

static void log_change(const struct editing *editing, const struct item *item)
{
    struct slice who = request_principal(editing->request);

    LOG_INFO("%.*s %s the ACL that %s %.*s at %.*s the operation %s on %s %s%.*s", SLICE_ARGS(who),
             editing->edit.added.count > 0 ? "added" : "removed",
             item->entry.permission == ACL_ALLOW ? "allows" : "denies",
             SLICE_ARGS(item->entry.principal), SLICE_ARGS(item->entry.host),
             acl_operation_name(item->entry.operation), acl_type_name(item->pattern.type),
             item->pattern.pattern_type == ACL_PREFIXED ? "prefix " : "",
             SLICE_ARGS(item->pattern.name));
}

static void write_next(struct editing *editing);

static void on_written(void *context, const struct error *err)
{
    struct editing *editing = context;
    bool timed_out = err != NULL && err->code == ERR_REQUEST_TIMED_OUT;

    for (; editing->next < editing->end; editing->next++) {
        struct item *item = &editing->items.items[editing->next];

        if (err != NULL)
            note_error(editing, item->code, item->message, err);
        else
            log_change(editing, item);
    }
    if (!timed_out) {
        write_next(editing);
        return;
    }
    /* The rest would each wait as long. */
    for (size_t i = editing->next; i < editing->items.count; i++) {
        *editing->items.items[i].code = ERR_REQUEST_TIMED_OUT;
        *editing->items.items[i].message = slice_of("not tried, since an earlier change timed out");
    }
    answer(editing, NULL);
}

static int compare_items(const void *a, const void *b)
{
    return acl_pattern_compare(&((const struct item *)a)->pattern,
                               &((const struct item *)b)->pattern);
}

static void write_next(struct editing *editing)
{
    struct request *request = editing->request;
    struct zk *zk = request->service->node->zk;

    if (editing->next == editing->items.count) {
        catch_up(editing, answer);
        return;
    }

    const struct item *first = &editing->items.items[editing->next];
    while (editing->end < editing->items.count &&
           compare_items(first, &editing->items.items[editing->end]) == 0)
        editing->end++;

    size_t count = editing->end - editing->next;
    struct acl_entry *entries = arena_array(&request->arena, count, sizeof *entries);
    for (size_t i = 0; i < count; i++)
        entries[i] = first[i].entry;
    editing->edit = (struct acl_edit){.pattern = first->pattern};
    *(request->header.api_key == API_CREATE_ACLS ? &editing->edit.added : &editing->edit.removed) =
        (struct acl_entries){entries, count};
    if (zk != NULL)
        acl_write(zk, &editing->edit, on_written, editing);
    else
        on_written(editing, &stopping);
}

static void write_all(struct request *request)
{
    struct editing *editing = request->state;

    if (editing->items.items == NULL) {
        answer(editing, NULL);
        return;
    }
    qsort(editing->items.items, editing->items.count, sizeof(struct item), compare_items);
    write_next(editing);
}

static struct editing *begin(struct request *request, const void *response)
{
    struct editing *editing = request->state = arena_alloc(&request->arena, sizeof *editing);

    editing->request = request;
    editing->response = response;
    return editing;
}

void handle_create_acls(struct request *request)
{
    const struct create_acls_request *in = request->message;
    struct error err;

    if (refuse_if_disabled(request) || refuse_if_too_many(request, in->creations.count))
        return;

    struct create_acls_response *out = MESSAGE_NEW(&request->arena, create_acls_response);
    struct editing *editing = begin(request, out);

    out->results = MESSAGE_LIST(&request->arena, create_acls_result, in->creations.count);
    for (size_t i = 0; i < in->creations.count; i++) {
        const struct acl_creation *acl = &in->creations.items[i];
        struct item item = {
            {(enum acl_type)acl->resource_type, (enum acl_pattern_type)acl->pattern_type,
             acl->resource_name},
            {acl->principal, acl->host, (enum acl_operation)acl->operation,
             (enum acl_permission)acl->permission},
            &out->results.items[i].error_code,
            &out->results.items[i].error_message,
        };

        if (acl_znode_check(&item.pattern, &item.entry, &err))
            VEC_PUSH(editing->items, item);
        else
            note_error(editing, item.code, item.message, &err);
    }
    request_move(request, request->service->node->control, write_all);
}

static bool list_matches(struct editing *editing, const struct describe_acls_request *asked,
                         struct delete_acls_result *result, struct error *err)
{
    struct request *request = editing->request;
    struct acl_filter filter = filter_of(asked);
    size_t count = 0;

    if (!acl_filter_check(&filter, err))
        return false;
    if (editing->items.count > DELETED_MAX)
        return fail(err, ERR_POLICY_VIOLATION,
                    "the filters before it match over %d ACLs; send it again", DELETED_MAX);

    struct acl_resources found =
        authorizer_find(request->service->node->authorizer, &filter, &request->arena);
    EACH(resource, found)
        count += resource->entries.count;
    result->acls = MESSAGE_LIST(&request->arena, deleted_acl, count);

    struct deleted_acl *acl = result->acls.items;
    EACH(resource, found) {
        EACH(entry, resource->entries) {
            *acl = (struct deleted_acl){.resource_type = (int8_t)resource->pattern.type,
                                        .resource_name = resource->pattern.name,
                                        .pattern_type = (int8_t)resource->pattern.pattern_type,
                                        .principal = entry->principal,
                                        .host = entry->host,
                                        .operation = (int8_t)entry->operation,
                                        .permission = (int8_t)entry->permission};
            VEC_PUSH(editing->items, (struct item){resource->pattern, *entry, &acl->error_code,
                                                   &acl->error_message});
            acl++;
        }
    }
    return true;
}

static void delete_matches(struct editing *editing, const struct error *behind)
{
    const struct delete_acls_request *in = editing->request->message;
    const struct delete_acls_response *out = editing->response;
    struct error err;

    for (size_t i = 0; i < in->filters.count; i++) {
        struct delete_acls_result *result = &out->results.items[i];

        if (behind != NULL || !list_matches(editing, &in->filters.items[i], result, &err))
            note_error(editing, &result->error_code, &result->error_message,
                       behind != NULL ? behind : &err);
    }
    write_all(editing->request);
}

/* Or it could miss an ACL that another broker has just created. */
static void catch_up_and_delete(struct request *request)
{
    catch_up(request->state, delete_matches);
}

void handle_delete_acls(struct request *request)
{
    const struct delete_acls_request *in = request->message;

    if (refuse_if_disabled(request) || refuse_if_too_many(request, in->filters.count))
        return;

    struct delete_acls_response *out = MESSAGE_NEW(&request->arena, delete_acls_response);
    out->results = MESSAGE_LIST(&request->arena, delete_acls_result, in->filters.count);
    begin(request, out);
    request_move(request, request->service->node->control, catch_up_and_delete);
}

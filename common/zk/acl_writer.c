#include "common/zk/acl_writer.h"

#include "common/zk/acl_znodes.h"

enum {
    PATIENCE_MS = 15000 /* Half of what clients give a request, so that they hear why it failed. */
};

struct writer {
    const struct acl_edit *edit;
    const char *path;
    struct zk_scope *scope;
    struct timer deadline;
    acl_written *done;
    void *context;
    struct arena arena;
};

static void finish(struct writer *writer, struct error *err)
{
    if (err != NULL)
        error_prefix(err, "cannot change %.300s", writer->path);
    timer_stop(&writer->deadline);
    zk_scope_free(writer->scope);
    writer->done(writer->context, err);
    arena_free(&writer->arena);
    free(writer);
}

static void give_up(struct writer *writer, enum error_code code, const char *why)
{
    struct error err;

    error_set(&err, code, "%s", why);
    finish(writer, &err);
}

static void on_read(void *context, const struct znode *node);

static void start_reading(struct writer *writer)
{
    zk_read_fresh(writer->scope, &(struct zk_read){.path = writer->path}, 1, on_read);
}

static void on_folders_made(void *context, struct zk_outcome outcome)
{
    if (outcome.status == ZK_OK)
        start_reading(context);
    else
        give_up(context, ERR_UNKNOWN_SERVER_ERROR, zk_status_text(outcome.status));
}

static void make_folders(struct writer *writer)
{
    size_t count;
    const char *const *folders = acl_base_paths(&writer->arena, &count);

    zk_make_paths(writer->scope, folders, count, on_folders_made);
}

static void on_written(void *context, struct zk_outcome outcome)
{
    switch (outcome.status) {
    case ZK_OK:
        finish(context, NULL);
        break;
    case ZK_NO_NODE:
        make_folders(context);
        break;
    case ZK_NODE_EXISTS:
    case ZK_BAD_VERSION:
    case ZK_LOST: /* Making the same edit twice changes nothing. */
        start_reading(context);
        break;
    default:
        give_up(context, ERR_UNKNOWN_SERVER_ERROR, zk_status_text(outcome.status));
    }
}

static bool write_entries(struct writer *writer, const struct znode *node,
                          struct acl_entries entries, struct arena *arena, struct error *err)
{
    struct acl_notice notice = acl_notice_encode(&writer->edit->pattern, arena);
    struct zk_op ops[] = {
        {.kind = ZK_DELETE, .path = writer->path, .version = node->version},
        {.kind = ZK_CREATE_SEQUENTIAL, .path = notice.path, .data = notice.data},
    };

    if (entries.count > 0) {
        ops[0].kind = node->status == ZK_OK ? ZK_SET : ZK_CREATE;
        if (!acl_znode_encode(entries, arena, &ops[0].data, err))
            return false;
    }
    zk_write(writer->scope, ops, ARRAY_LEN(ops), on_written);
    return true;
}

static void edit_entries(struct writer *writer, const struct znode *node, struct acl_entries old,
                         struct arena *arena)
{
    struct acl_entries kept = acl_entries_remove(old, writer->edit->removed, arena);
    struct acl_entries all = acl_entries_add(kept, writer->edit->added, arena);
    struct error err;

    if (kept.count == old.count && all.count == old.count)
        finish(writer, NULL);
    else if (!write_entries(writer, node, all, arena, &err))
        finish(writer, &err);
}

static void on_read(void *context, const struct znode *node)
{
    struct writer *writer = context;
    struct acl_resource stored = {0};
    struct arena arena = {0};
    struct error err;

    if (node->status != ZK_OK && node->status != ZK_NO_NODE) {
        give_up(writer, ERR_UNKNOWN_SERVER_ERROR, zk_status_text(node->status));
    } else if (node->status == ZK_OK &&
               !acl_znode_decode(&writer->edit->pattern, node->data, &arena, &stored, &err)) {
        error_prefix(&err, "mend or delete it in ZooKeeper first");
        finish(writer, &err);
    } else {
        edit_entries(writer, node, stored.entries, &arena);
    }
    arena_free(&arena);
}

static void on_deadline(struct timer *timer)
{
    give_up(CONTAINER_OF(timer, struct writer, deadline), ERR_REQUEST_TIMED_OUT,
            "ZooKeeper did not answer in time, and may yet make the change");
}

static void on_closing(void *context)
{
    give_up(context, ERR_REQUEST_TIMED_OUT, "the broker is stopping; ask another");
}

void acl_write(struct zk *zk, const struct acl_edit *edit, acl_written *done, void *context)
{
    static const struct zk_listener listener = {.closing = on_closing};
    struct writer *writer = xmalloc(sizeof *writer);

    *writer = (struct writer){.edit = edit, .done = done, .context = context};
    writer->path = path_acl(&writer->arena, &edit->pattern);
    writer->scope = zk_scope_new(zk, &listener, writer);
    timer_init(&writer->deadline, zk_loop(zk), on_deadline);
    timer_start(&writer->deadline, PATIENCE_MS);
    start_reading(writer);
}

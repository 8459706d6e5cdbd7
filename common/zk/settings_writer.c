/* settings_writer.c - Read, edit, write and read back. */
#include "common/zk/settings_writer.h"

#include "common/zk/json.h"
#include "common/zk/paths.h"

enum {
    PATIENCE_MS = 15000 /* Half of what clients give a request, so that they hear why it failed. */
};

struct writer {
    const struct settings_change *change;
    struct zk_scope *scope;
    struct timer deadline;
    settings_written *done;
    void *context;
};

static void finish(struct writer *writer, const struct znode *node, const struct error *err)
{
    timer_stop(&writer->deadline);
    writer->done(writer->context, node, err);
    zk_scope_free(writer->scope);
    free(writer);
}

static void give_up(struct writer *writer, enum error_code code, const char *why)
{
    struct error err;

    error_set(&err, code, "cannot change %s: %s", writer->change->path, why);
    finish(writer, NULL, &err);
}

static void start_reading(struct writer *writer, zk_read_done *done)
{
    zk_read_fresh(writer->scope, &(struct zk_read){.path = writer->change->path}, 1, done);
}

static void on_read(void *context, const struct znode *node);

static void on_read_back(void *context, const struct znode *node)
{
    finish(context, node, NULL);
}

static void on_paths_made(void *context, struct zk_outcome outcome)
{
    if (outcome.status == ZK_OK)
        start_reading(context, on_read);
    else
        give_up(context, ERR_UNKNOWN_SERVER_ERROR, zk_status_text(outcome.status));
}

static void make_parents(struct writer *writer)
{
    const char *path = writer->change->path;
    char *parent = xasprintf("%.*s", (int)(strrchr(path, '/') - path), path);
    const char *const parents[] = {parent, PATH_CONFIG_CHANGES};

    zk_make_paths(writer->scope, parents, ARRAY_LEN(parents), on_paths_made);
    free(parent);
}

static void on_written(void *context, struct zk_outcome outcome)
{
    struct writer *writer = context;

    switch (outcome.status) {
    case ZK_OK:
        start_reading(writer, on_read_back);
        break;
    case ZK_NO_NODE:
        if (writer->change->topic_path != NULL && outcome.failed_op == 0)
            give_up(writer, ERR_UNKNOWN_TOPIC_OR_PARTITION, "the topic does not exist");
        else
            make_parents(writer);
        break;
    case ZK_NODE_EXISTS:
    case ZK_NOT_EMPTY:
    case ZK_BAD_VERSION:
    case ZK_LOST: /* Making the same edits twice changes nothing. */
        start_reading(writer, on_read);
        break;
    default:
        give_up(writer,
                outcome.status == ZK_TOO_LARGE ? ERR_INVALID_CONFIG : ERR_UNKNOWN_SERVER_ERROR,
                zk_status_text(outcome.status));
    }
}

struct zk_op settings_notice(const char *path, struct arena *arena)
{
    json_t *notice =
        json_pack("{si ss}", "version", 2, "entity_path", path + strlen(PATH_CONFIG "/"));

    return (struct zk_op){.kind = ZK_CREATE_SEQUENTIAL,
                          .path = PATH_CONFIG_CHANGES "/config_change_",
                          .data = znode_json_finish(notice, arena)};
}

static void write_value(struct writer *writer, const struct znode *node,
                        const struct overrides *overrides)
{
    const struct settings_change *change = writer->change;
    struct arena arena = {0};
    bool spent = change->apply != NULL && overrides->count == 0 && node->child_count == 0;
    enum zk_op_kind kind = spent ? ZK_DELETE : ZK_SET;
    const struct zk_op ops[] = {
        {.kind = ZK_CHECK, .path = change->topic_path, .version = ZK_ANY_VERSION},
        {.kind = node->status == ZK_OK ? kind : ZK_CREATE,
         .path = change->path,
         .data = settings_znode_encode(overrides, &arena),
         .version = node->version},
        settings_notice(change->path, &arena),
    };
    size_t skipped = change->topic_path == NULL;

    zk_write(writer->scope, ops + skipped, ARRAY_LEN(ops) - skipped, on_written);
    arena_free(&arena);
}

/* `stored` is NULL, and `err` says why, if the znode is garbage or missing. */
static bool edit_dynamic(const struct settings_change *change, const struct znode *node,
                         const struct overrides *stored, struct overrides *out, struct error *err)
{
    if (!change->replaces) {
        /* A znode with only these edits would leave the topic to the defaults. */
        if (node->status == ZK_NO_NODE && change->scope == SCOPE_TOPIC &&
            !change->last_good.complete)
            return fail(err, ERR_INVALID_CONFIG,
                        "%s is missing; create it by hand, or give all of the topic's settings "
                        "with AlterConfigs",
                        change->path);
        if (stored == NULL && node->status == ZK_OK && !change->last_good.complete) {
            error_prefix(err, "mend %s, or replace all of it with AlterConfigs", change->path);
            return false;
        }
        *out = overrides_copy(stored != NULL ? stored : &change->last_good.overrides);
    }
    return dynamic_edit(change->scope, change->edits, change->edit_count, &change->inherited, out,
                        err);
}

static bool edit_entity(const struct settings_change *change, const struct znode *node,
                        const struct overrides *stored, struct overrides *out, struct error *err)
{
    /* The parser's own message may quote a credential. */
    if (stored == NULL && node->status == ZK_OK)
        return fail(err, ERR_INVALID_CONFIG,
                    "%s is not JSON with a \"config\" object; mend it or delete it", change->path);
    if (stored != NULL)
        *out = overrides_copy(stored);
    return change->apply(change->apply_context, out, err);
}

static bool edit(const struct settings_change *change, const struct znode *node,
                 const struct overrides *stored, struct overrides *out, struct error *err)
{
    if (!(change->apply != NULL ? edit_entity : edit_dynamic)(change, node, stored, out, err))
        return false;
    EACH(item, *out)
        if (item->value == NULL)
            return fail(err, ERR_INVALID_CONFIG, "%s is not a string in %s; set or delete it too",
                        item->name, change->path);
    return true;
}

static void on_read(void *context, const struct znode *node)
{
    struct writer *writer = context;
    struct overrides stored = {0}, edited = {0};
    struct error err;
    bool sound = node->status == ZK_OK && settings_znode_decode(node->data, &stored, &err);
    /* A user or a client without a znode is as one without settings. */
    bool known = sound || writer->change->apply != NULL;

    if (node->status != ZK_OK && node->status != ZK_NO_NODE)
        give_up(writer, ERR_UNKNOWN_SERVER_ERROR, zk_status_text(node->status));
    else if (!edit(writer->change, node, sound ? &stored : NULL, &edited, &err))
        finish(writer, NULL, &err);
    else if (writer->change->validate_only || (known && overrides_equal(&stored, &edited)))
        finish(writer, node, NULL);
    else
        write_value(writer, node, &edited);
    overrides_free(&stored);
    overrides_free(&edited);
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

void settings_write(struct zk *zk, const struct settings_change *change, settings_written *done,
                    void *context)
{
    static const struct zk_listener listener = {.closing = on_closing};
    struct writer *writer = xmalloc(sizeof *writer);

    *writer = (struct writer){.change = change, .done = done, .context = context};
    writer->scope = zk_scope_new(zk, &listener, writer);
    timer_init(&writer->deadline, zk_loop(zk), on_deadline);
    timer_start(&writer->deadline, PATIENCE_MS);
    start_reading(writer, on_read);
}

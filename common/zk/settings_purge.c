/* settings_purge.c - Clears a folder of notifications, which only Kafka's brokers read.
 *
 * Every broker does this. When two meet, one's write fails, and it leaves the rest to the other.
 */
#include "common/base/clock.h"
#include "common/zk/acl_znodes.h"
#include "common/zk/paths.h"
#include "common/zk/settings_writer.h"

enum {
    NOTIFICATION_LIFE_MS = 15 * 60 * 1000,
    PURGE_INTERVAL_MS = 5 * 60 * 1000,
    BATCH_MAX = 500,
};

struct purge {
    const char *folder;
    struct zk_scope *scope;
    struct timer timer;
    struct arena arena;
    struct zk_read *oldest;
    size_t count;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void on_deleted(void *context, struct zk_outcome outcome)
{
    struct purge *purge = context;
    bool more = outcome.status == ZK_OK && purge->count == BATCH_MAX;

    arena_free(&purge->arena);
    timer_start(&purge->timer, more ? 0 : PURGE_INTERVAL_MS);
}

static void on_oldest(void *context, const struct znode *nodes)
{
    struct purge *purge = context;
    struct zk_op *ops = arena_array(&purge->arena, purge->count, sizeof *ops);
    int64_t expired_at_ms = clock_wall_ms() - NOTIFICATION_LIFE_MS;
    size_t count = 0;

    for (size_t i = 0; i < purge->count; i++)
        if (nodes[i].status == ZK_OK && nodes[i].child_count == 0 &&
            nodes[i].modified_at_ms < expired_at_ms)
            ops[count++] = (struct zk_op){
                .kind = ZK_DELETE, .path = purge->oldest[i].path, .version = ZK_ANY_VERSION};
    purge->count = count;
    zk_write(purge->scope, ops, count, on_deleted);
}

static void on_listed(void *context, const struct znode *node)
{
    struct purge *purge = context;
    size_t count = node->children.count;
    const char **names = arena_array(&purge->arena, count, sizeof *names);

    for (size_t i = 0; i < count; i++)
        names[i] = node->children.items[i];
    qsort((void *)names, count, sizeof *names, compare_names);

    purge->count = MIN(count, BATCH_MAX);
    purge->oldest = arena_array(&purge->arena, purge->count, sizeof *purge->oldest);
    for (size_t i = 0; i < purge->count; i++)
        purge->oldest[i].path = path_child(&purge->arena, purge->folder, names[i]);
    zk_read(purge->scope, purge->oldest, purge->count, on_oldest);
}

static void on_timer(struct timer *timer)
{
    struct purge *purge = CONTAINER_OF(timer, struct purge, timer);

    zk_read(purge->scope, &(struct zk_read){.path = purge->folder, .children = true}, 1, on_listed);
}

static void on_closing(void *context)
{
    struct purge *purge = context;

    timer_stop(&purge->timer);
    zk_scope_free(purge->scope);
    arena_free(&purge->arena);
    free(purge);
}

static void purge_folder(struct zk *zk, const char *folder)
{
    static const struct zk_listener listener = {.closing = on_closing};
    struct purge *purge = xcalloc(1, sizeof *purge);

    purge->folder = folder;
    purge->scope = zk_scope_new(zk, &listener, purge);
    timer_init(&purge->timer, zk_loop(zk), on_timer);
    timer_start(&purge->timer, 0);
}

void settings_purge_notifications(struct zk *zk)
{
    purge_folder(zk, PATH_CONFIG_CHANGES);
    purge_folder(zk, PATH_ACL_CHANGES);
    purge_folder(zk, PATH_EXTENDED_ACL_CHANGES);
}

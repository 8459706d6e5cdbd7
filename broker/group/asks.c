#include "broker/group/asks.h"

#include "common/base/logging.h"
#include "common/zk/names.h"
#include "common/zk/paths.h"

enum {
    NAME_MAX_BYTES = 3 * ZNODE_NAME_MAX_BYTES /* Every byte of it encoded. */
};

static struct ask *ask_new(const char *name, int64_t now_ms)
{
    struct ask *ask = xmalloc(sizeof *ask);

    *ask = (struct ask){.seen_at_ms = now_ms, .stuck = strlen(name) > NAME_MAX_BYTES};
    ask->name = arena_memdup(&ask->arena, name, strlen(name) + 1);
    ask->group_id = znode_name_decode(name, &ask->arena);
    ask->group_name =
        ask->group_id.data != NULL ? znode_name_encode(ask->group_id, &ask->arena) : ask->name;
    if (ask->stuck)
        LOG_WARN("ignoring %s/%.100s...: spell a long name as it is under %s",
                 PATH_REBALANCE_GROUPS, name, PATH_CONSUMERS);
    return ask;
}

void asks_update(struct ask **asks, const struct znode *folder, int64_t now_ms)
{
    struct ask *ask, *next;

    EACH(name, folder->children) {
        HASH_FIND_STR(*asks, *name, ask);
        bool is_new = ask == NULL;
        if (is_new) {
            ask = ask_new(*name, now_ms);
            HASH_ADD_KEYPTR(hh, *asks, ask->name, strlen(ask->name), ask);
        }
        ask->is_new = is_new;
        ask->listed = true;
    }
    HASH_ITER(hh, *asks, ask, next) {
        if (ask->listed)
            ask->listed = false;
        else
            asks_remove(asks, ask);
    }
}

struct ask *asks_find(struct ask *asks, const char *path)
{
    const char *name = path_child_name(path, PATH_REBALANCE_GROUPS);
    struct ask *ask = NULL;

    if (name != NULL)
        HASH_FIND_STR(asks, name, ask);
    return ask;
}

void asks_remove(struct ask **asks, struct ask *ask)
{
    INVARIANT(*asks != NULL);
    HASH_DEL(*asks, ask);
    arena_free(&ask->arena);
    free(ask);
}

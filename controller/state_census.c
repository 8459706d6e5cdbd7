#include "controller/state_census.h"

#include "common/base/topic_name.h"
#include "common/zk/paths.h"
#include "common/zk/topic_znodes.h"

struct state_census {
    struct zk_scope *scope;
    state_census_done *done;
    void *context;
    VEC(struct slice) topics;
    VEC(struct zk_read) reads; /* Under way. */
    struct arena arena;
};

void state_census_cancel(struct state_census *census)
{
    if (census == NULL)
        return;
    zk_scope_free(census->scope);
    VEC_FREE(census->topics);
    VEC_FREE(census->reads);
    arena_free(&census->arena);
    free(census);
}

static void on_states(void *context, const struct znode *nodes)
{
    struct state_census *census = context;
    state_census_done *done = census->done;
    void *caller = census->context;
    int32_t epoch = 0;

    for (size_t i = 0; i < census->reads.count; i++) {
        struct state_znode state;
        if (state_znode_decode(nodes[i].data, &census->arena, &state, &(struct error){0}))
            epoch = MAX(epoch, state.controller_epoch);
    }
    state_census_cancel(census);
    done(caller, epoch);
}

static void on_partitions(void *context, const struct znode *nodes)
{
    struct state_census *census = context;

    census->reads.count = 0;
    for (size_t i = 0; i < census->topics.count; i++) {
        EACH(name, nodes[i].children) {
            int32_t index;
            if (!path_number(*name, &index))
                continue;
            const char *path = path_partition_state(&census->arena, census->topics.items[i], index);
            VEC_PUSH(census->reads, (struct zk_read){.path = path});
        }
    }
    zk_read(census->scope, census->reads.items, census->reads.count, on_states);
}

static void on_topics(void *context, const struct znode *node)
{
    struct state_census *census = context;

    EACH(name, node->children) {
        struct slice topic = arena_copy(&census->arena, slice_of(*name));
        if (!topic_name_check(topic, &(struct error){0}))
            continue;
        VEC_PUSH(census->topics, topic);
        VEC_PUSH(census->reads, (struct zk_read){.path = path_partitions(&census->arena, topic),
                                                 .children = true});
    }
    zk_read(census->scope, census->reads.items, census->reads.count, on_partitions);
}

struct state_census *state_census_start(struct zk *zk, state_census_done *done, void *context)
{
    static const struct zk_listener listener = {0};
    struct state_census *census = xmalloc(sizeof *census);

    *census = (struct state_census){.done = done, .context = context};
    census->scope = zk_scope_new(zk, &listener, census);
    zk_read(census->scope, &(struct zk_read){.path = PATH_TOPICS, .children = true}, 1, on_topics);
    return census;
}

#include "common/zk/peers.h"

#include "common/zk/paths.h"

void peers_read(struct zk_scope *scope, const struct znode *listing, int32_t own_id, peer_ids *ids,
                zk_read_done *done)
{
    struct arena arena = {0};
    struct zk_read *reads = arena_array(&arena, listing->children.count, sizeof *reads);

    ids->count = 0;
    EACH(name, listing->children) {
        int32_t id;

        if (path_number(*name, &id) && id != own_id) {
            reads[ids->count].path = path_broker(&arena, id);
            VEC_PUSH(*ids, id);
        }
    }
    zk_read(scope, reads, ids->count, done);
    arena_free(&arena);
}

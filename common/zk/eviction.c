#include "common/zk/eviction.h"

#include "common/zk/json.h"
#include "common/zk/paths.h"

const char *path_incarnation(struct arena *arena, int32_t broker_id)
{
    return (const char *)arena_printf(arena, PATH_INCARNATIONS "/%d", broker_id).data;
}

void eviction_ops(const struct sighting *victim, int32_t evictor_id, struct arena *arena,
                  struct zk_op *ops)
{
    /* By this a broker that turns out to be alive tells a wrong guess from an edit by hand. */
    json_t *record = json_pack("{si so si}", "version", 1, "evicted_epoch",
                               znode_json_quote(victim->epoch), "by", evictor_id);

    ops[0] = (struct zk_op){ZK_SET, path_incarnation(arena, victim->broker_id),
                            znode_json_finish(record, arena), victim->incarnation};
    ops[1] = (struct zk_op){ZK_DELETE, path_broker(arena, victim->broker_id), {0}, victim->version};
}

bool eviction_recorded(struct slice data, int64_t epoch, int32_t *evictor_id)
{
    json_t *root = znode_json_parse(data, &(struct error){0});
    int64_t evicted;
    bool recorded = znode_json_unquote(json_object_get(root, "evicted_epoch"), &evicted) &&
                    evicted == epoch &&
                    znode_json_int32(json_object_get(root, "by"), 0, evictor_id);

    json_decref(root);
    return recorded;
}

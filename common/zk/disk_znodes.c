#include "common/zk/disk_znodes.h"

#include "common/zk/json.h"

struct slice log_dir_event_encode(int32_t broker_id, struct arena *arena)
{
    return znode_json_finish(json_pack("{si si si}", "version", 1, "broker", broker_id, "event", 1),
                             arena);
}

bool log_dir_event_decode(struct slice data, int32_t *broker_id, struct error *err)
{
    json_t *root = znode_json_parse(data, err);

    if (root == NULL)
        return false;
    bool ok = znode_json_int32(json_object_get(root, "broker"), 0, broker_id) ||
              malformed(err, "it has no usable \"broker\"");
    json_decref(root);
    return ok;
}

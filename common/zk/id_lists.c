#include "common/zk/id_lists.h"

json_t *ids_encode(struct int32_list ids)
{
    json_t *array = json_array();

    EACH(id, ids)
        json_array_append_new(array, json_integer(*id));
    return array;
}

bool ids_decode(const json_t *array, struct arena *arena, struct int32_list *out)
{
    size_t count = json_array_size(array);

    *out = (struct int32_list){arena_array(arena, count, sizeof(int32_t)), count};
    for (size_t i = 0; i < count; i++)
        if (!znode_json_int32(json_array_get(array, i), INT32_MIN, &out->items[i]))
            return false;
    return json_is_array(array);
}

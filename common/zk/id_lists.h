/* id_lists.h - Lists of broker ids, as JSON. Private to this library. */
#pragma once

#include "common/protocol/schema.h"
#include "common/zk/json.h"

json_t *ids_encode(struct int32_list ids);

/* False unless it is an array of 32-bit integers. */
bool ids_decode(const json_t *array, struct arena *arena, struct int32_list *out);

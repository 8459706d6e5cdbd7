/* key_map.h - The newest offset of each key, in bounded memory.
 *
 * A key is known by 128 bits of a salted SHA-256, so nobody can arrange for two to be confused, and
 * among a billion keys the odds of it are one in 10^20.
 *
 * Thread: one at a time.
 */
#pragma once

#include "common/base/slice.h"

struct key_map;

/* It starts small, and stays within `max_bytes` even while it grows. It holds at least one key. */
struct key_map *key_map_new(size_t max_bytes);
void key_map_free(struct key_map *map);

/* False, and nothing changes, if the key is new and there is no room. */
bool key_map_put(struct key_map *map, struct slice key, int64_t offset);

/* -1 for an unknown key. */
int64_t key_map_get(struct key_map *map, struct slice key);

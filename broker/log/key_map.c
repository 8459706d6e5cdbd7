/* key_map.c - An open-addressed table from the digests of keys to offsets. */
#include "broker/log/key_map.h"

#include "common/base/alloc.h"
#include "common/base/uuid.h"

#include <openssl/evp.h>

enum {
    FIRST_SLOTS = 1024,
    SLOTS_MIN = 2,
    LOAD_PERCENT = 80,
};

struct slot {
    uint64_t digest[2];
    int64_t end_offset; /* One more than the offset, so that a zeroed slot is free. */
};

struct key_map {
    struct slot *slots;
    size_t slot_count;
    size_t max_slots;
    size_t key_count;
    struct uuid salt;
    EVP_MD *sha256;
    EVP_MD_CTX *hasher;
};

struct key_map *key_map_new(size_t max_bytes)
{
    struct key_map *map = xmalloc(sizeof *map);
    size_t max_slots = MAX(max_bytes / sizeof(struct slot), SLOTS_MIN);

    *map = (struct key_map){.slot_count = MIN(max_slots, FIRST_SLOTS),
                            .max_slots = max_slots,
                            .salt = uuid_random(),
                            .sha256 = EVP_MD_fetch(NULL, "SHA256", NULL),
                            .hasher = EVP_MD_CTX_new()};
    INVARIANT(map->sha256 != NULL && map->hasher != NULL);
    map->slots = xcalloc(map->slot_count, sizeof *map->slots);
    return map;
}

void key_map_free(struct key_map *map)
{
    EVP_MD_CTX_free(map->hasher);
    EVP_MD_free(map->sha256);
    free(map->slots);
    free(map);
}

static struct slot slot_for(struct key_map *map, struct slice key)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    struct slot slot = {0};

    INVARIANT(EVP_DigestInit_ex2(map->hasher, map->sha256, NULL) &&
              EVP_DigestUpdate(map->hasher, map->salt.bytes, sizeof map->salt.bytes) &&
              EVP_DigestUpdate(map->hasher, key.data, key.len) &&
              EVP_DigestFinal_ex(map->hasher, digest, NULL));
    memcpy(slot.digest, digest, sizeof slot.digest);
    return slot;
}

/* The slot that has this digest, or the free one where it belongs. */
static struct slot *find(const struct key_map *map, const struct slot *wanted)
{
    struct slot *slot = &map->slots[wanted->digest[0] % map->slot_count];

    while (slot->end_offset != 0 && memcmp(slot->digest, wanted->digest, sizeof slot->digest) != 0)
        slot = slot + 1 < map->slots + map->slot_count ? slot + 1 : map->slots;
    return slot;
}

static bool is_full(const struct key_map *map)
{
    return map->key_count >= map->slot_count * LOAD_PERCENT / 100;
}

static void grow(struct key_map *map)
{
    struct slot *old = map->slots;
    size_t old_count = map->slot_count;
    /* Both tables exist for a moment, so the last step is taken while the old one is small. */
    size_t count = 16 * old_count <= map->max_slots ? 2 * old_count : map->max_slots - old_count;

    if (count <= old_count)
        return;
    map->slots = xcalloc(count, sizeof *map->slots);
    map->slot_count = count;
    for (size_t i = 0; i < old_count; i++) {
        if (old[i].end_offset != 0)
            *find(map, &old[i]) = old[i];
    }
    free(old);
}

bool key_map_put(struct key_map *map, struct slice key, int64_t offset)
{
    struct slot entry = slot_for(map, key);
    struct slot *slot = find(map, &entry);

    if (slot->end_offset == 0 && is_full(map)) {
        grow(map);
        if (is_full(map))
            return false;
        slot = find(map, &entry);
    }
    map->key_count += slot->end_offset == 0;
    entry.end_offset = offset + 1;
    *slot = entry;
    return true;
}

int64_t key_map_get(struct key_map *map, struct slice key)
{
    struct slot wanted = slot_for(map, key);

    return find(map, &wanted)->end_offset - 1;
}

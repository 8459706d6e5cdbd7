#include "common/protocol/versioned.h"

#include "common/base/endian.h"

int16_t versioned_version(struct slice bytes)
{
    return (int16_t)(bytes.len < sizeof(int16_t) ? -1 : MAX(load_be16(bytes.data), -1));
}

void *versioned_decode(const struct schema *schema, int16_t flexible_since, struct slice bytes,
                       struct arena *arena, struct error *err)
{
    int16_t version = versioned_version(bytes);

    if (version < 0) {
        error_set(err, ERR_INVALID_REQUEST, "it has no version");
        return NULL;
    }
    struct slice rest = {bytes.data + sizeof version, bytes.len - sizeof version};
    bool flexible = flexible_since != NEVER_FLEXIBLE && version >= flexible_since;
    return codec_decode(schema, (struct layout){version, flexible}, &rest, arena, err);
}

struct slice versioned_encode(const struct schema *schema, int16_t version, const void *message,
                              struct arena *arena)
{
    struct encoded out = {0};

    store_be16(buffer_extend(&out.bytes, sizeof version), version);
    codec_encode(schema, (struct layout){.version = version}, message, &out);
    struct slice bytes = arena_copy(arena, buffer_slice(&out.bytes));
    encoded_free(&out);
    return bytes;
}

struct string_list consumer_subscribed_topics(struct slice metadata, struct arena *arena)
{
    const struct consumer_subscription *subscription = versioned_decode(
        consumer_subscription_schema(), NEVER_FLEXIBLE, metadata, arena, &(struct error){0});

    return subscription ? subscription->topics : (struct string_list){0};
}

struct topic_partitions_list consumer_assigned_partitions(struct slice assignment,
                                                          struct arena *arena)
{
    const struct consumer_assignment *decoded = versioned_decode(
        consumer_assignment_schema(), NEVER_FLEXIBLE, assignment, arena, &(struct error){0});

    return decoded ? decoded->topics : (struct topic_partitions_list){0};
}

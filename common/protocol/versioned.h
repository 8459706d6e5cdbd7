/* versioned.h - A message that begins with its own version, as in a record or a member's metadata.
 */
#pragma once

#include "common/protocol/codec.h"
#include "common/protocol/messages.h"

#define CONSUMER_PROTOCOL_TYPE "consumer"

/* -1 if there is none. */
int16_t versioned_version(struct slice bytes);

/* Versions from `flexible_since` on are flexible. Whatever follows the known fields is ignored. */
void *versioned_decode(const struct schema *schema, int16_t flexible_since, struct slice bytes,
                       struct arena *arena, struct error *err);

/* Never flexible. The bytes are in the arena. */
struct slice versioned_encode(const struct schema *schema, int16_t version, const void *message,
                              struct arena *arena);

/* What a member of a "consumer" group subscribes to, and what it was given. `items` is NULL if the
 * bytes are not that. */
struct string_list consumer_subscribed_topics(struct slice metadata, struct arena *arena);
struct topic_partitions_list consumer_assigned_partitions(struct slice assignment,
                                                          struct arena *arena);

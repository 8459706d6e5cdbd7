/* part.h - Looks into a message of any type, by the names of its fields.
 *
 * Owns:   nothing.
 * Thread: any.
 */
#pragma once

#include "common/protocol/fields.h"

/* A message, or one item of a list in it. */
struct part {
    const struct schema *schema; /* NULL for an item that is a bare number or string. */
    enum field_type type;
    void *data;
    int16_t version;
};

struct part part_of(const struct schema *schema, void *message, int16_t version);

/* NULL if no version has it. */
const struct field *schema_field(const struct schema *schema, const char *name);

/* Both are NULL if the part's version lacks the field. */
const struct field *part_field(struct part part, const char *name);
void *part_value(struct part part, const char *name);

/* Where the item says what it is about: itself, or its first string. NULL if it has none. */
struct slice *part_name(struct part item);

struct any_list part_list(struct part part, const struct field *list);
void part_set_list(struct part part, const struct field *list, struct any_list value);
struct part part_item(struct part part, const struct field *list, size_t index);

/* Copies an item to the end of `to`, which has room. */
void part_append(struct any_list *to, const struct field *list, struct part item);

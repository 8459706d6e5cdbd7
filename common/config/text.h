/* text.h - The small pieces of reading what a person typed. Private to this folder.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/arena.h"

struct slice text_trim(struct slice text);

/* Equality, whatever the case. */
bool text_is(struct slice text, const char *word);

/* As much of the front as a message can quote and still have room for its advice. */
struct slice text_excerpt(struct slice text);

/* Moves the next item of a comma-separated list to `item`, trimmed. Empty ones are passed over. */
bool text_next_item(struct slice *list, struct slice *item);

/* Splits at the last `separator`; false if there is none. */
bool text_split_last(struct slice text, char separator, struct slice *before, struct slice *after);

/* A terminated copy. */
char *text_keep(struct arena *arena, struct slice text);

/* Finds the known name that is the fewest edits from `wanted`. Offer each candidate in turn. */
struct nearest {
    struct slice wanted;
    const char *name; /* NULL until the first offer. */
    size_t edits;
};

void nearest_offer(struct nearest *nearest, const char *candidate);

/* uthash.h - uthash as clang-tidy sees it.
 *
 * The analyzer cannot know that only a table's head has no predecessor, so it finds a use after
 * free in every loop that empties a table. Here a deletion is a call that it cannot see into.
 */
#pragma once

#include_next <uthash.h>

void *uthash_delete(const void *head, const UT_hash_handle *handle);

#undef HASH_DELETE_HH
#define HASH_DELETE_HH(hh, head, handle) ((head) = uthash_delete(head, handle))

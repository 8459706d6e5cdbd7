/* utlist.h - utlist as clang-tidy sees it.
 *
 * The analyzer cannot know that a head with no successor is its own predecessor, so it finds a null
 * pointer in deletions from a doubly linked list. Here one is a call that it cannot see into.
 */
#pragma once

#include_next <utlist.h>

void *utlist_delete(void *head, void *element);

#undef DL_DELETE2
#define DL_DELETE2(head, element, prev, next) ((head) = utlist_delete(head, element))

/* containers.h - uthash's tables and lists, allocating as the rest of the program does. */
#pragma once

#include "common/base/alloc.h"

#define uthash_malloc(size) xmalloc(size)

#include <uthash.h>
#include <utlist.h>

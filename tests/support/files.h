/* files.h - Whole files and folders, for tests to inspect and to damage.
 *
 * Thread: the test's.
 */
#pragma once

#include "common/base/slice.h"

bool file_exists(const char *path);

/* A missing file reads as empty. The bytes are followed by a terminator. */
struct slice file_bytes(const char *path);
const char *file_text(const char *path);

void file_replace(const char *path, struct slice bytes);
void file_append(const char *path, struct slice bytes);

/* The paths that match a shell pattern, sorted, and then NULL. */
char **files_matching(const char *pattern);

void tree_remove(const char *path);

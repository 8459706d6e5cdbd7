/* keys.h - Accounts for each key of a broker's file that will not be applied.
 *
 * Thread: any. Private to this folder.
 */
#pragma once

#include "common/config/properties.h"

/* Logs one warning for each that is repeated, ignored or unknown, and fails at the first that is
 * refused. It shows none of their values, since any may be a secret. */
bool keys_review(const struct properties *file, const char *path, struct error *err);

/* keys.h - Accounts for each key of a broker's file that will not be applied.
 *
 * Thread: any. Private to this folder.
 */
#pragma once

#include "common/config/findings.h"
#include "common/config/properties.h"

/* Adds a finding for each that is repeated, ignored, unknown or refused. It shows none of their
 * values, since any may be a secret. */
void keys_review(const struct properties *file, const char *path, struct findings *findings);

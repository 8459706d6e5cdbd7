/* loggers.h - The levels of this broker's log, as the settings of a BROKER_LOGGER resource. They
 * are not stored, and last until it stops.
 *
 * Thread: any.
 */
#pragma once

#include "common/config/describe.h"

/* Each has the level in force, whether its own or the root's. */
void loggers_describe(description_visit *visit, void *context);

/* Makes all of the edits, or none. */
bool loggers_edit(const struct edit *edits, size_t count, bool validate_only, struct error *err);

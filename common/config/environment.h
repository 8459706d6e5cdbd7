/* environment.h - Settings from KAFKA_* variables, named as in the common container images.
 *
 * Thread: any.
 */
#pragma once

#include "common/config/properties.h"

/* Adds an entry for each of the NAME=VALUE `variables` that stands for a setting, known or not.
 * They end with NULL, and must outlast `properties`. */
void environment_read(char *const *variables, struct properties *properties);

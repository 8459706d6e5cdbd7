/* error_fields.h - Finds the error codes in any message, led by its schema. */
#pragma once

#include "common/protocol/schema.h"

/* Calls `found` for each that this version has and that is not ERR_NONE, however deep it lies. */
void error_fields_visit(const struct schema *schema, int16_t version, const void *message,
                        void (*found)(void *context, int16_t code), void *context);

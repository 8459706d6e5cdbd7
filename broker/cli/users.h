/* users.h - The forms that the options of `rookery users` take. */
#pragma once

#include "common/base/error.h"

bool parse_scram_mechanism(const char *text, int64_t *number, struct error *err);
bool parse_scram_iterations(const char *text, int64_t *number, struct error *err);

/* acl_values.h - The forms that the values of `rookery acls` take. */
#pragma once

#include "common/base/error.h"

/* The `parse` of rows in the tables of options and commands. */
bool parse_principal(const char *text, int64_t *number, struct error *err);
bool parse_acl_host(const char *text, int64_t *number, struct error *err);

/* The number has a bit for each operation in the list. */
bool parse_operations(const char *text, int64_t *number, struct error *err);

/* password.h - Gets a password from somewhere other than the command line, where others see it. */
#pragma once

#include "common/base/error.h"

/* The first line of the file, or with NULL of the standard input. At a terminal it asks twice, and
 * shows nothing. Free it with secret_free_text. */
char *password_read(const char *path, struct error *err);

/* utf8.h - Reads the characters of text that may not be UTF-8 at all. */
#pragma once

#include "common/base/slice.h"

/* The length of the character that the text begins with, or 0 if it is not one. Needs a byte. */
size_t utf8_decode(struct slice text, uint32_t *code);

/* Whether it is a control character, breaks a line, or hides or reorders the text around it. */
bool utf8_is_invisible(uint32_t code);

/* output.h - Prints what a command found, as JSON or as aligned tables.
 *
 * A command builds its result once, as JSON; a table shows some keys of an array of objects. No
 * name that a user chose reaches the terminal as anything but visible text.
 */
#pragma once

#include "common/protocol/schema.h"

#include <jansson.h>
#include <stdio.h>

#define COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Null for a null or empty slice. Bytes that are not UTF-8 become U+FFFD. */
json_t *output_text(struct slice text);

/* Likewise, where even an empty one is a name. */
json_t *output_name(struct slice name);

/* Null for a negative number, which is how the protocol says "none". */
json_t *output_count(int64_t number);

/* An array, which a table shows as 1,2,3. */
json_t *output_ids(struct int32_list ids);

/* Each heading is its key in capitals. Prints nothing if there are no rows. */
void output_table(FILE *out, const json_t *rows, const char *const *keys);
void output_json(FILE *out, const json_t *value);

/* One of those two, on stdout. Releases `rows`. */
void output_rows(bool as_json, json_t *rows, const char *const *keys);

/* The text, made visible, and a newline. */
void output_line(FILE *out, struct slice text);

/* On stdout, under a problem's heading: the first of an array of texts, and what to do. */
void output_cases(const json_t *cases, size_t shown_max, const char *remedy);

/* One line on stderr. */
void output_complain(const char *format, ...) PRINTF_LIKE(1);

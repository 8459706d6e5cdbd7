/* properties.h - Reads Java's .properties format, remembering the line of each entry.
 *
 * Thread: any.
 *
 * Beyond Java, it reads UTF-8 and UTF-16, and drops unescaped blanks at the end of a value.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/base/slice.h"

struct property {
    char *key;
    char *value;
    int line;              /* 0 for an override or a variable. */
    struct slice variable; /* Its name, if it came from the environment. Borrowed. */
};

/* Zeroed, it is empty. In file order; a repeated key appears each time. */
struct properties {
    VEC(struct property) entries;
};

/* `source` names the text in messages. On failure nothing is left to free. */
bool properties_parse(struct slice text, const char *source, struct properties *out,
                      struct error *err);
bool properties_load(const char *path, struct properties *out, struct error *err);

/* Adds a `key=value` from the command line. It is taken literally, with no escapes. */
bool properties_override(struct properties *properties, const char *text, struct error *err);

/* For messages: "source:line", "$VARIABLE" or "--override". */
const char *property_place(const struct property *entry, const char *source, struct arena *arena);

/* The last entry with this key, or NULL. */
const struct property *properties_find(const struct properties *properties, const char *key);

void properties_free(struct properties *properties);

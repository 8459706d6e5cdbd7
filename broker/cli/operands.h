/* operands.h - Runs a command once for each name that it was given. */
#pragma once

#include "broker/cli/invocation.h"

#include <jansson.h>

/* Does something to what has that name, and adds what it has to say to `rows`. */
typedef bool operand_action(struct invocation *invocation, struct slice name, json_t *rows,
                            struct error *err);

/* One that fails does not stop the rest; all failures but the last are reported here. `explain`
 * puts the name in a failure's message. */
bool operands_each(struct invocation *invocation, operand_action *action,
                   void (*explain)(struct error *err, const char *name), json_t *rows,
                   struct error *err);

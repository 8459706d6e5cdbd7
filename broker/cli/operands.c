#include "broker/cli/operands.h"

#include "broker/cli/output.h"

static bool named_earlier(struct word_list names, size_t place)
{
    for (size_t i = 0; i < place; i++)
        if (strcmp(names.items[i], names.items[place]) == 0)
            return true;
    return false;
}

bool operands_each(struct invocation *invocation, operand_action *action,
                   void (*explain)(struct error *err, const char *name), json_t *rows,
                   struct error *err)
{
    struct word_list names = invocation->operands;
    bool ok = true;

    for (size_t i = 0; i < names.count; i++) {
        struct error problem;

        /* Twice could do it twice, as with a shift of a group's offsets. */
        if (named_earlier(names, i) || action(invocation, slice_of(names.items[i]), rows, &problem))
            continue;
        if (!ok)
            output_complain("%s", err->message);
        explain(&problem, names.items[i]);
        *err = problem;
        ok = false;
    }
    return ok;
}

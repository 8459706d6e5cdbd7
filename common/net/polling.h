/* polling.h - Whether a loop that has run out of work should look again before it sleeps.
 *
 * Waking an idle core takes longer than handling a small request, above all in a virtual machine,
 * and one replicated write wakes several. So a loop whose work comes in quick succession polls for
 * a moment, yielding the core between two looks. One whose work is sparse never does.
 *
 * Thread: one at a time. It reads no clock. Zeroed, it never polls.
 */
#pragma once

#include "common/base/macros.h"

struct polling {
    int64_t window_us; /* How long after its last work a loop may poll. */
    int64_t worked_at_us;
    bool lively;          /* The last work came soon after the one before. */
    int64_t quick_yields; /* In a row. */
    int64_t bar_us;
    int64_t barred_until_us;
};

void polling_worked(struct polling *polling, int64_t now_us);
bool polling_wanted(const struct polling *polling, int64_t now_us);

/* After each yield of the core. */
void polling_yielded(struct polling *polling, int64_t from_us, int64_t now_us);

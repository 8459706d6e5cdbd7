/* harness.h - What a fuzz target defines, and what it may use.
 *
 * A target states what must hold with INVARIANT or REQUIRE_OK, whose abort libFuzzer reports.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

/* Each target defines these two. The arena is emptied after every call. */
void fuzz_make_seeds(struct arena *arena);
void fuzz_run(uint8_t mode, struct slice input, struct arena *arena);

/* Has fuzz_run called with these, and with what libFuzzer makes of them. */
void fuzz_add_seed(uint8_t mode, struct slice input);

/* For a call that must succeed. */
#define REQUIRE_OK(call, err) ((call) ? (void)0 : fuzz_fail(__FILE__, __LINE__, err))
_Noreturn void fuzz_fail(const char *file, int line, const struct error *err);

/* Returns `accepted`, having checked that a refusal gives its cause. Leaves `err` blank. */
static inline bool fuzz_verdict(bool accepted, struct error *err)
{
    INVARIANT(accepted || (err->code != ERR_NONE && err->message[0] != '\0'));
    err->code = ERR_NONE;
    err->message[0] = '\0';
    return accepted;
}

/* Gives each whole batch at the front of `bytes` the checksum that fits it, which no mutation
 * would hit upon. */
void fuzz_mend_batches(uint8_t *bytes, size_t len);

/* Moves what precedes `separator`, or else everything, from `input` to the result. */
struct slice fuzz_take_until(struct slice *input, const char *separator);

/* A terminated copy. */
const char *fuzz_text(struct slice bytes, struct arena *arena);

/* recovery.h - Turns a surveyed log into a usable one, repairing what needs it.
 *
 * Thread: any. It blocks.
 */
#pragma once

#include "broker/log/survey.h"

struct recovery {
    enum last_stop stop;
    int64_t recovery_point; /* From the checkpoints, and 0 where they are silent. */
    int64_t high_watermark;
    struct loss *loss; /* Told before any record is dropped. */
};

bool recover_log(struct survey *survey, const struct recovery *recovery, struct error *err);

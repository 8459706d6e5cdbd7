/* survey.h - The first look at a partition's directory, which changes nothing in it.
 *
 * Thread: any. It blocks.
 */
#pragma once

#include "broker/log/log_state.h"
#include "broker/log/loss.h"
#include "broker/log/swap.h"

/* Zeroed but for a log from log_new, it is ready. */
struct survey {
    struct log *log;
    VEC(char *) litter;     /* The names of files that are of no use any more. */
    VEC(struct swap) swaps; /* Until they are finished, the segments are those that they replace. */
    bool padded;            /* Its last index ends in zeros, as a crash of Kafka leaves it. */
};

/* Gives the log its topic id, segments and list of snapshots. Fails on what only Kafka can open. */
bool survey_log(struct survey *survey, enum last_stop stop, struct error *err);

/* Whether finishing the swaps will remove that segment. */
bool survey_replaces(const struct survey *survey, const struct segment *segment);

/* Forgets what was found, and looks again. */
bool survey_again(struct survey *survey, enum last_stop stop, struct error *err);

/* Abandons the log, unless that has been set to NULL. */
void survey_free(struct survey *survey);

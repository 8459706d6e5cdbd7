/* proposer.h - Carries leaders' ISR proposals to the controller, in batches, until it answers.
 *
 * Thread: the home loop, except for submitting.
 */
#pragma once

#include "broker/metadata/node.h"

struct partition;
struct proposer;

struct proposer *proposer_new(struct node *node);

/* Once every partition is stopped. */
void proposer_free(struct proposer *proposer);

/* Any thread, and under the partition's mutex. The proposal itself is read when it is sent. */
void proposer_submit(struct proposer *proposer, struct partition *partition);

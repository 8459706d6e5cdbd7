/* topics.h - The `rookery topics` commands that have files of their own. */
#pragma once

#include "broker/cli/invocation.h"

bool run_topics_list(struct invocation *invocation, struct error *err);
bool run_topics_describe(struct invocation *invocation, struct error *err);
bool run_topics_alter(struct invocation *invocation, struct error *err);

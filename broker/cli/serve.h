/* serve.h - Where `rookery serve` finds its settings, for those who must find the same. */
#pragma once

#include "broker/cli/invocation.h"
#include "common/config/config.h"

/* From the operand, --env and --override. */
struct config_sources serve_sources(const struct invocation *invocation);

/* placement.h - Which partition of an internal topic a name belongs to, as Kafka reckons it. */
#pragma once

#include "common/base/slice.h"

int32_t placement_of_name(struct slice name, size_t partition_count);

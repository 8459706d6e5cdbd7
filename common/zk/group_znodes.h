/* group_znodes.h - The znodes through which coordinators and the controller agree on rebalances. */
#pragma once

#include "common/base/slice.h"

enum rebalance_cause {
    CAUSE_MEMBER,   /* The rebalance has begun, and the trigger releases its generation. */
    CAUSE_TOPIC,    /* The trigger begins it, once every broker knows of the change. */
    CAUSE_OPERATOR, /* The trigger begins it. */
};

/* What a coordinator's request says, and what the controller's trigger repeats. */
struct rebalance {
    int32_t generation; /* The one that it ends. */
    enum rebalance_cause cause;
    struct slice reason; /* For people. It may quote any bytes that a client sent. */
};

/* fence.h - Which of the controllers' requests a broker may still obey. Pure.
 *
 * Thread: one at a time. Zeroed, it is that of a broker that has yet to register.
 */
#pragma once

#include "common/base/error.h"
#include "common/protocol/messages.h"

/* What LeaderAndIsr, UpdateMetadata and StopReplica each say of themselves. */
struct stamp {
    int64_t broker_epoch; /* NO_EPOCH in old versions. */
    int32_t controller_epoch;
    int64_t serial; /* 0 from Kafka's controller. */
};

struct fence {
    int64_t broker_epoch;     /* The lowest that an order may be addressed to. */
    int32_t controller_epoch; /* The highest admitted. */
    int64_t serial;           /* The highest admitted under that epoch. */
    struct stamp witness;     /* The last order that came with a loss unrecorded. */
};

#define STAMP_OF(request) \
    ((struct stamp){(request)->broker_epoch, (request)->controller_epoch, (request)->serial})

void fence_registered(struct fence *fence, int64_t broker_epoch);
void fence_unregistered(struct fence *fence);

/* A broker listens before it registers, while a controller may still be sending orders for its last
 * life. Until this holds they cannot be told from those for the new one, and neither is admitted.
 */
bool fence_is_set(const struct fence *fence);

/* Once an order is admitted, none that was sent before it is. One that its controller gave up on
 * may still arrive, and would bring back old metadata or an erased log. */
enum error_code fence_admit(struct fence *fence, struct stamp stamp);

/* Whether an admitted order shows that a broker which may have lost records has left its ISRs.
 *
 * Our controller says nothing before then. Kafka's does not read the registration's warning, and
 * if it is new in office it never saw the broker go. But once it has spoken to one registration, it
 * takes the next for a restart. So after false, refuse the order and register again. */
bool fence_proves_loss_recorded(struct fence *fence, struct stamp stamp);

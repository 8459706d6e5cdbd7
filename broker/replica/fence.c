#include "broker/replica/fence.h"

void fence_registered(struct fence *fence, int64_t broker_epoch)
{
    fence->broker_epoch = broker_epoch;
}

void fence_unregistered(struct fence *fence)
{
    if (fence_is_set(fence))
        fence->broker_epoch++;
}

bool fence_is_set(const struct fence *fence)
{
    return fence->broker_epoch > 0;
}

enum error_code fence_admit(struct fence *fence, struct stamp stamp)
{
    bool same_controller = stamp.controller_epoch == fence->controller_epoch;

    if (stamp.broker_epoch != NO_EPOCH &&
        (!fence_is_set(fence) || stamp.broker_epoch < fence->broker_epoch))
        return ERR_STALE_BROKER_EPOCH;
    if (stamp.controller_epoch < fence->controller_epoch ||
        (same_controller && stamp.serial != 0 && stamp.serial < fence->serial))
        return ERR_STALE_CONTROLLER_EPOCH;
    fence->controller_epoch = stamp.controller_epoch;
    fence->serial = same_controller ? MAX(fence->serial, stamp.serial) : stamp.serial;
    return ERR_NONE;
}

bool fence_proves_loss_recorded(struct fence *fence, struct stamp stamp)
{
    const struct stamp *witness = &fence->witness;
    bool saw_us_go = witness->broker_epoch > 0 && witness->broker_epoch < stamp.broker_epoch &&
                     witness->controller_epoch == stamp.controller_epoch;

    if (stamp.serial != 0 || saw_us_go)
        return true;
    fence->witness = stamp;
    return false;
}

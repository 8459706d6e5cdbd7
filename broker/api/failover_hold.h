/* failover_hold.h - Keeps requests waiting while a broker that has fallen silent is replaced.
 *
 * Thread: the request's worker.
 */
#pragma once

#include "broker/api/request.h"

/* Runs `answer`, which must reply: at once unless a failover is expected, and otherwise after it.
 */
void failover_hold(struct request *request, request_step *answer);

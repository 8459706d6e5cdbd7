/* watchdog.h - Notices a thread that is stuck.
 *
 * The control thread keeps the session alive by itself, so a broker with a hung disk or worker
 * would otherwise lead for ever and serve nobody.
 *
 * Thread: control.
 */
#pragma once

#include "common/net/loop.h"

struct watchdog;

/* Gets true when a thread has been stuck for the timeout, and false once none is. */
typedef void watchdog_changed(void *context, bool stalled);

struct watchdog *watchdog_start(struct loop *loop, int32_t timeout_ms, watchdog_changed *changed,
                                void *context);

/* Takes NULL. */
void watchdog_stop(struct watchdog *watchdog);

/* supervisor.h - Tells a service manager how the broker is doing, as sd_notify(3) does.
 *
 * Thread: any. The protocol is one datagram, which is not worth loading libsystemd for.
 */
#pragma once

/* `state` is lines such as "READY=1". Does nothing unless $NOTIFY_SOCKET is set. */
void supervisor_tell(const char *state);

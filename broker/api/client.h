/* client.h - A connection that sends us requests, and the order in which they run.
 *
 * Thread: its worker.
 */
#pragma once

#include "common/base/slice.h"

/* For struct conn_limits. */
bool client_on_large_frame(void *context, struct slice head);

/* Closes every connection of the calling worker. */
void clients_close_all(void *unused);

/* On a worker: takes no more requests, hurries those that are parked, and closes the connections
 * that are owed no answer. Sets the bool if any is left. */
void clients_dismiss(void *busy);

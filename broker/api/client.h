/* client.h - A connection that sends us requests, and the order in which they run.
 *
 * Thread: its worker.
 */
#pragma once

/* Closes every connection of the calling worker. */
void clients_close_all(void *unused);

/* On a worker: takes no more requests, hurries those that are parked, and closes the connections
 * that are owed no answer. Sets the bool if any is left. */
void clients_dismiss(void *busy);

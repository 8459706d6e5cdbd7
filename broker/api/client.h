/* client.h - A connection that sends us requests, and the order in which they run.
 *
 * Thread: its worker.
 */
#pragma once

/* Closes every connection of the calling worker. */
void clients_close_all(void *unused);

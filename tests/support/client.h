/* client.h - One connection that sends exactly the requests that a test gives it.
 *
 * Owns:   its socket, until the test ends. An answer that is late or malformed fails the test.
 * Thread: the test's.
 */
#pragma once

#include "common/protocol/frame.h"

enum {
    NEWEST = -1 /* As a version: the API's last. */
};

struct client;

struct client *client_connect(int port);
void client_close(struct client *client);

/* Returns the ticket with which to receive the response. */
const struct request_header *client_send(struct client *client, enum api_key api, int version,
                                         const void *request);

/* The next response, which must be the one for this ticket. */
void *client_receive(struct client *client, const struct request_header *ticket);

void *client_call(struct client *client, enum api_key api, int version, const void *request);

/* Whether QUIET_MS pass with no answer and no hang-up. */
bool client_hears_nothing(struct client *client);

/* For what the codec would not write or read. Sent frames have their length; read ones do not. */
struct slice request_frame(const struct request_header *header, const void *request);
void client_send_bytes(struct client *client, struct slice bytes);
struct slice client_read_frame(struct client *client);

/* Waits for the broker's next move: true if it hangs up, false if it answers. */
bool client_is_dropped(struct client *client);

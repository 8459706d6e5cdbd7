/* client.h - One connection that sends exactly the requests that a test gives it.
 *
 * Owns:   its socket, until the test ends. An answer that is late or malformed fails the test.
 * Thread: the test's.
 */
#pragma once

#include "common/protocol/frame.h"

#include <openssl/types.h>

enum {
    NEWEST = -1 /* As a version: the API's last. */
};

struct client;

struct client *client_connect(int port);

/* From another address of the loopback network, such as 127.0.0.2. */
struct client *client_connect_from(const char *address, int port);

/* Takes over `ssl`, and holds the handshake. See security.h for the rest. */
void client_adopt_tls(struct client *client, SSL *ssl);
const X509 *client_peer_certificate(const struct client *client);

/* The client id of its later requests, which is "test" at first. */
void client_set_id(struct client *client, const char *id);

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

/* Sends what the socket takes without waiting, and returns the rest; nothing if it has hung up. */
struct slice client_offer_bytes(struct client *client, struct slice bytes);

/* Without waiting or reading: whether the broker has closed or reset the connection. */
bool client_was_dropped(struct client *client);

/* Waits for the broker's next move: true if it hangs up, false if it answers. */
bool client_is_dropped(struct client *client);

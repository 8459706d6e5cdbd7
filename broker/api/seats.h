/* seats.h - How many connections there may be, in all and from one address.
 *
 * With one listener, another broker cannot be told from a client until it speaks. So a connection
 * to the inter-broker listener that is over a limit gets a spare seat, on trial.
 *
 * Thread: any.
 */
#pragma once

#include "broker/api/descriptors.h"

struct seats;

struct seat {
    enum {
        SEAT_NONE,
        SEAT_CLIENT,
        SEAT_SPARE,
    } kind;
    struct host_count *host; /* The table's. */
};

/* Resolves the names in max.connections.per.ip.overrides, so it may wait for DNS. */
struct seats *seats_new(const struct config *config, struct descriptor_shares shares,
                        struct error *err);

/* Takes NULL. */
void seats_free(struct seats *seats);

/* `address` is as address_host gives it. Unless the seat is a client's, `why` names the
 * limit. */
struct seat seats_take(struct seats *seats, const char *listener, struct slice address,
                       struct error *why);

void seats_leave(struct seats *seats, struct seat seat);

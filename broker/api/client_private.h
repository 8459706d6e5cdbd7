/* client_private.h - What client.c, which runs requests, shares with admission.c, which decides
 * who may come in and who may stay, and with authentication.c, which finds out who they are.
 *
 * Thread: the client's worker.
 */
#pragma once

#include "broker/api/authentication.h"
#include "broker/api/metering.h"
#include "broker/api/request.h"
#include "common/net/conn.h"

struct client {
    struct service *service;
    struct loop *worker;
    struct gate *gate;
    struct address_text address;
    int socket;
    struct conn *conn; /* NULL once it is gone. */
    struct task task;  /* Opens it, and later frees it. */
    struct request *requests;
    size_t request_count;
    size_t bulky_bytes;    /* Of its requests that are counted in the service's. */
    size_t inflated_bytes; /* Since it last rested. */
    struct timer rest;
    bool resting;
    int64_t rest_ends_at_ms;
    struct memory memory;
    struct metering metering;
    struct client *prev, *next;

    /* authentication.c's. */
    struct authentication authentication;
    char *principal;

    /* admission.c's. */
    struct seat seat;
    struct error *on_trial; /* The limit that it is over, until it has shown that it is a broker. */
    struct client *trial_prev, *trial_next;
    bool has_spoken;
    bool is_broker;
    int64_t idle_ms;
};

/* The calling worker's open connections. */
struct client *clients_of_worker(void);

/* On its worker: starts reading. */
void client_start(struct client *client);

/* Its next request waits at least this long. Does nothing once the connection is gone. */
void client_mute(struct client *client, int64_t duration_ms);

/* Logs `why` unless it is NULL. The client itself is freed later. */
void client_hang_up(struct client *client, const struct error *why);

/* Looks at the start of each frame until `has_spoken`. False if that has closed the connection. */
bool admission_hear(struct client *client, struct slice head);

/* Its connection is gone, and it is no longer among the worker's. */
void admission_leave(struct client *client);

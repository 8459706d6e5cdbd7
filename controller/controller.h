/* controller.h - This broker's candidacy for controller, and the controller itself while it is one.
 *
 * Owns:   its connections to the brokers.
 * Thread: control.
 */
#pragma once

#include "common/base/arena.h"
#include "common/config/config.h"
#include "common/net/loop.h"
#include "common/protocol/messages.h"

struct client_security;
struct controller;
struct diagnosis;
struct zk;

/* The connection that is held to another broker has broken, or that broker has answered again. */
typedef void controller_silence(void *context, int32_t broker_id, bool silent);

/* Call it each time the broker has registered. */
struct controller *controller_start(struct loop *loop, struct zk *zk, const struct config *config,
                                    struct client_security *security, int32_t broker_id,
                                    controller_silence *silence, void *context);

/* Resigns, and answers the calls in progress with NOT_CONTROLLER. Takes NULL. */
void controller_stop(struct controller *controller);

/* A request that only the controller can answer: one that machine_refuse lists. The caller keeps
 * all of it alive, and leaves the arena alone, until `done`. */
struct controller_call {
    enum api_key api;
    int16_t version;
    const void *request;
    struct arena *arena;
    void *response; /* The answer, in the arena. */
    void (*done)(struct controller_call *call);
};

/* Calls `done` exactly once, perhaps before returning. With a NULL or unelected controller, the
 * answer is NOT_CONTROLLER. */
void controller_submit(struct controller *controller, struct controller_call *call);

/* Whether this broker is the controller. Takes NULL. */
bool controller_in_office(const struct controller *controller);

/* While it is: as machine_diagnose. */
bool controller_diagnose(struct controller *controller, struct diagnosis *last);

/* Whether a Java broker is the controller. Takes NULL. */
bool controller_is_java(const struct controller *controller);

/* handover.h - Controlled shutdown: has the broker's work given to others while it still serves.
 *
 * Thread: control.
 */
#pragma once

#include "broker/metadata/node.h"

struct handover;

/* Each is called once at most, and neither may free the handover. */
struct handover_events {
    /* Another broker can be the controller, so this one must cease to be it, or to stand. */
    void (*resign)(void *context);
    /* It is time to stop, whether or not all could be handed over. */
    void (*done)(void *context);
};

/* The broker's registration should say by now, or soon, that it is stopping. */
struct handover *handover_start(struct node *node, const struct handover_events *events,
                                void *context);

/* Ends it wherever it has got to. Takes NULL. */
void handover_free(struct handover *handover);

/* auto_create.h - Asks the controller for the topics that Metadata requests name and nobody made.
 *
 * The request waits a moment for them, so the client's first answer is usually its last.
 *
 * Thread: the home loop, but for auto_create.
 */
#pragma once

#include "broker/api/request.h"

struct auto_creator;

struct wanted_topic {
    struct slice name;
    enum error_code code; /* What to say of it, should it still be missing. */
};

struct wish {
    SCHEMA_LIST(wanted_topic, struct wanted_topic) topics;
    request_step *resume; /* Runs on the request's worker. */
};

struct auto_creator *auto_creator_new(struct node *node);
void auto_creator_free(struct auto_creator *creator);

/* On the request's worker. Its `state` is a struct wish, whose topics are sorted by name. */
void auto_create(struct request *request);

/* NULL if the wish has no such topic. */
struct wanted_topic *wish_find(const struct wish *wish, struct slice name);

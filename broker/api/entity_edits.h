/* entity_edits.h - Carries out one request's edits to the znodes of users and clients, one after
 * another, and answers once this broker has applied them.
 *
 * Thread: called on the request's worker. The edits are made on the control thread.
 */
#pragma once

#include "broker/api/request.h"
#include "broker/metadata/quota.h"

struct entity_edit {
    struct quota_entity entity;

    /* Changes what the znode holds. It runs again if someone else writes first. */
    bool (*apply)(void *context, struct overrides *stored, struct error *err);
    void *context;

    /* Where the response takes a failure. */
    int16_t *error_code;
    struct slice *error_message;
};

struct entity_edits {
    struct entity_edit *items;
    size_t count;
    bool validate_only;
    const void *response; /* In the request's arena, like the rest. */
};

void entity_edit_refuse(struct request *request, const struct entity_edit *edit,
                        const struct error *err);

/* Passes over those that have been refused. */
void entity_edits_run(struct request *request, struct entity_edits edits);

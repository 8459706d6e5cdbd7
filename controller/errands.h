/* errands.h - The calls that mark what they want, and are answered once it has come about. Private.
 */
#pragma once

#include "controller/state.h"

struct errand {
    enum api_key api;
    int32_t (*timeout_ms)(const struct controller_call *call); /* NULL if the API has none. */

    /* Runs with every earlier decision committed. False, having done nothing, if it must wait. */
    bool (*begin)(struct machine *machine, struct call *call);

    /* True once the response is final. NULL if `begin` makes it so. */
    bool (*finish)(struct machine *machine, struct call *call);
};

extern const struct errand shutdown_errand, election_errand, reassignment_errand, listing_errand,
    deletion_errand;

/* Whether the live brokers have applied all that was decided when this was first asked. */
bool errand_applied(struct machine *machine, struct call *call);

void verdict_set(struct partition_verdict *verdict, const struct error *err, struct arena *arena);

/* Fails with ERR_UNKNOWN_TOPIC_OR_PARTITION, or because the topic has been set aside. */
struct partition *partition_named(const struct machine *machine, struct slice topic, int32_t index,
                                  struct error *err);

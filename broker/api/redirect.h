/* redirect.h - What to tell a client that has come to the wrong broker. */
#pragma once

#include "broker/api/request.h"

/* A topic as a request names it: by id if `name` is null. */
struct topic_ref {
    struct slice name;
    struct uuid id;
};

/* A reference to the local partition, or NULL with the reason in `code`. */
struct partition *redirect_find(const struct request *request, struct topic_ref topic,
                                int32_t index, enum error_code *code);

/* If `code` means that the leader is elsewhere, names it, and lists its address in `endpoints`,
 * which saves the client a Metadata request. */
void redirect_hint(struct request *request, struct topic_ref topic, int32_t index,
                   enum error_code code, struct current_leader *leader,
                   struct node_endpoint_list *endpoints);

/* client.h - A blocking client of a cluster: finds the broker for each request, and tries again
 * through failovers until the command's time is up.
 *
 * Owns: its connections. It and every response live in the arena that it was given.
 */
#pragma once

#include "common/protocol/frame.h"

struct client;
struct client_security;

/* `servers` must have passed parse_servers. `security` is NULL for plain text, and must outlive the
 * client. The timeout runs from now, over all requests. */
struct client *client_open(const char *servers, struct client_security *security,
                           int64_t timeout_ms, struct arena *arena, struct error *err);

/* Takes NULL. */
void client_close(struct client *client);

int32_t client_timeout_ms(const struct client *client);

/* Starts the timeout afresh, for a command that has no limit while it gets on. */
void client_renew_timeout(struct client *client);

/* For a command that polls for hours: each response from now on lives only until the next call. */
void client_begin_round(struct client *client);

enum route {
    TO_ANY_BROKER,
    TO_BROKER, /* One that the last metadata listed. */
    TO_COORDINATOR,
    TO_TRANSACTION_COORDINATOR,
    TO_CONTROLLER,
};

struct verdict {
    int code;
    struct slice message; /* May be null. */
};

/* Of a list that must have just one result, with an error code and a message. */
#define ONLY_VERDICT(results)                                                                \
    ((results).count == 1                                                                    \
         ? (struct verdict){(results).items[0].error_code, (results).items[0].error_message} \
         : (struct verdict){.code = ERR_UNKNOWN_SERVER_ERROR})

/* The message of a failure, or else its code's name. */
struct slice partition_verdict_text(const struct partition_verdict *verdict);

struct question {
    enum route route;
    int32_t broker_id;  /* Given for TO_BROKER; filled in for the coordinator and the controller. */
    struct slice group; /* Or the transactional id, for its coordinator. */
    enum api_key api;
    const void *request;
    struct verdict (*verdict)(const void *response); /* Finds its error; may be NULL. */
    bool quick;        /* It waits for nothing, though it is for a coordinator or the controller. */
    bool unrepeatable; /* It is not sent again once an answer has been lost. */
    bool answer_lost;  /* Filled in: an attempt that got no answer may have had its effect. */
};

/* The response, unless it has an error: then that is the failure. */
const void *client_ask(struct client *client, struct question *question, struct error *err);

/* Likewise but in one attempt, for a caller whose own loop ends with client_retry. */
const void *client_ask_once(struct client *client, struct question *question, struct error *err);

/* Pauses and returns true, unless the error is one that lasts or the time is up. */
bool client_retry(struct client *client, struct error *err);

/* The brokers and these topics, afresh. It creates none. */
const struct metadata_response *client_metadata(struct client *client, struct string_list topics,
                                                struct error *err);
const struct metadata_response *client_metadata_of_all(struct client *client, struct error *err);

#include "broker/api/authentication.h"

#include "broker/api/client_private.h"
#include "broker/api/dispatch.h"
#include "broker/metadata/credentials.h"
#include "common/auth/principal.h"
#include "common/auth/sasl_server.h"
#include "common/base/clock.h"
#include "common/base/endian.h"
#include "common/base/logging_rare.h"
#include "common/base/metrics.h"
#include "common/net/tls_handshake.h"

enum {
    /* Twice the longest SASL message, and too small to draw on the budget for requests. */
    EARLY_FRAME_MAX_BYTES = 32 << 10,
    REFUSALS_LOGGED = 20,
};

struct exchange {
    struct sasl_server *server;
    struct decoy_key decoy_key;
};

void authentication_log_refusal(const struct client *client, const struct error *why)
{
    metric_add(METRIC_AUTHENTICATION_FAILURES, 1);
    LOG_WARN_AT_MOST(REFUSALS_LOGGED, "refusing the connection from %s on listener %s: %s",
                     client->address.text, client->gate->name, why->message);
}

static void end_exchange(struct authentication *state)
{
    if (state->exchange == NULL)
        return;
    sasl_server_free(state->exchange->server);
    explicit_bzero(state->exchange, sizeof *state->exchange);
    free(state->exchange);
    state->exchange = NULL;
}

void authentication_free(struct authentication *authentication)
{
    end_exchange(authentication);
}

/* A `user` of NULL leaves the principal as it is. */
static void let_in(struct client *client, const char *user, int64_t session_ms)
{
    struct authentication *state = &client->authentication;

    if (user != NULL) {
        free(client->principal);
        client->principal = principal_of_user(slice_of(user));
    }
    state->stage = AWAITING_NOTHING;
    state->passed = true;
    state->settled = session_ms == 0;
    state->expires_at_ms = session_ms == 0 ? NEVER : clock_monotonic_ms() + session_ms;
    conn_cap_frames(client->conn, (size_t)client->service->node->config->socket_request_max_bytes,
                    "socket.request.max.bytes");
}

/* TLS ------------------------------------------------------------------------------------------ */

static void on_secured(void *context, const SSL *ssl)
{
    struct client *client = context;
    struct error err;

    if (security_has_sasl(client->gate->protocol)) {
        client->authentication.stage = AWAITING_HANDSHAKE;
        return;
    }

    char *subject = tls_peer_subject(ssl);
    char *user = subject ? principal_rules_apply(client->gate->rules, subject, &err) : NULL;

    if (subject != NULL && user == NULL)
        client_hang_up(client, &err);
    else
        let_in(client, user, 0);
    free(user);
    free(subject);
}

void authentication_begin(struct client *client)
{
    enum security_protocol protocol = client->gate->protocol;

    client->principal = xstrdup(PRINCIPAL_ANONYMOUS);
    if (protocol == SECURITY_PLAINTEXT) {
        let_in(client, NULL, 0);
        return;
    }
    client->authentication.stage = security_has_tls(protocol) ? AWAITING_TLS : AWAITING_HANDSHAKE;
    conn_cap_frames(client->conn, EARLY_FRAME_MAX_BYTES, "the limit before authentication");
    if (security_has_tls(protocol))
        conn_secure(client->conn, gate_accept_tls(client->gate), on_secured);
}

void authentication_review(struct client *client, int64_t elapsed_ms)
{
    struct authentication *state = &client->authentication;
    int32_t limit_ms = client->service->node->config->authentication_timeout_ms;
    struct error why;

    /* The first review may come at once. */
    bool late = state->waited_ms >= limit_ms;
    state->waited_ms += elapsed_ms;
    if (!late || state->stage == AWAITING_REFUSAL)
        return;
    error_set(&why, ERR_REQUEST_TIMED_OUT,
              "its %s did not finish within connection.authentication.timeout.ms, %d",
              state->stage == AWAITING_TLS ? "TLS handshake" : "SASL login", limit_ms);
    client_hang_up(client, &why);
}

/* SASL ----------------------------------------------------------------------------------------- */

static void deliver_refusal(struct request *request)
{
    struct client *client = request->client;

    request_reply(request, request->state);
    if (client->conn != NULL)
        client_hang_up(client, NULL);
}

/* The pause slows a client that guesses, or that retries for ever. `response` is in the arena. */
static void refuse(struct request *request, void *response, const struct error *why)
{
    struct authentication *state = &request->client->authentication;

    authentication_log_refusal(request->client, why);
    end_exchange(state);
    state->stage = AWAITING_REFUSAL;
    request->state = response;
    request_park(request, request->service->node->config->failed_authentication_delay_ms,
                 deliver_refusal);
}

static void begin_exchange(struct client *client, enum sasl_mechanism mechanism)
{
    struct credentials *credentials = client->service->node->credentials;
    struct exchange *exchange = xmalloc(sizeof *exchange);

    exchange->decoy_key = credentials_decoy_key(credentials);
    exchange->server = sasl_server_new(&(struct sasl_server_options){
        .mechanism = mechanism,
        .plain_users = client->gate->mechanisms[mechanism].jaas,
        .find_credential = credentials_find,
        .context = credentials,
        .decoy_key = SCRAM_SLICE(exchange->decoy_key),
    });
    client->authentication.exchange = exchange;
    client->authentication.mechanism = mechanism;
}

static bool choose_mechanism(const struct client *client, struct slice name,
                             enum sasl_mechanism *out, struct error *err)
{
    const struct authentication *state = &client->authentication;

    if (!sasl_mechanism_parse(name, out, err))
        return false;
    if (!client->gate->mechanisms[*out].enabled)
        return fail(err, ERR_UNSUPPORTED_SASL_MECHANISM,
                    "it asks for %s, which is not in sasl.enabled.mechanisms",
                    sasl_mechanism_name(*out));
    if (state->passed && *out != state->mechanism)
        return fail(err, ERR_UNSUPPORTED_SASL_MECHANISM,
                    "it logged in with %s, and now asks for %s",
                    sasl_mechanism_name(state->mechanism), sasl_mechanism_name(*out));
    return true;
}

void handle_sasl_handshake(struct request *request)
{
    const struct sasl_handshake_request *in = request->message;
    struct sasl_handshake_response *response =
        MESSAGE_NEW(&request->arena, sasl_handshake_response);
    struct client *client = request->client;
    enum sasl_mechanism mechanism;
    struct error err;

    response->mechanisms.items =
        arena_array(&request->arena, SASL_MECHANISM_COUNT, sizeof(struct slice));
    if (client->authentication.settled) {
        response->error_code = ERR_ILLEGAL_SASL_STATE;
        request_reply(request, response);
        return;
    }
    for (enum sasl_mechanism each = 0; each < SASL_MECHANISM_COUNT; each++)
        if (client->gate->mechanisms[each].enabled)
            response->mechanisms.items[response->mechanisms.count++] =
                slice_of(sasl_mechanism_name(each));
    if (!choose_mechanism(client, in->mechanism, &mechanism, &err)) {
        response->error_code = (int16_t)err.code;
        refuse(request, response, &err);
        return;
    }
    begin_exchange(client, mechanism);
    client->authentication.stage =
        request->header.api_version == 0 ? AWAITING_TOKEN : AWAITING_MESSAGE;
    request_reply(request, response);
}

static bool finish_login(struct client *client, const char *user, struct error *err)
{
    const struct authentication *state = &client->authentication;

    if (state->passed && !slice_is(principal_name(slice_of(client->principal)), user))
        return fail(err, ERR_SASL_AUTHENTICATION_FAILED,
                    "Authentication failed: a connection cannot change its user");
    let_in(client, state->passed ? NULL : user,
           client->gate->mechanisms[state->mechanism].session_ms);
    return true;
}

/* Fills in the response, which is for version 0 too. False if it has refused the request. */
static bool take_message(struct request *request, struct slice message,
                         struct sasl_authenticate_response *out, bool framed)
{
    struct client *client = request->client;
    struct authentication *state = &client->authentication;
    struct sasl_server *server = state->exchange->server;
    struct slice answer;
    struct error err;
    enum sasl_step step = sasl_server_step(server, message, &answer, &err);

    if (step == SASL_FAILED ||
        (step == SASL_DONE && !finish_login(client, sasl_server_user(server), &err))) {
        const char *claimed = sasl_server_claimed_user(server);

        out->error_code = (int16_t)err.code;
        out->error_message = arena_copy(&request->arena, slice_of(err.message));
        error_prefix(&err, "%s login as '%.100s'", sasl_mechanism_name(state->mechanism),
                     claimed ? claimed : "");
        refuse(request, framed ? out : NULL, &err);
        return false;
    }
    out->auth_bytes = arena_copy(&request->arena, answer);
    if (step == SASL_DONE) {
        out->session_lifetime_ms = client->gate->mechanisms[state->mechanism].session_ms;
        end_exchange(state);
    }
    return true;
}

void handle_sasl_authenticate(struct request *request)
{
    const struct sasl_authenticate_request *in = request->message;
    struct sasl_authenticate_response *response =
        MESSAGE_NEW(&request->arena, sasl_authenticate_response);

    if (request->client->authentication.stage != AWAITING_MESSAGE) {
        response->error_code = ERR_ILLEGAL_SASL_STATE;
        response->error_message = slice_of("no SASL login is under way on this connection");
        request_reply(request, response);
    } else if (take_message(request, in->auth_bytes, response, true)) {
        request_reply(request, response);
    }
}

static void take_token(struct request *request, struct slice token)
{
    struct sasl_authenticate_response *response =
        MESSAGE_NEW(&request->arena, sasl_authenticate_response);
    uint8_t prefix[FRAME_PREFIX_BYTES];

    request->header.api_key = API_SASL_AUTHENTICATE;
    if (!take_message(request, token, response, false))
        return;
    store_be32(prefix, (int32_t)response->auth_bytes.len);
    conn_send_bytes(request->client->conn, (struct slice){prefix, sizeof prefix});
    conn_send_bytes(request->client->conn, response->auth_bytes);
    request_reply(request, NULL);
}

static bool check_allowed(const struct client *client, int key, struct error *why)
{
    const struct authentication *state = &client->authentication;
    bool opens = key == API_API_VERSIONS || key == API_SASL_HANDSHAKE;

    if (state->stage == AWAITING_NOTHING)
        return opens || clock_monotonic_ms() < state->expires_at_ms ||
               fail(why, ERR_SASL_AUTHENTICATION_FAILED,
                    "the login of %.100s has outlived connections.max.reauth.ms",
                    client->principal);
    if ((state->stage == AWAITING_HANDSHAKE && opens) ||
        (state->stage == AWAITING_MESSAGE && key == API_SASL_AUTHENTICATE))
        return true;

    const struct api *api = api_find(key);
    return fail(
        why, ERR_ILLEGAL_SASL_STATE,
        "it sent %s before finishing a SASL login; the client's security.protocol must be %s",
        api ? api->name : "an unknown request", security_protocol_name(client->gate->protocol));
}

bool authentication_intercept(struct request *request, struct slice frame)
{
    struct client *client = request->client;
    struct error why;

    if (client->authentication.stage == AWAITING_TOKEN) {
        take_token(request, frame);
        return true;
    }
    if (check_allowed(client, frame.len >= sizeof(int16_t) ? load_be16(frame.data) : -1, &why))
        return false;
    request_disconnect(request, &why);
    return true;
}

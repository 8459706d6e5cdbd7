#include "common/auth/sasl_server.h"

#include "common/auth/principal.h"
#include "common/auth/scram.h"
#include "common/auth/secret.h"

#define refuse(err, ...) \
    fail(err, ERR_SASL_AUTHENTICATION_FAILED, "Authentication failed: " __VA_ARGS__)

enum {
    DECOY_KEY_MIN_BYTES = 16
};

enum stage {
    AWAITING_FIRST,
    AWAITING_PROOF,
    ACCEPTED,
    REFUSED,
};

struct sasl_server {
    struct sasl_server_options options;
    enum stage stage;
    char *user;
    struct buffer answer;

    /* SCRAM, between its two steps. */
    bool user_exists;
    struct scram_credential credential;
    struct buffer binding;    /* The client's header in base64, which it must repeat. */
    struct buffer nonce;      /* Its part, then ours. */
    struct buffer transcript; /* RFC 5802's AuthMessage. */
};

struct sasl_server *sasl_server_new(const struct sasl_server_options *options)
{
    struct sasl_server *server = xcalloc(1, sizeof *server);

    if (options->mechanism == SASL_PLAIN)
        INVARIANT(options->plain_users != NULL);
    else
        INVARIANT(options->find_credential && options->decoy_key.len >= DECOY_KEY_MIN_BYTES);
    server->options = *options;
    return server;
}

static bool refuse_credentials(struct error *err)
{
    return refuse(err, "Invalid username or password");
}

static bool refuse_other_identity(struct error *err)
{
    return refuse(err, "the authorization id differs from the user name; leave it empty");
}

static bool refuse_syntax(const struct sasl_server *server, struct error *err)
{
    return refuse(err, "the client's message is not valid %s",
                  sasl_mechanism_name(server->options.mechanism));
}

static bool check_plain(struct sasl_server *server, struct slice message, struct error *err)
{
    struct slice acting_as, user, password;

    if (!scram_next_field(&message, '\0', &acting_as) || !scram_next_field(&message, '\0', &user) ||
        !scram_next_field(&message, '\0', &password) || message.data != NULL)
        return refuse_syntax(server, err);
    if (!principal_name_is_valid(user))
        return refuse(err, "the user name is empty or has a control character");
    server->user = slice_dup(user);
    if (password.len == 0)
        return refuse(err, "the password is empty");
    if (acting_as.len > 0 && !slice_equal(acting_as, user))
        return refuse_other_identity(err);

    /* An unknown user is compared with the empty password, which was refused above. */
    char *option = xasprintf("user_%s", server->user);
    const char *expected = jaas_option(server->options.plain_users, option);
    free(option);
    if (!secret_equal(password, slice_of(expected ? expected : "")))
        return refuse_credentials(err);
    server->stage = ACCEPTED;
    return true;
}

/* The decoy is made whether or not it is needed, so that both cases take as long. */
static void choose_credential(struct sasl_server *server)
{
    const struct sasl_server_options *options = &server->options;
    struct slice user = slice_of(server->user);
    size_t key_bytes = scram_key_bytes(options->mechanism);
    struct scram_key entropy;

    scram_hmac(options->mechanism, options->decoy_key, user, &entropy);
    struct scram_credential decoy = {.salt = scram_salt_from(&entropy),
                                     .stored_key.len = key_bytes,
                                     .server_key.len = key_bytes,
                                     .iterations = SCRAM_ITERATIONS_MIN};

    server->user_exists =
        options->find_credential(options->context, options->mechanism, user, &server->credential);
    if (!server->user_exists)
        server->credential = decoy;
}

static void challenge(struct sasl_server *server, struct slice bare, struct slice client_nonce)
{
    struct scram_salt random = scram_salt_random();
    struct slice ours =
        server->options.nonce ? slice_of(server->options.nonce) : SCRAM_SLICE(random);

    choose_credential(server);
    buffer_printf(&server->nonce, "%.*s%.*s", SLICE_ARGS(client_nonce), SLICE_ARGS(ours));
    buffer_printf(&server->answer, "r=%s,s=", (const char *)server->nonce.data);
    scram_append_base64(&server->answer, SCRAM_SLICE(server->credential.salt));
    buffer_printf(&server->answer, ",i=%d", server->credential.iterations);

    buffer_append(&server->transcript, bare.data, bare.len);
    buffer_printf(&server->transcript, ",%s,", (const char *)server->answer.data);
    server->stage = AWAITING_PROOF;
}

static bool read_first(struct sasl_server *server, struct slice message, struct error *err)
{
    struct slice rest = message, flag, acting_as, name, nonce, extension, value;

    /* Kafka has no channel binding, so the flag is always "n". */
    if (!scram_next_field(&rest, ',', &flag) || !slice_is(flag, "n") ||
        !scram_next_field(&rest, ',', &acting_as))
        return refuse_syntax(server, err);
    struct slice bare = rest;

    if (!scram_take(&rest, "n=", &name) || !scram_take(&rest, "r=", &nonce) ||
        !scram_nonce_is_valid(nonce))
        return refuse_syntax(server, err);
    server->user = scram_read_name(name);
    if (server->user == NULL)
        return refuse_syntax(server, err);
    if (acting_as.len > 0 && !(scram_take(&acting_as, "a=", &value) && slice_equal(value, name)))
        return refuse_other_identity(err);

    while (rest.data != NULL) {
        if (!scram_take_extension(&rest, &extension, &value))
            return refuse_syntax(server, err);
        if (slice_is(extension, "tokenauth") && value.len == strlen("true") &&
            strncasecmp((const char *)value.data, "true", value.len) == 0)
            return refuse(err, "delegation tokens are not supported; log in as a user");
    }
    scram_append_base64(&server->binding, (struct slice){message.data, message.len - bare.len});
    challenge(server, bare, nonce);
    return true;
}

/* Turns the proof back into the client's key, whose hash is what we store. */
static bool proves(const struct sasl_server *server, struct scram_key *proof)
{
    enum sasl_mechanism mechanism = server->options.mechanism;
    struct slice stored_key = SCRAM_SLICE(server->credential.stored_key);
    struct scram_key scratch;

    scram_hmac(mechanism, stored_key, buffer_slice(&server->transcript), &scratch);
    scram_xor(proof, &scratch);
    scram_hash(mechanism, SCRAM_SLICE(*proof), &scratch);
    bool matches = secret_equal(SCRAM_SLICE(scratch), stored_key);
    OPENSSL_cleanse(proof, sizeof *proof);
    OPENSSL_cleanse(&scratch, sizeof scratch);
    return matches && server->user_exists;
}

/* Before 2.6.1, librdkafka sends its own part of the nonce twice. Kafka allows that too. */
static bool ends_with(struct slice text, struct slice end)
{
    return text.len >= end.len &&
           slice_equal((struct slice){text.data + text.len - end.len, end.len}, end);
}

static bool check_proof(struct sasl_server *server, struct slice message, struct error *err)
{
    enum sasl_mechanism mechanism = server->options.mechanism;
    struct slice rest = message, binding, nonce, proof_text, extension, value;
    struct scram_key proof, signature;

    if (!scram_take(&rest, "c=", &binding) || !scram_take(&rest, "r=", &nonce))
        return refuse_syntax(server, err);
    while (!scram_take(&rest, "p=", &proof_text))
        if (!scram_take_extension(&rest, &extension, &value))
            return refuse_syntax(server, err);
    if (rest.data != NULL || !scram_read_key(mechanism, proof_text, &proof))
        return refuse_syntax(server, err);
    if (!slice_equal(binding, buffer_slice(&server->binding)) ||
        !ends_with(nonce, buffer_slice(&server->nonce)))
        return refuse(err, "the client's proof is for another exchange");

    buffer_append(&server->transcript, message.data, message.len - strlen(",p=") - proof_text.len);
    if (!proves(server, &proof))
        return refuse_credentials(err);
    scram_hmac(mechanism, SCRAM_SLICE(server->credential.server_key),
               buffer_slice(&server->transcript), &signature);
    buffer_printf(&server->answer, "v=");
    scram_append_base64(&server->answer, SCRAM_SLICE(signature));
    server->stage = ACCEPTED;
    return true;
}

static bool advance(struct sasl_server *server, struct slice message, struct error *err)
{
    if (server->stage == ACCEPTED || server->stage == REFUSED)
        return fail(err, ERR_ILLEGAL_SASL_STATE, "the SASL exchange is already over");
    if (message.len > SASL_MESSAGE_MAX_BYTES)
        return refuse(err, "the client's message has %zu bytes, and the limit is %d", message.len,
                      SASL_MESSAGE_MAX_BYTES);
    if (server->options.mechanism == SASL_PLAIN)
        return check_plain(server, message, err);
    return server->stage == AWAITING_FIRST ? read_first(server, message, err)
                                           : check_proof(server, message, err);
}

enum sasl_step sasl_server_step(struct sasl_server *server, struct slice message,
                                struct slice *answer, struct error *err)
{
    server->answer.len = 0;
    if (!advance(server, message, err))
        server->stage = REFUSED;
    *answer = buffer_slice(&server->answer);
    if (server->stage == AWAITING_PROOF)
        return SASL_CONTINUE;
    scram_credential_wipe(&server->credential);
    return server->stage == ACCEPTED ? SASL_DONE : SASL_FAILED;
}

const char *sasl_server_user(const struct sasl_server *server)
{
    return server->stage == ACCEPTED ? server->user : NULL;
}

const char *sasl_server_claimed_user(const struct sasl_server *server)
{
    return server->user;
}

void sasl_server_free(struct sasl_server *server)
{
    if (server == NULL)
        return;
    scram_credential_wipe(&server->credential);
    secret_free_buffer(&server->answer);
    buffer_free(&server->binding);
    buffer_free(&server->nonce);
    buffer_free(&server->transcript);
    free(server->user);
    free(server);
}

#include "common/auth/sasl_client.h"

#include "common/auth/principal.h"
#include "common/auth/scram.h"
#include "common/auth/secret.h"

#include <pthread.h>

#define give_up(err, ...) fail(err, ERR_SASL_AUTHENTICATION_FAILED, __VA_ARGS__)

/* No channel binding and no other identity; then the same in base64. */
#define HEADER "n,,"
#define HEADER_BASE64 "biws"

struct sasl_login {
    enum sasl_mechanism mechanism;
    char *user;
    char *password;
    const char *nonce;

    pthread_mutex_t mutex; /* For the rest. */
    struct scram_salt salt;
    int32_t iterations;
    struct scram_key salted_password;
    uint64_t saltings;
};

enum stage {
    STARTING,
    AWAITING_CHALLENGE,
    AWAITING_VERDICT,
    OVER,
};

struct sasl_client {
    struct sasl_login *login;
    enum stage stage;
    struct buffer message;
    struct buffer nonce;
    struct buffer transcript; /* RFC 5802's AuthMessage. */
    struct scram_key expected_signature;
};

struct sasl_login *sasl_login_new(const struct sasl_login_options *options, struct error *err)
{
    bool has_user = principal_name_is_valid(slice_of(options->user));

    if (!has_user || slice_of(options->password).len == 0) {
        error_set(err, ERR_INVALID_CONFIG, "%s needs a %s to log in with",
                  sasl_mechanism_name(options->mechanism), has_user ? "password" : "username");
        return NULL;
    }
    struct sasl_login *login = xmalloc(sizeof *login);
    *login = (struct sasl_login){.mechanism = options->mechanism,
                                 .user = xstrdup(options->user),
                                 .password = xstrdup(options->password),
                                 .nonce = options->nonce,
                                 .mutex = PTHREAD_MUTEX_INITIALIZER};
    return login;
}

struct sasl_login *sasl_login_from_jaas(enum sasl_mechanism mechanism, const struct jaas *jaas,
                                        struct error *err)
{
    struct sasl_login_options options = {.mechanism = mechanism,
                                         .user = jaas_option(jaas, "username"),
                                         .password = jaas_option(jaas, "password")};

    return jaas_check_module(jaas, mechanism, err) ? sasl_login_new(&options, err) : NULL;
}

enum sasl_mechanism sasl_login_mechanism(const struct sasl_login *login)
{
    return login->mechanism;
}

uint64_t sasl_login_saltings(struct sasl_login *login)
{
    pthread_mutex_lock(&login->mutex);
    uint64_t saltings = login->saltings;
    pthread_mutex_unlock(&login->mutex);
    return saltings;
}

void sasl_login_free(struct sasl_login *login)
{
    if (login == NULL)
        return;
    pthread_mutex_destroy(&login->mutex);
    OPENSSL_cleanse(&login->salted_password, sizeof login->salted_password);
    secret_free_text(login->password);
    free(login->user);
    free(login);
}

/* Under the lock: a thread that waits would otherwise spend as long on the same sum. */
static void salt_password(struct sasl_login *login, const struct scram_salt *salt,
                          int32_t iterations, struct scram_key *out)
{
    pthread_mutex_lock(&login->mutex);
    if (iterations != login->iterations ||
        !slice_equal(SCRAM_SLICE(*salt), SCRAM_SLICE(login->salt))) {
        scram_salt_password(login->mechanism, slice_of(login->password), SCRAM_SLICE(*salt),
                            iterations, &login->salted_password);
        login->salt = *salt;
        login->iterations = iterations;
        login->saltings++;
    }
    *out = login->salted_password;
    pthread_mutex_unlock(&login->mutex);
}

struct sasl_client *sasl_client_new(struct sasl_login *login)
{
    struct sasl_client *client = xcalloc(1, sizeof *client);

    client->login = login;
    return client;
}

static void start_plain(struct sasl_client *client)
{
    buffer_printf(&client->message, "%c%s%c%s", '\0', client->login->user, '\0',
                  client->login->password);
    client->stage = AWAITING_VERDICT;
}

static void start_scram(struct sasl_client *client)
{
    const struct sasl_login *login = client->login;
    struct scram_salt random = scram_salt_random();
    struct slice nonce = login->nonce ? slice_of(login->nonce) : SCRAM_SLICE(random);

    buffer_append(&client->nonce, nonce.data, nonce.len);
    buffer_printf(&client->transcript, "n=");
    scram_append_name(&client->transcript, slice_of(login->user));
    buffer_printf(&client->transcript, ",r=%.*s", SLICE_ARGS(nonce));
    buffer_printf(&client->message, HEADER "%s", (const char *)client->transcript.data);
    client->stage = AWAITING_CHALLENGE;
}

static void append_proof(struct sasl_client *client, const struct scram_salt *salt,
                         int32_t iterations)
{
    enum sasl_mechanism mechanism = client->login->mechanism;
    struct slice transcript = buffer_slice(&client->transcript);
    struct {
        struct scram_key salted, client, stored, server, proof;
    } keys;

    salt_password(client->login, salt, iterations, &keys.salted);
    scram_hmac(mechanism, SCRAM_SLICE(keys.salted), slice_of("Client Key"), &keys.client);
    scram_hash(mechanism, SCRAM_SLICE(keys.client), &keys.stored);
    scram_hmac(mechanism, SCRAM_SLICE(keys.stored), transcript, &keys.proof);
    scram_xor(&keys.proof, &keys.client);
    buffer_printf(&client->message, ",p=");
    scram_append_base64(&client->message, SCRAM_SLICE(keys.proof));

    scram_hmac(mechanism, SCRAM_SLICE(keys.salted), slice_of("Server Key"), &keys.server);
    scram_hmac(mechanism, SCRAM_SLICE(keys.server), transcript, &client->expected_signature);
    OPENSSL_cleanse(&keys, sizeof keys);
}

static bool answer_challenge(struct sasl_client *client, struct slice challenge, struct error *err)
{
    struct slice rest = challenge, nonce, salt_text, count;
    struct scram_salt salt = {0};
    int64_t iterations;

    if (!scram_take(&rest, "r=", &nonce) || !scram_nonce_is_valid(nonce) ||
        !scram_take(&rest, "s=", &salt_text) || !scram_take(&rest, "i=", &count) ||
        !scram_read_base64(salt_text, salt.bytes, sizeof salt.bytes, &salt.len) ||
        !slice_to_int64(count, &iterations))
        return give_up(err, "the server's challenge is not valid SCRAM");
    if (nonce.len <= client->nonce.len ||
        memcmp(nonce.data, client->nonce.data, client->nonce.len) != 0)
        return give_up(err, "the server's challenge is for another exchange");
    /* Too few make the proof cheap to crack, and too many would stall this thread. */
    if (iterations < SCRAM_ITERATIONS_MIN || iterations > SCRAM_ITERATIONS_MAX)
        return give_up(err,
                       "the server asks for %lld iterations; set the user's password again with "
                       "from %d to %d",
                       (long long)iterations, SCRAM_ITERATIONS_MIN, SCRAM_ITERATIONS_MAX);

    buffer_printf(&client->message, "c=" HEADER_BASE64 ",r=%.*s", SLICE_ARGS(nonce));
    buffer_append(&client->transcript, ",", 1);
    buffer_append(&client->transcript, challenge.data, challenge.len);
    buffer_printf(&client->transcript, ",%s", (const char *)client->message.data);
    append_proof(client, &salt, (int32_t)iterations);
    client->stage = AWAITING_VERDICT;
    return true;
}

static bool check_verdict(struct sasl_client *client, struct slice verdict, struct error *err)
{
    enum sasl_mechanism mechanism = client->login->mechanism;
    struct scram_key signature;
    struct slice text;

    client->stage = OVER;
    if (mechanism == SASL_PLAIN)
        return verdict.len == 0 || give_up(err, "the server's answer is not valid PLAIN");
    if (scram_take(&verdict, "e=", &text))
        return give_up(err, "the server refused the login; check the user name and password");
    if (!scram_take(&verdict, "v=", &text) || !scram_read_key(mechanism, text, &signature) ||
        !secret_equal(SCRAM_SLICE(signature), SCRAM_SLICE(client->expected_signature)))
        return give_up(err, "the server could not prove that it holds this user's credential; "
                            "check that it is the server you meant");
    return true;
}

static bool advance(struct sasl_client *client, struct slice answer, struct error *err)
{
    if (answer.len > SASL_MESSAGE_MAX_BYTES)
        return give_up(err, "the server's message has %zu bytes, and the limit is %d", answer.len,
                       SASL_MESSAGE_MAX_BYTES);
    switch (client->stage) {
    case STARTING:
        if (client->login->mechanism == SASL_PLAIN)
            start_plain(client);
        else
            start_scram(client);
        return true;
    case AWAITING_CHALLENGE:
        return answer_challenge(client, answer, err);
    case AWAITING_VERDICT:
        return check_verdict(client, answer, err);
    case OVER:
        break;
    }
    return fail(err, ERR_ILLEGAL_SASL_STATE, "the SASL exchange is already over");
}

enum sasl_step sasl_client_step(struct sasl_client *client, struct slice answer,
                                struct slice *message, struct error *err)
{
    secret_free_buffer(&client->message);
    bool ok = advance(client, answer, err);

    *message = buffer_slice(&client->message);
    if (!ok) {
        client->stage = OVER;
        return SASL_FAILED;
    }
    return client->stage == OVER ? SASL_DONE : SASL_CONTINUE;
}

void sasl_client_free(struct sasl_client *client)
{
    if (client == NULL)
        return;
    OPENSSL_cleanse(&client->expected_signature, sizeof client->expected_signature);
    secret_free_buffer(&client->message);
    buffer_free(&client->nonce);
    buffer_free(&client->transcript);
    free(client);
}

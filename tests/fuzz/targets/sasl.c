/* sasl.c - Both sides of each SASL exchange, fed by a peer that does not know the password.
 *
 * The input is that peer's messages, a line each. The nonces are fixed, so the seeds, which were
 * made with the password, replay: whatever succeeds must have the seed's proof in it.
 */
#include "common/auth/principal.h"
#include "common/auth/sasl_client.h"
#include "common/auth/sasl_server.h"
#include "common/base/buffer.h"
#include "tests/fuzz/harness.h"

#define USER "a,n=n"
#define PASSWORD "correct horse"

enum side {
    SIDE_SERVER,
    SIDE_CLIENT,
    SIDES,
};

static struct jaas *plain_users;
static struct scram_credential credentials[SASL_MECHANISM_COUNT];
static struct sasl_login *logins[SASL_MECHANISM_COUNT];

/* What shows that the peer of that side knows the password. */
static struct buffer proofs[SASL_MECHANISM_COUNT][SIDES];

static bool find_credential(void *context, enum sasl_mechanism mechanism, struct slice user,
                            struct scram_credential *out)
{
    (void)context;
    *out = credentials[mechanism];
    return slice_is(user, USER);
}

static struct sasl_server *new_server(enum sasl_mechanism mechanism)
{
    return sasl_server_new(&(struct sasl_server_options){
        .mechanism = mechanism,
        .plain_users = plain_users,
        .find_credential = find_credential,
        .decoy_key = slice_of("sixteen or more bytes"),
        .nonce = "server",
    });
}

/* From the last "p=" or "v=" to the padding, less the letter whose low bits count for nothing. */
static void keep_proof(struct buffer *proof, struct slice message)
{
    size_t end = message.len, start;

    while (message.data[end - 1] == '=')
        end--;
    for (start = end; message.data[start - 1] != '=';)
        start--;
    buffer_append(proof, message.data + start, end - 1 - start);
}

/* An honest exchange, as the lines that each side heard. */
static void converse(enum sasl_mechanism mechanism, struct buffer heard[SIDES])
{
    struct sasl_server *server = new_server(mechanism);
    struct sasl_client *client = sasl_client_new(logins[mechanism]);
    struct slice message, answer = SLICE_EMPTY;
    struct error err;
    enum sasl_step step;

    while ((step = sasl_client_step(client, answer, &message, &err)) == SASL_CONTINUE) {
        REQUIRE_OK(sasl_server_step(server, message, &answer, &err) != SASL_FAILED, &err);
        for (enum side side = 0; side < SIDES; side++) {
            struct slice line = side == SIDE_SERVER ? message : answer;

            buffer_append(&heard[side], line.data, line.len);
            buffer_append(&heard[side], "\n", 1);
            if (mechanism != SASL_PLAIN && sasl_server_user(server) != NULL &&
                proofs[mechanism][side].len == 0)
                keep_proof(&proofs[mechanism][side], line);
        }
    }
    REQUIRE_OK(step == SASL_DONE, &err);
    sasl_client_free(client);
    sasl_server_free(server);
}

static void set_up(void)
{
    struct error err;

    if (plain_users != NULL)
        return;
    plain_users = jaas_parse(slice_of("m required \"user_" USER "\"=\"" PASSWORD "\";"), &err);
    REQUIRE_OK(plain_users != NULL, &err);
    buffer_printf(&proofs[SASL_PLAIN][SIDE_SERVER], PASSWORD);

    for (enum sasl_mechanism mechanism = 0; mechanism < SASL_MECHANISM_COUNT; mechanism++) {
        struct buffer heard[SIDES] = {0};
        struct scram_key salted;

        logins[mechanism] =
            sasl_login_new(&(struct sasl_login_options){mechanism, USER, PASSWORD, "client"}, &err);
        REQUIRE_OK(logins[mechanism] != NULL, &err);
        if (mechanism != SASL_PLAIN) {
            scram_salt_password(mechanism, slice_of(PASSWORD), slice_of("salt"),
                                SCRAM_ITERATIONS_MIN, &salted);
            REQUIRE_OK(scram_credential_from_salted(mechanism, SCRAM_SLICE(salted),
                                                    slice_of("salt"), SCRAM_ITERATIONS_MIN,
                                                    &credentials[mechanism], &err),
                       &err);
        }
        converse(mechanism, heard);
        buffer_free(&heard[SIDE_SERVER]);
        buffer_free(&heard[SIDE_CLIENT]);
    }
}

static bool holds(struct slice bytes, struct slice part)
{
    return part.len == 0 || memmem(bytes.data, bytes.len, part.data, part.len) != NULL;
}

/* On the heap and of its exact size, so that reading past it is seen. */
static struct slice take_message(struct slice *input)
{
    struct slice line = fuzz_take_until(input, "\n");

    return (struct slice){xmemdup(line.len > 0 ? line.data : SLICE_EMPTY.data, line.len), line.len};
}

static void run_server(enum sasl_mechanism mechanism, struct slice input)
{
    struct sasl_server *server = new_server(mechanism);
    enum sasl_step step = SASL_CONTINUE;
    struct error err = {0};

    while (step == SASL_CONTINUE) {
        struct slice message = take_message(&input), answer;

        step = sasl_server_step(server, message, &answer, &err);
        INVARIANT(step != SASL_FAILED || strstr(err.message, PASSWORD) == NULL);
        fuzz_verdict(step != SASL_FAILED, &err);
        INVARIANT((sasl_server_user(server) != NULL) == (step == SASL_DONE));
        if (step == SASL_DONE)
            INVARIANT(strcmp(sasl_server_user(server), USER) == 0 &&
                      holds(message, buffer_slice(&proofs[mechanism][SIDE_SERVER])));
        free((void *)message.data);
    }
    const char *claimed = sasl_server_claimed_user(server);
    INVARIANT(claimed == NULL || principal_name_is_valid(slice_of(claimed)));
    INVARIANT(sasl_server_step(server, SLICE_EMPTY, &(struct slice){0}, &err) == SASL_FAILED);
    sasl_server_free(server);
}

static void run_client(enum sasl_mechanism mechanism, struct slice input)
{
    struct sasl_client *client = sasl_client_new(logins[mechanism]);
    struct error err = {0};
    struct slice message;
    enum sasl_step step = sasl_client_step(client, SLICE_EMPTY, &message, &err);

    while (step == SASL_CONTINUE) {
        struct slice answer = take_message(&input);

        step = sasl_client_step(client, answer, &message, &err);
        fuzz_verdict(step != SASL_FAILED, &err);
        INVARIANT(step != SASL_DONE ||
                  holds(answer, buffer_slice(&proofs[mechanism][SIDE_CLIENT])));
        free((void *)answer.data);
    }
    sasl_client_free(client);
}

void fuzz_run(uint8_t mode, struct slice input, struct arena *arena)
{
    enum sasl_mechanism mechanism = (enum sasl_mechanism)(mode / SIDES % SASL_MECHANISM_COUNT),
                        named;
    struct error err = {0};

    (void)arena;
    set_up();
    if (fuzz_verdict(sasl_mechanism_parse(input, &named, &err), &err))
        INVARIANT(input.len == strlen(sasl_mechanism_name(named)));
    (mode % SIDES == SIDE_SERVER ? run_server : run_client)(mechanism, input);
}

void fuzz_make_seeds(struct arena *arena)
{
    (void)arena;
    set_up();
    for (enum sasl_mechanism mechanism = 0; mechanism < SASL_MECHANISM_COUNT; mechanism++) {
        struct buffer heard[SIDES] = {0};

        converse(mechanism, heard);
        for (enum side side = 0; side < SIDES; side++) {
            fuzz_add_seed((uint8_t)(mechanism * SIDES + side), buffer_slice(&heard[side]));
            buffer_free(&heard[side]);
        }
        fuzz_add_seed(0, slice_of(sasl_mechanism_name(mechanism)));
    }
}

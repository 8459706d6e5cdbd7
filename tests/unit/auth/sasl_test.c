/* sasl_test.c - Both sides of each mechanism, against the RFCs' examples and each other. */
#include "common/auth/sasl_client.h"
#include "common/auth/sasl_server.h"
#include "common/auth/secret.h"

#include <criterion/criterion.h>

#define BYTES(literal) ((struct slice){(const uint8_t *)(literal), sizeof(literal) - 1})

/* RFC 7677, section 3. */
#define CLIENT_NONCE "rOprNGfwEbeRWgbNEkqO"
#define SERVER_NONCE "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
#define NONCE CLIENT_NONCE SERVER_NONCE
#define SALT "W22ZaJ0SNY7soEsUEjb6gQ=="
#define FIRST "n,,n=user,r=" CLIENT_NONCE
#define CHALLENGE "r=" NONCE ",s=" SALT ",i=4096"
#define PROOF ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
#define FINAL "c=biws,r=" NONCE PROOF
#define VERDICT "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="

/* Each test has a process of its own. */
static const char *known_user = "user";
static struct scram_credential credential;
static struct jaas *plain_users;
static struct sasl_server *server;
static struct sasl_login *login;
static struct sasl_client *client;
static struct slice out;
static struct error err;

static void set_up(void)
{
    struct slice salt = BYTES("\x5b\x6d\x99\x68\x9d\x12\x35\x8e\xec\xa0\x4b\x14\x12\x36\xfa\x81");
    struct scram_key salted;

    scram_salt_password(SASL_SCRAM_SHA_256, slice_of("pencil"), salt, 4096, &salted);
    cr_assert(scram_credential_from_salted(SASL_SCRAM_SHA_256, SCRAM_SLICE(salted), salt, 4096,
                                           &credential, &err));
    plain_users = jaas_parse(slice_of("M required user_tim=tanstaaftanstaaf user_no=\"\";"), &err);
}

static void clean_up(void)
{
    sasl_server_free(server);
    sasl_client_free(client);
    sasl_login_free(login);
    jaas_free(plain_users);
}

TestSuite(sasl, .init = set_up, .fini = clean_up);

static bool find(void *context, enum sasl_mechanism mechanism, struct slice user,
                 struct scram_credential *found)
{
    (void)context, (void)mechanism;
    *found = credential; /* Even for a stranger, who must gain nothing by it. */
    return slice_is(user, known_user);
}

static void new_server(enum sasl_mechanism mechanism, const char *nonce)
{
    sasl_server_free(server);
    server = sasl_server_new(&(struct sasl_server_options){.mechanism = mechanism,
                                                           .plain_users = plain_users,
                                                           .find_credential = find,
                                                           .decoy_key = BYTES("0123456789abcdef"),
                                                           .nonce = nonce});
}

static void new_client(void)
{
    sasl_client_free(client);
    client = sasl_client_new(login);
    cr_assert_eq(sasl_client_step(client, SLICE_EMPTY, &out, &err), SASL_CONTINUE);
}

static void new_login(struct sasl_login_options options)
{
    sasl_login_free(login);
    login = sasl_login_new(&options, &err);
    cr_assert_not_null(login);
}

static enum sasl_step tell_server(const char *message)
{
    return sasl_server_step(server, slice_of(message), &out, &err);
}

static enum sasl_step tell_client(const char *answer)
{
    return sasl_client_step(client, slice_of(answer), &out, &err);
}

static bool logs_in(void)
{
    new_server(sasl_login_mechanism(login), NULL);
    new_client();
    for (;;) {
        enum sasl_step served = sasl_server_step(server, out, &out, &err);
        if (served == SASL_FAILED)
            return false;
        cr_assert_eq(sasl_client_step(client, out, &out, &err), served, "%s", err.message);
        if (served == SASL_DONE)
            return true;
    }
}

Test(sasl, the_server_follows_rfc_7677)
{
    new_server(SASL_SCRAM_SHA_256, SERVER_NONCE);
    cr_assert_eq(tell_server(FIRST), SASL_CONTINUE);
    cr_assert(slice_is(out, CHALLENGE));
    cr_assert_null(sasl_server_user(server));
    cr_assert_eq(tell_server(FINAL), SASL_DONE);
    cr_assert(slice_is(out, VERDICT));
    cr_assert_str_eq(sasl_server_user(server), "user");
    cr_assert_eq(tell_server(FINAL), SASL_FAILED);
    cr_assert_eq(err.code, ERR_ILLEGAL_SASL_STATE);
}

Test(sasl, the_client_follows_rfc_7677)
{
    new_login((struct sasl_login_options){SASL_SCRAM_SHA_256, "user", "pencil", CLIENT_NONCE});
    new_client();
    cr_assert(slice_is(out, FIRST));
    cr_assert_eq(tell_client(CHALLENGE), SASL_CONTINUE);
    cr_assert(slice_is(out, FINAL));
    cr_assert_eq(tell_client(VERDICT), SASL_DONE);
}

/* No RFC has an example; this is RFC 7677's, worked out with Python's hashlib. */
Test(sasl, sha_512_agrees_with_another_implementation)
{
    new_login((struct sasl_login_options){SASL_SCRAM_SHA_512, "user", "pencil", CLIENT_NONCE});
    new_client();
    cr_assert_eq(tell_client(CHALLENGE), SASL_CONTINUE);
    cr_assert(slice_is(out,
                       "c=biws,r=" NONCE ",p=gMGXRcevScNtxZ6/"
                       "8lQYpGtnsNAc3mGcmNomv+xnoOMw+3R2xNJdMNnzMlTN8PPC6wdp6dybEmDYXYTxwnYPJQ=="));
    cr_assert_eq(tell_client("v=ZQnYEgWQMFmmsM8aQMF0nDDCy/"
                             "AgCzkwk8CmMZYcMg0vSVlKDanekLtifDSeVGT4+5ZxXnJq199RVG2rR7N7Zw=="),
                 SASL_DONE);
}

Test(sasl, plain_follows_rfc_4616)
{
    const struct slice refused[] = {BYTES("Ursel\0tim\0tanstaaftanstaaf"),
                                    BYTES("\0tim\0tanstaaftanstaaf\0"),
                                    BYTES("\0tim\0tanstaaf"),
                                    BYTES("tim\0tanstaaftanstaaf"),
                                    BYTES("\0no\0"),
                                    BYTES("\0nobody\0"),
                                    BYTES("\0\0x"),
                                    BYTES("\0a\nb\0x"),
                                    BYTES(""),
                                    {0}};

    new_login((struct sasl_login_options){SASL_PLAIN, "tim", "tanstaaftanstaaf"});
    new_client();
    cr_assert(slice_equal(out, BYTES("\0tim\0tanstaaftanstaaf")));
    cr_assert(logs_in());
    new_server(SASL_PLAIN, NULL);
    cr_assert_eq(sasl_server_step(server, BYTES("tim\0tim\0tanstaaftanstaaf"), &out, &err),
                 SASL_DONE);
    for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
        new_server(SASL_PLAIN, NULL);
        cr_assert_eq(sasl_server_step(server, refused[i], &out, &err), SASL_FAILED, "%zu", i);
        cr_assert_null(strstr(err.message, "tanstaaf"));
        cr_assert_null(sasl_server_user(server));
    }
}

Test(sasl, an_unknown_user_is_refused_like_a_wrong_password)
{
    for (enum sasl_mechanism mechanism = SASL_PLAIN; mechanism <= SASL_SCRAM_SHA_256; mechanism++) {
        new_login((struct sasl_login_options){mechanism, mechanism ? "user" : "tim", "wrong"});
        cr_assert_not(logs_in());
        struct error wrong_password = err;

        new_login((struct sasl_login_options){mechanism, "stranger", "pencil"});
        cr_assert_not(logs_in());
        cr_assert_eq(err.code, ERR_SASL_AUTHENTICATION_FAILED);
        cr_assert_str_eq(err.message, wrong_password.message);
        cr_assert_str_eq(sasl_server_claimed_user(server), "stranger");
    }
}

Test(sasl, an_unknown_user_has_a_salt_of_its_own_that_stays)
{
    const char *firsts[] = {"n,,n=x,r=a", "n,,n=x,r=a", "n,,n=y,r=a"};
    char *challenges[3];

    for (size_t i = 0; i < 3; i++) {
        new_server(SASL_SCRAM_SHA_512, "b");
        cr_assert_eq(tell_server(firsts[i]), SASL_CONTINUE);
        challenges[i] = slice_dup(out);
    }
    cr_assert_str_eq(challenges[0], challenges[1]);
    cr_assert_str_neq(challenges[0], challenges[2]);
    for (size_t i = 0; i < 3; i++)
        free(challenges[i]);
}

Test(sasl, names_are_escaped_and_the_password_is_salted_once)
{
    known_user = "CN=a,=2C";
    new_login((struct sasl_login_options){SASL_SCRAM_SHA_512, known_user, "pässword"});
    for (uint64_t saltings = 1; saltings <= 2; saltings++) {
        cr_assert(scram_credential_from_password(SASL_SCRAM_SHA_512, slice_of("pässword"), 4096,
                                                 &credential, &err));
        cr_assert(logs_in() && logs_in());
        cr_assert_str_eq(sasl_server_user(server), known_user);
        cr_assert_eq(sasl_login_saltings(login), saltings);
    }
}

Test(sasl, the_first_message_is_checked)
{
    const char *good[] = {"n,a=user,n=user,r=a", "n,,n=user,r=a,x=y,tokenauth=false"};
    const char *bad[] = {"",
                         "n,,",
                         "n,,n=user",
                         "n,,n=,r=a",
                         "n,,n=user,r=",
                         "n,,n=a=b,r=a",
                         "n,,n=a=2,r=a",
                         "p=tls-unique,,n=user,r=a",
                         "n,a=root,n=user,r=a",
                         "n,,m=x,n=user,r=a",
                         "n,,n=user,r=a,",
                         "n,,n=user,r=a b",
                         "n,,n=a\nb,r=a",
                         "n,,n=user,r=a,tokenauth=TRUE"};

    for (size_t i = 0; i < ARRAY_LEN(good); i++) {
        new_server(SASL_SCRAM_SHA_256, NULL);
        cr_assert_eq(tell_server(good[i]), SASL_CONTINUE, "%s", good[i]);
    }
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        new_server(SASL_SCRAM_SHA_256, NULL);
        cr_assert_eq(tell_server(bad[i]), SASL_FAILED, "%s", bad[i]);
        cr_assert_eq(tell_server(FIRST), SASL_FAILED, "there is no second try");
    }
}

Test(sasl, a_proof_cannot_be_replayed_cut_or_changed)
{
    new_server(SASL_SCRAM_SHA_256, NULL);
    tell_server(FIRST);
    cr_assert_eq(tell_server(FINAL), SASL_FAILED);

    for (size_t i = 0; i < 2 * strlen(FINAL); i++) {
        char changed[] = FINAL;

        changed[i / 2] = i % 2 ? '\0' : changed[i / 2] ^ 4;
        new_server(SASL_SCRAM_SHA_256, SERVER_NONCE);
        tell_server(FIRST);
        cr_assert_eq(tell_server(changed), SASL_FAILED, "%s", changed);
    }
}

Test(sasl, the_server_takes_the_doubled_nonce_of_older_librdkafka)
{
    new_server(SASL_SCRAM_SHA_256, SERVER_NONCE);
    tell_server(FIRST);
    cr_assert_eq(tell_server("c=biws,r=" CLIENT_NONCE NONCE
                             ",p=1Y75+q7XaCGJj/r6vyQWwoNxSzV5ksS8xhp5Lqyriec="),
                 SASL_DONE);
}

Test(sasl, the_client_distrusts_the_server)
{
    const char *challenges[] = {"",
                                "r=other,s=" SALT ",i=4096",
                                "r=" CLIENT_NONCE ",s=" SALT ",i=4096",
                                "r=" NONCE ",s=" SALT ",i=4095",
                                "r=" NONCE ",s=" SALT ",i=16385",
                                "r=" NONCE ",s=A=AA,i=4096",
                                VERDICT};
    const char *verdicts[] = {"", "e=other-error",
                              "v=", "v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="};

    new_login((struct sasl_login_options){SASL_SCRAM_SHA_256, "user", "pencil", CLIENT_NONCE});
    for (size_t i = 0; i < ARRAY_LEN(challenges); i++) {
        new_client();
        cr_assert_eq(tell_client(challenges[i]), SASL_FAILED, "%s", challenges[i]);
    }
    for (size_t i = 0; i < ARRAY_LEN(verdicts); i++) {
        new_client();
        cr_assert_eq(tell_client(CHALLENGE), SASL_CONTINUE);
        cr_assert_eq(tell_client(verdicts[i]), SASL_FAILED, "%s", verdicts[i]);
    }
}

Test(sasl, a_credential_has_kafkas_text_form)
{
#define STORED "stored_key=WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY="
#define KEYS STORED ",server_key=wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU="
    const char *bad[] = {"",
                         "salt=" SALT "," KEYS,
                         "salt=" SALT "," KEYS ",iterations=1",
                         "salt=" SALT "," KEYS ",iterations=4096,",
                         "salt=," KEYS ",iterations=4096",
                         "salt=" SALT "," STORED "," STORED ",iterations=4096"};
    char *text = scram_credential_format(&credential);

    cr_assert_str_eq(text, "salt=" SALT "," KEYS ",iterations=4096");
    cr_assert_not(scram_credential_parse(SASL_SCRAM_SHA_512, slice_of(text), &credential, &err));
    secret_free_text(text);
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        cr_assert_not(
            scram_credential_parse(SASL_SCRAM_SHA_256, slice_of(bad[i]), &credential, &err));

    cr_assert(scram_credential_parse(
        SASL_SCRAM_SHA_256, slice_of("iterations=4096," KEYS ",salt=" SALT), &credential, &err));
    new_login((struct sasl_login_options){SASL_SCRAM_SHA_256, "user", "pencil"});
    cr_assert(logs_in());
}

Test(sasl, weak_credentials_and_other_mechanisms_are_refused)
{
    enum sasl_mechanism sha = SASL_SCRAM_SHA_256;
    struct slice word = slice_of("word");

    cr_assert_not(scram_credential_from_password(sha, word, 4095, &credential, &err));
    cr_assert_not(scram_credential_from_password(sha, word, 16385, &credential, &err));
    cr_assert_not(scram_credential_from_password(sha, SLICE_EMPTY, 4096, &credential, &err));
    cr_assert_not(scram_credential_from_salted(sha, word, word, 4096, &credential, &err));
    cr_assert_eq(err.code, ERR_UNACCEPTABLE_CREDENTIAL);

    cr_assert(sasl_mechanism_parse(slice_of("SCRAM-SHA-512"), &sha, &err));
    cr_assert_eq(sha, SASL_SCRAM_SHA_512);
    cr_assert_not(sasl_mechanism_parse(slice_of("GSSAPI"), &sha, &err));
    cr_assert_not_null(strstr(err.message, "GSSAPI"));
}

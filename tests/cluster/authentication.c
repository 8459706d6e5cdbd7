/* authentication.c - Who gets in, who is refused, and what the log says of each refusal. */
#include "common/base/endian.h"
#include "tests/support/support.h"

static size_t refusals_seen;

/* The broker hangs up, and logs exactly one more refusal. */
static void check_refused(struct client *client, const char *cause)
{
    const char *last = "";
    size_t count = 0;

    EVENTUALLY(client_was_dropped(client));
    broker_await_log(1, cause);
    for (char **line = split(broker_log(1), "\n"); *line != NULL; line++) {
        if (strstr(*line, "refusing the connection from " LOOPBACK) != NULL) {
            last = *line;
            count++;
        }
    }
    CHECK_EQ(count, ++refusals_seen);
    CHECK_CONTAINS(last, cause);
}

static struct client *connect_with(const struct certificate *certificate)
{
    struct client *client = client_connect(broker_port(1));

    client_start_tls(client, certificate);
    return client;
}

static void ask_metadata(struct client *client)
{
    client_call(client, API_METADATA, NEWEST, new_metadata("orders", false));
}

static void send_length(struct client *client, int32_t length)
{
    uint8_t prefix[FRAME_PREFIX_BYTES];

    store_be32(prefix, length);
    client_send_bytes(client, (struct slice){prefix, sizeof prefix});
}

SCENARIO(authentication, bad_logins_are_refused_with_one_line_each)
{
    CLUSTER(.brokers = 0, .security = "SASL_SSL");
    scram_user_write("alice", "alice-secret");
    broker_start(1);

    for (char **mechanism = split("PLAIN SCRAM-SHA-256", " "); *mechanism != NULL; mechanism++) {
        for (char **user = split("alice nobody", " "); *user != NULL; user++) {
            struct client *client = broker_connect_as(1, NULL);
            struct login_result result = client_log_in(client, *mechanism, *user, "wrong-secret");

            scenario_step("%s as %s", *mechanism, *user);
            CHECK_CODE(result.error_code, ERR_SASL_AUTHENTICATION_FAILED);
            CHECK_TEXT(result.error_message,
                       "it refused the login: Authentication failed: Invalid username or password");
            check_refused(client, textf("on listener SASL_SSL: %s login as '%s': Authentication "
                                        "failed: Invalid username or password",
                                        *mechanism, *user));
        }
    }

    scenario_step("another mechanism");
    struct client *client = broker_connect_as(1, NULL);
    struct sasl_handshake_response *offer = client_call(
        client, API_SASL_HANDSHAKE, 1, &(struct sasl_handshake_request){slice_of("GSSAPI")});
    CHECK_CODE(offer->error_code, ERR_UNSUPPORTED_SASL_MECHANISM);
    CHECK_EQ(offer->mechanisms.count, 3);
    check_refused(client, "mechanism GSSAPI is not supported");

    scenario_step("no login, and half of one");
    client = broker_connect_as(1, NULL);
    client_send(client, API_METADATA, NEWEST, new_metadata("orders", true));
    CHECK(client_is_dropped(client));
    check_refused(client, "it sent Metadata before finishing a SASL login");
    client = broker_connect_as(1, NULL);
    client_call(client, API_SASL_HANDSHAKE, 1, &(struct sasl_handshake_request){slice_of("PLAIN")});
    client_send(client, API_PRODUCE, NEWEST, new_produce(ORDERS, ACKS_ALL, BATCH("a")));
    CHECK(client_is_dropped(client));
    check_refused(client, "it sent Produce before finishing a SASL login");

    scenario_step("a large request");
    client = broker_connect_as(1, NULL);
    send_length(client, 40000);
    check_refused(client, "a frame claims 40000 bytes, and the limit before authentication is");

    scenario_step("plaintext");
    client = client_connect(broker_port(1));
    client_send(client, API_METADATA, NEWEST, new_metadata("orders", true));
    check_refused(client, "the peer does not speak TLS");
    CHECK(strstr(broker_log(1), "-secret") == NULL);
}

SCENARIO(authentication, bad_certificates_are_refused_with_one_line_each)
{
    const struct certificate *ca = test_authority();

    CLUSTER(.brokers = 1, .security = "SSL",
            .settings = "listener.name.ssl.ssl.client.auth=required");
    ask_metadata(connect_with(certificate_of("alice")));
    check_refused(connect_with(ISSUE(.subject = "O=Acme/CN=old", .issuer = ca, .shift_days = -9)),
                  "the certificate 'CN=old,O=Acme' expired at");
    check_refused(connect_with(ISSUE(.subject = "O=Acme/CN=stranger")),
                  "the certificate 'CN=stranger,O=Acme' is not trusted");
    check_refused(connect_with(NULL), "the client sent no certificate");
    check_refused(connect_with(ISSUE(.subject = "O=Nameless", .issuer = ca)),
                  "ssl.principal.mapping.rules makes no name of 'O=Nameless'");
}

SCENARIO(authentication, a_stalled_handshake_or_login_is_cut_off_and_a_finished_one_is_not)
{
    CLUSTER(.brokers = 1, .security = "SASL_SSL",
            .settings = "connection.authentication.timeout.ms=3000");
    struct client *done = broker_connect_as(1, "alice");
    struct client *client = client_connect(broker_port(1));

    client_send_bytes(client, (struct slice){(const uint8_t *)"\x16\x03\x01\x02", 4});
    check_refused(client, "its TLS handshake did not finish within");
    check_refused(broker_connect_as(1, NULL), "its SASL login did not finish within");
    ask_metadata(done);
}

static void send_token(struct client *client, struct slice token)
{
    send_length(client, (int32_t)token.len);
    client_send_bytes(client, token);
}

static struct client *shake_hands_as_of_old(void)
{
    struct client *client = broker_connect_as(1, NULL);
    struct sasl_handshake_response *response = client_call(
        client, API_SASL_HANDSHAKE, 0, &(struct sasl_handshake_request){slice_of("PLAIN")});

    CHECK_CODE(response->error_code, ERR_NONE);
    return client;
}

SCENARIO(authentication, version_0_of_the_handshake_is_followed_by_bare_tokens)
{
    static const uint8_t good[] = "\0bob\0bob-secret", wrong[] = "\0bob\0alice-secret";

    CLUSTER(.brokers = 1, .security = "SASL_PLAINTEXT");
    struct client *client = shake_hands_as_of_old();
    send_token(client, (struct slice){good, sizeof good - 1});
    CHECK_EQ(client_read_frame(client).len, 0);
    ask_metadata(client);
    CHECK_CODE(client_log_in(client, "PLAIN", "bob", "bob-secret").error_code,
               ERR_ILLEGAL_SASL_STATE);

    client = shake_hands_as_of_old();
    send_token(client, (struct slice){wrong, sizeof wrong - 1});
    CHECK(client_is_dropped(client));
    check_refused(client, "Invalid username or password");
}

SCENARIO(authentication, a_login_runs_out_unless_the_same_user_repeats_it)
{
    enum {
        LIFETIME_MS = 3000
    };

    CLUSTER(.brokers = 1, .security = "SASL_PLAINTEXT",
            .settings = textf("connections.max.reauth.ms=%d", LIFETIME_MS));
    struct client *lapsed = broker_connect_as(1, "alice"), *renewed = broker_connect_as(1, "alice"),
                  *changed = broker_connect_as(1, "alice");
    int64_t expired_by_ms = clock_monotonic_ms() + LIFETIME_MS;

    CHECK_CONTAINS(client_log_in(changed, "PLAIN", "bob", "bob-secret").error_message,
                   "cannot change its user");
    CHECK(client_is_dropped(changed));

    EVENTUALLY(clock_monotonic_ms() > expired_by_ms);
    CHECK_EQ(client_log_in(renewed, "PLAIN", "alice", "alice-secret").lifetime_ms, LIFETIME_MS);
    ask_metadata(renewed);
    client_send(lapsed, API_METADATA, NEWEST, new_metadata("orders", false));
    CHECK(client_is_dropped(lapsed));
    broker_await_log(1, "the login of User:alice has outlived connections.max.reauth.ms");

    /* The controller's connection is as old, and has to log in again for this. */
    topic_create("orders", "1", NULL);
    CHECK(strstr(broker_log(1), "User:admin has outlived") == NULL);
}

SCENARIO(authentication, a_brokers_client_id_lifts_the_limits_only_for_a_user_with_cluster_action)
{
    CLUSTER(.brokers = 1, .security = "SASL_PLAINTEXT",
            .settings = "authorizer.class.name=kafka.security.authorizer.AclAuthorizer "
                        "super.users=User:admin connections.max.idle.ms=3000");
    struct client *clients[] = {broker_connect_as(1, ADMIN), broker_connect_as(1, "alice")};

    for (size_t i = 0; i < ARRAY_LEN(clients); i++) {
        client_set_id(clients[i], "rookery-fetcher-9");
        ask_metadata(clients[i]);
    }
    CHECK(client_is_dropped(clients[1]));
    broker_await_log(1, "it has been idle for connections.max.idle.ms");
    CHECK(client_hears_nothing(clients[0]));
    ask_metadata(clients[0]);
}

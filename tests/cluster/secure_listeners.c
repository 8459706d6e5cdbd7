/* secure_listeners.c - Listeners of every protocol, their settings, and brokers that use them. */
#include "tests/support/settings.h"
#include "tests/support/steady_writer.h"
#include "tests/support/support.h"

#include <inttypes.h>

#define SCRAM_BETWEEN_BROKERS                                              \
    "sasl.mechanism.inter.broker.protocol=SCRAM-SHA-512 "                  \
    "listener.name.sasl_ssl.scram-sha-512.connections.max.reauth.ms=4000 " \
    "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config="

/* As one value of a properties file, with no blank in it. */
static const char *escaped(const char *pem)
{
    const char *text = "";

    for (; *pem != '\0'; pem++)
        text = *pem == '\n'  ? textf("%s\\n", text)
               : *pem == ' ' ? textf("%s\\u0020", text)
                             : textf("%s%c", text, *pem);
    return text;
}

static void check_no_secret_is_shown(const char *secret)
{
    struct client *client = broker_connect(1);
    struct describe_configs_resource resource = {.type = OF_BROKER(1).type, .name = slice_of("1")};

    client_send(client, API_DESCRIBE_CONFIGS, NEWEST,
                &(struct describe_configs_request){{&resource, 1}, true, true});
    struct slice described = client_read_frame(client);
    CHECK(memmem(described.data, described.len, "sasl.jaas.config", 16) != NULL);
    CHECK(memmem(described.data, described.len, secret, strlen(secret)) == NULL);
    CHECK(strstr(broker_log(1), secret) == NULL);
}

SCENARIO(secure_listeners, one_broker_serves_every_protocol_and_shows_no_secret)
{
    const struct certificate *own = certificate_of(ADMIN);
    int mutual = port_reserve(), inner = port_reserve(), outer = port_reserve();

    CLUSTER(.brokers = 0);
    file_replace(scratch_path("outer.p12"), certificate_pkcs12_store(own, "store-secret"));
    scram_user_write("carol", "carol-secret");
    broker_configure(1, textf("%s %s %s", listener_security("mutual", "SSL"),
                              listener_security("inner", "SASL_PLAINTEXT"),
                              listener_security("outer", "SASL_SSL")));
    broker_configure(1, textf("listeners=PLAINTEXT://%s,MUTUAL://[::1]:%d,INNER://" LOOPBACK
                              ":%d,OUTER://" LOOPBACK ":%d inter.broker.listener.name=MUTUAL "
                              "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,MUTUAL:SSL,"
                              "INNER:SASL_PLAINTEXT,OUTER:SASL_SSL "
                              "listener.name.mutual.ssl.client.auth=required "
                              "listener.name.mutual.ssl.keystore.location= "
                              "listener.name.mutual.ssl.keystore.key=%s "
                              "listener.name.mutual.ssl.keystore.certificate.chain=%s "
                              "listener.name.outer.ssl.enabled.protocols=TLSv1.2 "
                              "listener.name.outer.ssl.keystore.location=%s "
                              "listener.name.outer.ssl.keystore.password=store-secret",
                              broker_address(1), mutual, inner, outer, escaped(own->key_pem),
                              escaped(own->chain_pem), scratch_path("outer.p12")));
    broker_start(1);
    topic_create("orders", "1", NULL);
    CHECK_TEXT(znode_field("/brokers/ids/1", "listener_security_protocol_map"),
               "{\"PLAINTEXT\":\"PLAINTEXT\",\"MUTUAL\":\"SSL\",\"INNER\":\"SASL_PLAINTEXT\","
               "\"OUTER\":\"SASL_SSL\"}");
    CHECK_CONTAINS(znode_field("/brokers/ids/1", "endpoints"), textf("MUTUAL://[::1]:%d", mutual));

    const char *const ways[] = {
        /* This librdkafka would look for a host name with brackets in the certificate. */
        textf("bootstrap.servers=[::1]:%d %s ssl.endpoint.identification.algorithm=none", mutual,
              librdkafka_over("SSL", "alice")),
        textf("bootstrap.servers=" LOOPBACK ":%d %s", inner,
              librdkafka_over("SASL_PLAINTEXT", "alice")),
        textf("bootstrap.servers=" LOOPBACK ":%d %s sasl.mechanism=SCRAM-SHA-256", inner,
              librdkafka_over("SASL_PLAINTEXT", "carol")),
        textf("bootstrap.servers=" LOOPBACK ":%d %s sasl.mechanism=SCRAM-SHA-512", outer,
              librdkafka_over("SASL_SSL", "carol")),
    };
    for (size_t i = 0; i < ARRAY_LEN(ways); i++) {
        struct producer *producer = producer_start(ways[i]);

        scenario_step("%s", ways[i]);
        producer_send(producer, ORDERS, textf("%zu", i));
        producer_flush(producer);
    }
    CHECK_TEXT(read_words(1, ORDERS), "0 1 2 3");

    scenario_step("secrets");
    CHECK(
        settings_find(1, OF_BROKER(1), "listener.name.outer.ssl.keystore.password")->is_sensitive);
    CHECK_TEXT(settings_show(1, OF_BROKER(1), "listener.name.outer.ssl.enabled.protocols"),
               "TLSv1.2 from file");
    struct alter_configs_result *result = settings_edit_result(
        1, new_settings_edit(OF_BROKER(1), "listener.name.outer.ssl.key.password=new-secret"));
    CHECK_CONTAINS(text_of(result->error_message), "ZooKeeper would hold it");
    CHECK(strstr(znode_text("/config/brokers/1"), "-secret") == NULL);
    check_no_secret_is_shown("-secret");
    check_no_secret_is_shown(split(own->key_pem, "\n")[1]);
}

SCENARIO(secure_listeners, a_broker_does_not_start_with_security_that_cannot_work)
{
    CLUSTER(.brokers = 0, .security = "SASL_SSL");
    const struct certificate *ca = test_authority();
    const char *good_store = key_store_of(certificate_of(ADMIN));
    const char *jaas = "listener.name.sasl_ssl.plain.sasl.jaas.config";
    const struct {
        const char *setting;
        const char *said;
    } rows[] = {
        {"sasl.enabled.mechanisms=PLAIN,GSSAPI", "mechanism GSSAPI is not supported"},
        {"sasl.enabled.mechanisms=", "sasl.enabled.mechanisms is not set"},
        {"sasl.mechanism.inter.broker.protocol=OAUTHBEARER", "OAUTHBEARER is not supported"},
        {"sasl.mechanism.inter.broker.protocol=SCRAM-SHA-256",
         "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config: is not set"},
        {textf("ssl.keystore.location=%s",
               key_store_of(ISSUE(.subject = "CN=old", .issuer = ca, .shift_days = -9))),
         "'CN=old' expired at"},
        {textf("ssl.keystore.location=%s",
               key_store_of(ISSUE(.subject = "CN=far", .issuer = ca, .hosts = "DNS:far.invalid"))),
         "could not connect to itself at 127.0.0.1: the certificate 'CN=far' is for another host"},
        {textf("%s=user_ann=\"ann-secret", jaas), jaas},
    };

    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        scenario_step("%s", rows[i].setting);
        broker_configure(1, textf("sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256 "
                                  "sasl.mechanism.inter.broker.protocol=PLAIN "
                                  "ssl.keystore.location=%s %s",
                                  good_store, rows[i].setting));
        CHECK_CONTAINS(broker_start_refused(1), rows[i].said);
        CHECK(!znode_exists("/brokers/ids/1"));
    }
    CHECK(strstr(broker_log(1), "-secret") == NULL);
}

SCENARIO(secure_listeners, with_sasl_ssl_between_brokers_a_killed_leader_is_replaced_at_once)
{
    const char *login = jaas_entry("scram.ScramLoginModule", "username=\"rook\" password=\"caw\"");
    const char *large = textf("%0*d", 700000, 7);

    CLUSTER(.brokers = 0, .security = "SASL_SSL",
            .settings = textf(SCRAM_BETWEEN_BROKERS "%s", login));
    scram_user_write("rook", "caw");
    for (int id = 3; id >= 1; id--)
        broker_start(id);
    int64_t logged_in_by_ms = clock_monotonic_ms();
    topic_create("orders", "1,2,3", "min.insync.replicas=2");
    topic_create("large", "2,1,3", NULL);
    struct steady_writer *writer = steady_writer_start("orders", 1);

    /* No session expires within a test, so only the lookout can have seen this. */
    broker_await_watched(1);
    broker_kill(1);
    AWAIT_LEADER(ORDERS, 2, "2,3");
    steady_writer_await(writer);
    broker_start(1);
    AWAIT_LEADER(ORDERS, 2, "1,2,3");

    scenario_step("the controller dies, after the brokers' first logins have run out");
    EVENTUALLY(clock_monotonic_ms() > logged_in_by_ms + 4000);
    broker_await_watched(3);
    broker_kill(3);
    AWAIT_LEADER(ORDERS, 2, "1,2");
    steady_writer_await(writer);
    fprintf(stderr, "with SASL_SSL, the longest gap between acknowledgements was %" PRId64 " ms\n",
            steady_writer_stop(writer));

    scenario_step("records that are sent from their files, and a handover");
    struct topic_partition partition = {"large", 0};
    AWAIT_LEADER(partition, 2, "1,2");
    write_words(2, partition, ACKS_ALL, textf("%s a %s", large, large));
    broker_stop(2);
    CHECK_CONTAINS(broker_log(2), "has handed this broker's partitions over");
    AWAIT_LEADER(partition, 1, "1");
    CHECK(strcmp(consume_words(partition), textf("%s a %s", large, large)) == 0);
}

SCENARIO(secure_listeners, brokers_refuse_one_with_another_host_name_or_authority)
{
    const struct certificate *stranger = ISSUE(.subject = "CN=stranger", .hosts = LOOPBACK_HOSTS);
    const struct certificate *far =
        ISSUE(.subject = "O=Far/CN=far", .issuer = test_authority(), .hosts = "DNS:far.invalid");

    CLUSTER(.brokers = 1, .security = "SSL");
    broker_configure(2, textf("ssl.keystore.location=%s ssl.endpoint.identification.algorithm= "
                              "controlled.shutdown.enable=false",
                              key_store_of(far)));
    broker_configure(3, textf("ssl.keystore.location=%s ssl.truststore.location=%s "
                              "controlled.shutdown.enable=false",
                              key_store_of(stranger), key_store_of(stranger)));
    broker_launch(2);
    broker_launch(3);
    broker_await_log(
        1, textf("%s: the certificate 'CN=far,O=Far' is for another host", broker_address(2)));
    broker_await_log(1,
                     textf("%s: the certificate 'CN=stranger' is not trusted", broker_address(3)));
    broker_await_log(3, "the peer does not trust our certificate");
    broker_stop(2);
    broker_stop(3);
}

static bool presents(const struct certificate *certificate)
{
    struct client *client = broker_connect(1);
    bool same = X509_cmp(client_peer_certificate(client), certificate->x509) == 0;

    client_close(client);
    return same;
}

/* In one step, as tools that renew certificates do it. */
static void put_in_place(const char *path, const struct certificate *certificate)
{
    REQUIRE(rename(key_store_of(certificate), path) == 0);
}

static const char *refusal_of(struct settings_of of, const char *edit)
{
    struct alter_configs_result *result = settings_edit_result(1, new_settings_edit(of, edit));

    CHECK_CODE(result->error_code, ERR_INVALID_REQUEST);
    return text_of(result->error_message);
}

SCENARIO(secure_listeners, certificates_are_replaced_at_run_time_and_a_bad_one_leaves_the_old)
{
    const struct certificate *ca = test_authority(), *second = certificate_of(ADMIN),
                             *third = certificate_of(ADMIN);
    const char *path = key_store_of(certificate_of(ADMIN)), *subject = "O=Rookery/CN=" ADMIN;
    const char *setting = "listener.name.ssl.ssl.keystore.location";
    const struct {
        const struct certificate *certificate;
        const char *said;
    } bad[] = {
        {ISSUE(.subject = subject, .issuer = ca, .hosts = LOOPBACK_HOSTS, .shift_days = -9),
         "expired at"},
        {ISSUE(.subject = subject, .hosts = LOOPBACK_HOSTS), "is not trusted"},
        {ISSUE(.subject = subject, .issuer = ca, .hosts = "IP:127.0.0.1"), "lacks a subject alt"},
        {certificate_of("another"), "has another subject"},
    };

    CLUSTER(.brokers = 1, .security = "SSL",
            .settings = textf("ssl.keystore.location=%s ssl.files.check.interval.ms=20", path));
    struct client *early = broker_connect(1);
    put_in_place(path, second);
    EVENTUALLY(presents(second));

    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        scenario_step("%s", bad[i].said);
        put_in_place(path, bad[i].certificate);
        broker_await_log(1, bad[i].said);
        CHECK_CONTAINS(
            refusal_of(OF_BROKER(1), textf("%s=%s", setting, key_store_of(bad[i].certificate))),
            bad[i].said);
        CHECK(presents(second));
    }
    CHECK_CONTAINS(broker_log(1), "the old certificates stay in use");

    scenario_step("Kafka's way");
    const char *moved = key_store_of(third);
    CHECK_CONTAINS(refusal_of(OF_CLUSTER, textf("%s=%s", setting, moved)), "on one broker");
    CHECK_CONTAINS(refusal_of(OF_BROKER(1), "listener.name.no.ssl.keystore.location=/x"),
                   "none of");
    settings_edit(1, OF_BROKER(1), textf("%s=%s", setting, moved));
    CHECK(presents(third));
    CHECK_TEXT(settings_show(1, OF_BROKER(1), setting), textf("%s from broker", moved));
    client_call(early, API_METADATA, NEWEST, new_metadata("orders", false));

    scenario_step("trust");
    const char *trust_setting = "listener.name.ssl.ssl.truststore.location";
    const char *trust = scratch_path("trust.pem");
    const struct certificate *newcomer = ISSUE(.subject = "O=Acme/CN=newcomer");
    file_replace(trust, slice_of(textf("%s%s", ca->pem, newcomer->pem)));
    settings_edit(1, OF_BROKER(1), textf("%s=%s", trust_setting, trust));

    scenario_step("the settings outlast a restart, and the file's key store can stand in");
    broker_stop(1);
    REQUIRE(remove(path) == 0);
    broker_start(1);
    CHECK(presents(third));
    broker_stop(1);
    put_in_place(path, second);
    REQUIRE(remove(moved) == 0);
    broker_start(1);
    CHECK(presents(second));
    struct client *client = client_connect(broker_port(1));
    client_start_tls(client, newcomer);
    client_call(client, API_METADATA, NEWEST, new_metadata("orders", false));

    scenario_step("its trust store cannot, since it may hold an authority that was dropped");
    broker_stop(1);
    REQUIRE(remove(trust) == 0);
    put_in_place(moved, third);
    const char *said = broker_start_refused(1);
    CHECK_CONTAINS(said, trust);
    CHECK_CONTAINS(said, "/config/brokers/1");
}

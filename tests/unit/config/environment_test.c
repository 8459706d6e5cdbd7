/* environment_test.c - Settings from KAFKA_* variables. */
#include "common/config/environment.h"

#include "common/config/config.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define VARIABLES(...) ((char *const *)(const char *[]){__VA_ARGS__, NULL})

static const char *key_for(const char *variable)
{
    static char key[100];
    struct properties found = {0};

    environment_read(VARIABLES(variable), &found);
    snprintf(key, sizeof key, "%s", found.entries.count > 0 ? found.entries.items[0].key : "");
    properties_free(&found);
    return key;
}

Test(environment, names_are_spelt_as_in_the_images)
{
    cr_assert_str_eq(key_for("KAFKA_BROKER_ID=1"), "broker.id");
    cr_assert_str_eq(key_for("KAFKA_CFG_NUM_PARTITIONS=1"), "num.partitions");
    cr_assert_str_eq(key_for("KAFKA_LISTENER_NAME_SASL__SSL_A___B=1"),
                     "listener.name.sasl_ssl.a-b");
    cr_assert_str_eq(key_for("KAFKA_LOG4J_ROOT_LOGLEVEL=WARN"), "logging.level");
}

Test(environment, what_is_for_java_or_from_kubernetes_is_no_setting)
{
    const char *others[] = {
        "KAFKA_HEAP_OPTS=-Xmx1G",
        "KAFKA_OPTS=",
        "KAFKA_JMX_HOSTNAME=a",
        "KAFKA_LOG4J_LOGGERS=kafka=INFO",
        "KAFKA_PORT=tcp://10.0.0.1:9092",
        "KAFKA_PORT_9092_TCP_ADDR=10.0.0.1",
        "KAFKA_SERVICE_HOST=10.0.0.1",
        "KAFKA_SSL_SERVICE_PORT_CLIENTS=9093",
        "KAFKA_SASL_PORT_9094_TCP=tcp://10.0.0.1:9094",
        "KAFKA_=1",
        "KAFKA_BROKER_ID",
        "MY_KAFKA_BROKER_ID=1",
    };

    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        cr_assert_str_empty(key_for(others[i]), "%s", others[i]);
}

Test(environment, it_wins_over_the_file_and_loses_to_an_override)
{
    const char *override = "num.partitions=9";
    struct error err;
    struct config *config = config_load_from(
        &(struct config_sources){ROOKERY_SOURCE_DIR "/deploy/server.properties",
                                 VARIABLES("KAFKA_CFG_BROKER_ID=7", "KAFKA_BROKER_ID=6",
                                           "KAFKA_NUM_PARTITIONS=8", "KAFKA_BROKER_RACK=a=b\\n",
                                           "KAFKA_LOG_DIR=/elsewhere"),
                                 &override, 1},
        &err);

    cr_assert_not_null(config, "%s", err.message);
    cr_assert_eq(config->broker_id, 7);
    cr_assert_eq(config->num_partitions, 9);
    cr_assert_eq(config->default_replication_factor, 3);
    cr_assert_str_eq(config->rack, "a=b\\n");
    cr_assert_str_eq(config->log_dirs.items[0], "/var/lib/rookery");
    config_free(config);
}

Test(environment, a_bad_value_names_its_variable)
{
    struct error err;
    struct config_sources sources = {
        .environment = VARIABLES("KAFKA_ZOOKEEPER_CONNECT=zk:2181", "KAFKA_NUM_PARTITIONS=many")};

    cr_assert_null(config_load_from(&sources, &err));
    cr_assert_not_null(strstr(err.message, "$KAFKA_NUM_PARTITIONS: num.partitions: 'many'"), "%s",
                       err.message);
}

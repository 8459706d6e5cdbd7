#include "common/config/environment.h"

#include "common/config/settings.h"

#include <ctype.h>
#include <fnmatch.h>

#define PREFIX "KAFKA_"
#define BITNAMI_PREFIX "KAFKA_CFG_"

/* clang-format off */
static const char *const not_settings[] = {
    /* Of Java, and of the scripts that start it. */
    "KAFKA_OPTS", "KAFKA_*_OPTS", "KAFKA_JMX_*", "KAFKA_LOG4J_*", "KAFKA_TOOLS_*", "KAFKA_DEBUG",
    "KAFKA_HOME", "KAFKA_VERSION", "KAFKA_CLUSTER_ID",
    /* Kubernetes and Docker set these for any service that is named kafka or kafka-something. */
    "KAFKA*_SERVICE_HOST", "KAFKA*_SERVICE_PORT", "KAFKA*_SERVICE_PORT_*", "KAFKA*_PORT",
    "KAFKA*_PORT_[0-9]*",
};
/* clang-format on */

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* One underscore is a dot, two are an underscore, and three a dash. */
static char *key_of(const char *words)
{
    char *key = xstrdup(words), *out = key;

    while (*words != '\0') {
        size_t run = MIN(strspn(words, "_"), 3);

        *out++ = run > 0 ? "._-"[run - 1] : (char)tolower((unsigned char)*words);
        words += MAX(run, 1);
    }
    *out = '\0';
    return key;
}

/* NULL if the variable is for something else. */
static char *key_of_variable(const char *name, const char *prefix)
{
    if (strcmp(name, "KAFKA_LOG4J_ROOT_LOGLEVEL") == 0)
        return xstrdup("logging.level");

    char *key = key_of(name + strlen(prefix));
    if (setting_find(key) != NULL)
        return key;
    for (size_t i = 0; i < ARRAY_LEN(not_settings); i++) {
        if (fnmatch(not_settings[i], name, 0) == 0) {
            free(key);
            return NULL;
        }
    }
    return key;
}

static void read_variable(const char *variable, const char *prefix, struct properties *properties)
{
    struct slice name = {(const uint8_t *)variable, strcspn(variable, "=")};

    if (variable[name.len] != '=' || name.len == strlen(prefix))
        return;

    char *terminated = slice_dup(name), *key = key_of_variable(terminated, prefix);
    if (key != NULL)
        VEC_PUSH(properties->entries, (struct property){.key = key,
                                                        .value = xstrdup(variable + name.len + 1),
                                                        .variable = name});
    free(terminated);
}

/* In two rounds, so that which form wins does not depend on the order of the environment. */
void environment_read(char *const *variables, struct properties *properties)
{
    for (char *const *at = variables; *at != NULL; at++)
        if (starts_with(*at, PREFIX) && !starts_with(*at, BITNAMI_PREFIX))
            read_variable(*at, PREFIX, properties);
    for (char *const *at = variables; *at != NULL; at++)
        if (starts_with(*at, BITNAMI_PREFIX))
            read_variable(*at, BITNAMI_PREFIX, properties);
}

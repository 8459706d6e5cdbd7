/* command_config.c - Respells librdkafka's properties as Java's. Where both are given, Java's win.
 */
#include "broker/cli/command_config.h"

#include "common/base/buffer.h"

#include <stdio.h>
#include <strings.h>

#define HOST_CHECK "ssl.endpoint.identification.algorithm"

static const struct synonym {
    const char *librdkafka;
    const char *java;
    bool is_file; /* It names the file that holds what Java's takes as text. */
} synonyms[] = {
    {"sasl.mechanisms", "sasl.mechanism", false},
    {"ssl.ca.location", "ssl.truststore.location", false},
    {"ssl.ca.pem", "ssl.truststore.certificates", false},
    {"ssl.key.pem", "ssl.keystore.key", false},
    {"ssl.key.location", "ssl.keystore.key", true},
    {"ssl.certificate.pem", "ssl.keystore.certificate.chain", false},
    {"ssl.certificate.location", "ssl.keystore.certificate.chain", true},
};

static const char *value_of(const struct properties *file, const char *key)
{
    const struct property *entry = properties_find(file, key);

    return entry != NULL ? entry->value : NULL;
}

/* Takes over `value`. */
static void add(struct properties *file, const char *key, char *value)
{
    VEC_PUSH(file->entries, (struct property){.key = xstrdup(key), .value = value});
}

static char *read_text(const char *key, const char *path, struct error *err)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;

    if (file == NULL || getdelim(&text, &(size_t){0}, '\0', file) < 0) {
        if (file != NULL && feof(file))
            error_set(err, ERR_INVALID_CONFIG, "%s: %s is empty", key, path);
        else
            error_set_errno(err, ERR_INVALID_CONFIG, "%s: cannot read %s", key, path);
        free(text);
        text = NULL;
    }
    if (file != NULL)
        fclose(file);
    return text;
}

static void append_option(struct buffer *entry, const char *name, const char *value)
{
    buffer_printf(entry, " %s=\"", name);
    for (; *value != '\0'; value++)
        buffer_printf(entry, "%s%c", *value == '"' || *value == '\\' ? "\\" : "", *value);
    buffer_printf(entry, "\"");
}

static bool respell_login(struct properties *file, struct error *err)
{
    const char *user = value_of(file, "sasl.username"), *password = value_of(file, "sasl.password");
    struct buffer entry = {0};

    if (value_of(file, "sasl.jaas.config") != NULL || (user == NULL && password == NULL))
        return true;
    if (user == NULL || password == NULL)
        return fail(err, ERR_INVALID_CONFIG, "sasl.username and sasl.password go together");
    buffer_printf(&entry, "org.apache.kafka.common.security.plain.PlainLoginModule required");
    append_option(&entry, "username", user);
    append_option(&entry, "password", password);
    buffer_printf(&entry, ";");
    add(file, "sasl.jaas.config", (char *)entry.data);
    return true;
}

static bool respell(struct properties *file, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(synonyms); i++) {
        const struct synonym *synonym = &synonyms[i];
        const char *value = value_of(file, synonym->librdkafka);

        if (value == NULL || value_of(file, synonym->java) != NULL)
            continue;
        char *text = synonym->is_file ? read_text(synonym->librdkafka, value, err) : xstrdup(value);
        if (text == NULL)
            return false;
        add(file, synonym->java, text);
    }

    const char *host_check = value_of(file, HOST_CHECK);
    if (host_check != NULL && strcasecmp(host_check, "none") == 0)
        add(file, HOST_CHECK, xstrdup(""));
    return respell_login(file, err);
}

struct client_security *command_config_load(const char *path, struct error *err)
{
    struct client_security *security = NULL;
    struct properties file;

    if (!properties_load(path, &file, err))
        return NULL;
    if (respell(&file, err))
        security = client_security_from_properties(&file, err);
    if (security == NULL)
        error_prefix(err, "%s", path);
    properties_free(&file);
    return security;
}

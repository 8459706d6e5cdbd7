/* java.c - Reviews how Kafka is started. Only an option's name is shown, as its value may be a
 * secret. */
#include "broker/log/disk.h"
#include "broker/preflight/reviews.h"

#include <fnmatch.h>
#include <stdio.h>

#define BLANKS " \t\n"

/* clang-format off */
static const struct {
    const char *pattern;
    enum finding_kind kind;
    const char *meaning;
} options[] = {
    {"-Djava.security.auth.login.config=*", FINDING_JAVA_OPTION, "names a JAAS file"},
    {"-Dzookeeper.client.secure=true", FINDING_JAVA_OPTION, "turns on TLS to ZooKeeper"},
    {"-Djavax.net.ssl.trustStore=*", FINDING_JAVA_OPTION, "names a trust store"},
    {"-Dcom.sun.management.jmxremote.port=*", FINDING_JMX, "opens a port for JMX"},
    {"-javaagent:*", FINDING_JMX, "loads an agent"},
};
/* clang-format on */

static int name_length(const char *option)
{
    return (int)MIN(strcspn(option, "="), 200);
}

static void review_option(struct preflight *preflight, const char *place, const char *word)
{
    for (size_t i = 0; i < ARRAY_LEN(options); i++)
        if (fnmatch(options[i].pattern, word, 0) == 0)
            findings_add(&preflight->findings, options[i].kind, ALWAYS, "%s: %.*s %s", place,
                         name_length(word), word, options[i].meaning);
}

void review_java_variables(struct preflight *preflight)
{
    static const char *const places[] = {"$KAFKA_OPTS", "$KAFKA_JMX_OPTS"};

    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        const char *value = getenv(places[i] + 1);
        char *words = xstrdup(value ? value : ""), *rest = words;

        while (rest != NULL)
            review_option(preflight, places[i], strsep(&rest, BLANKS));
        free(words);
    }
}

/* A class path has the broker as kafka_2.13-3.9.1.jar, where the first version is Scala's. */
static void review_class_path(struct preflight *preflight, const char *place, const char *word)
{
    for (const char *jar = word; (jar = strstr(jar, "/kafka_2.1")) != NULL; jar++) {
        const char *name = jar + 1;
        char *end;

        if (fnmatch("kafka_2.1[0-9]-[0-9].[0-9]*", name, 0) != 0)
            continue;
        long major = strtol(strchr(name, '-') + 1, &end, 10), minor = strtol(end + 1, NULL, 10);
        if (major < 3 || (major == 3 && minor < 9))
            FOUND(preflight, OLD_PROTOCOL, "%s runs Kafka %ld.%ld", place, major, minor);
        return;
    }
}

void review_java_process(struct preflight *preflight, pid_t pid)
{
    char path[64], place[64];
    struct buffer line = {0};
    const char *previous = "";
    bool found;

    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    snprintf(place, sizeof place, "process %d", pid);
    if (!disk_read(path, &line, &found, &(struct error){0}))
        line.len = 0;
    buffer_append(&line, "", 1);
    for (size_t at = 0; at < line.len; at += strlen(previous) + 1) {
        const char *word = (const char *)line.data + at;

        if (strcmp(previous, "--override") == 0)
            FOUND(preflight, JAVA_OPTION, "%s: --override sets %.*s", place, name_length(word),
                  word);
        review_option(preflight, place, word);
        review_class_path(preflight, place, word);
        previous = word;
    }
    buffer_free(&line);
}

/* settings.c - A broker's file, its command line, its addresses, and edits at run time.
 *
 * What is accepted must be within its setting's bounds, and read back from the way we print it.
 */
#include "common/config/settings.h"
#include "common/base/buffer.h"
#include "common/base/file_io.h"
#include "common/config/describe.h"
#include "common/config/properties.h"
#include "common/config/unsupported.h"
#include "common/zk/ensemble.h"
#include "tests/fuzz/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#define REQUIRED_LINE "zookeeper.connect=localhost:2181\n"

enum mode {
    MODE_FILE,
    MODE_OVERRIDE,
    MODE_PROPERTIES, /* The syntax alone, which is many times quicker. */
    MODE_ADDRESS,
    MODE_TOPIC_EDITS, /* A line for each: the operation's digit, the name, '=' and the value. */
    MODE_BROKER_EDITS,
    MODES,
};

static struct config *load(struct slice text, const char *override, struct arena *arena)
{
    int fd = memfd_create("server.properties", MFD_CLOEXEC);
    const char *path = (const char *)arena_printf(arena, "/proc/self/fd/%d", fd).data;
    struct error err = {0};

    INVARIANT(fd >= 0 && file_write_at(fd, text.data, text.len, 0));

    struct config *config = config_load(path, &override, override != NULL, &err);
    fuzz_verdict(config != NULL, &err);
    close(fd);
    return config;
}

static void check_topic_description(void *context, const struct description *description)
{
    struct error err;

    (void)context;
    INVARIANT(description->synonym_count <= SYNONYMS_MAX);
    if (description->source == SETTING_FROM_TOPIC)
        REQUIRE_OK(
            dynamic_check(SCOPE_TOPIC, slice_of(description->name), description->value, &err),
            &err);
}

static void check_broker_description(void *context, const struct description *description)
{
    (void)context;
    INVARIANT(description->synonym_count <= SYNONYMS_MAX);
}

static void check_layers(const struct layers *layers, struct arena *arena)
{
    struct topic_config resolved = layers_resolve(layers);

    describe_topic_settings(layers, arena, check_topic_description, NULL);
    describe_broker_settings(layers, 1, arena, check_broker_description, NULL);
    EACH(setting, settings) {
        if (setting->topic_name == NULL || setting->scale != 0)
            continue;

        struct topic_config copy = resolved;
        void *field = topic_config_field(&copy, setting);
        struct slice printed = setting_format(setting, field, arena);
        struct error err;

        REQUIRE_OK(setting_store(setting, printed, field, &err), &err);
        INVARIANT(slice_equal(printed, setting_format(setting, field, arena)));
    }
}

/* This only reads the text. No name is looked up before ensemble_resolve. */
static void run_zookeeper_connect(const char *connect)
{
    struct error err = {0};
    struct ensemble *ensemble = ensemble_new(NULL, connect, NULL, NULL, &err);

    if (!fuzz_verdict(ensemble != NULL, &err))
        return;

    const char *chroot = ensemble_chroot(ensemble);
    INVARIANT(chroot[0] == '\0' || (chroot[0] == '/' && chroot[strlen(chroot) - 1] != '/'));
    ensemble_free(ensemble);
}

static void run_file(struct slice text, const char *override, struct arena *arena)
{
    struct config *config = load(text, override, arena);
    bool has_inter_broker_listener = false;

    if (config == NULL)
        return;
    INVARIANT(config->listeners.count > 0 && config->log_dirs.count > 0);
    INVARIANT(config->network_threads > 0);
    EACH(endpoint, config->advertised_listeners) {
        INVARIANT(endpoint->host[0] != '\0' && endpoint->port >= 0 && endpoint->port <= UINT16_MAX);
        has_inter_broker_listener |= strcmp(endpoint->listener, config->inter_broker_listener) == 0;
    }
    INVARIANT(has_inter_broker_listener);
    run_zookeeper_connect(config->zookeeper_connect);
    check_layers(&(struct layers){.file = config}, arena);
    config_free(config);
}

static void run_properties(struct slice text)
{
    struct properties properties = {0};
    struct error err = {0};
    int line = 0;

    if (!fuzz_verdict(properties_parse(text, "text", &properties, &err), &err))
        return;
    EACH(entry, properties.entries) {
        INVARIANT(entry->line > line && entry->value != NULL);
        line = entry->line;
    }
    properties_free(&properties);
}

static void run_address(struct slice text, struct arena *arena)
{
    struct slice host;
    int32_t port;

    if (config_split_address(text, &host, &port))
        INVARIANT(host.len < text.len && port >= 0 && port <= UINT16_MAX);
    run_zookeeper_connect(fuzz_text(text, arena));
}

/* Each edit is a request of its own, and builds on those that were accepted. */
static void run_edits(enum config_scope scope, struct slice lines, struct arena *arena)
{
    static struct config *file;
    struct overrides overrides = {0};
    struct error err = {0};

    if (file == NULL)
        file = load(slice_of(REQUIRED_LINE), NULL, arena);
    for (struct slice digit; slice_take(&lines, 1, &digit);) {
        struct slice value = fuzz_take_until(&lines, "\n");
        struct slice name = fuzz_take_until(&value, "=");
        struct edit edit = {name, digit.data[0] - '0', value};
        struct overrides next = overrides_copy(&overrides);

        INVARIANT(!dynamic_is_known(scope, name) || !dynamic_is_misspelt(scope, name));
        if (fuzz_verdict(dynamic_edit(scope, &edit, 1, &file->topic_defaults, &next, &err), &err)) {
            overrides_free(&overrides);
            overrides = next;
        } else {
            overrides_free(&next);
        }
    }
    EACH(item, overrides) {
        REQUIRE_OK(dynamic_check(scope, slice_of(item->name), slice_of(item->value), &err), &err);
        if (strcmp(item->name, LEADER_THROTTLED_REPLICAS) == 0)
            INVARIANT(throttled_replicas_include(slice_of(item->value), -1, -1) ==
                      (strcmp(item->value, "*") == 0));
    }
    if (overrides.count > 0)
        check_layers(scope == SCOPE_TOPIC ? &(struct layers){.topic = &overrides, .file = file}
                                          : &(struct layers){.broker = &overrides, .file = file},
                     arena);
    overrides_free(&overrides);
}

void fuzz_run(uint8_t mode, struct slice input, struct arena *arena)
{
    mode %= MODES;
    if (mode == MODE_FILE)
        run_file(input, NULL, arena);
    else if (mode == MODE_OVERRIDE)
        run_file(slice_of(REQUIRED_LINE), fuzz_text(input, arena), arena);
    else if (mode == MODE_PROPERTIES)
        run_properties(input);
    else if (mode == MODE_ADDRESS)
        run_address(input, arena);
    else
        run_edits(mode == MODE_TOPIC_EDITS ? SCOPE_TOPIC : SCOPE_BROKER, input, arena);
}

/* Seeds --------------------------------------------------------------------------------------- */

static void seed_setting(const char *name, const char *topic_name, const char *value,
                         struct arena *arena)
{
    value = value != NULL ? value : "1";
    if (name != NULL) {
        fuzz_add_seed(MODE_OVERRIDE, arena_printf(arena, "%s=%s", name, value));
        fuzz_add_seed(MODE_BROKER_EDITS, arena_printf(arena, "0%s=%s\n", name, value));
    }
    if (topic_name != NULL)
        fuzz_add_seed(MODE_TOPIC_EDITS, arena_printf(arena, "0%s=%s\n", topic_name, value));
}

static void seed_utf16(const char *text)
{
    struct buffer wide = {0};

    buffer_append(&wide, "\xff\xfe", 2);
    for (; *text != '\0'; text++)
        buffer_append(&wide, (const char[]){*text, '\0'}, 2);
    fuzz_add_seed(MODE_PROPERTIES, buffer_slice(&wide));
    buffer_free(&wide);
}

void fuzz_make_seeds(struct arena *arena)
{
    static const char syntax[] =
        "# a\n! b\r\nc : d\\\n  e\\t\\u00e9\\ud83d\\ude00 \nf\\ g \xc3\xa9\n";
    static const struct {
        enum mode mode;
        const char *text;
    } seeds[] = {
        {MODE_FILE, REQUIRED_LINE "broker.id=1\nnode.id=1\nlog.dirs=/a,/b\nbroker.rack=r\n"
                                  "log.retention.hours=1\nlog.retention.ms=5\nbroker.id=1\n"},
        {MODE_FILE, REQUIRED_LINE "listeners=IN://:9092,OUT://[::1]:9093\n"
                                  "advertised.listeners=IN://a.example:1,OUT://[::1]:2\n"
                                  "listener.security.protocol.map=IN:PLAINTEXT,OUT:PLAINTEXT\n"
                                  "inter.broker.listener.name=IN\n"},
        {MODE_OVERRIDE, "max.connections.per.ip.overrides=127.0.0.1:5, [::1]:0"},
        {MODE_PROPERTIES, syntax},
        {MODE_ADDRESS, "[::1]:9092"},
        {MODE_ADDRESS, "a.example:2181, b.example,[::1]/kafka/one"},
        {MODE_TOPIC_EDITS, "2cleanup.policy=compact\n3cleanup.policy=delete\n1cleanup.policy\n"},
        {MODE_TOPIC_EDITS, "0" LEADER_THROTTLED_REPLICAS "=0:1, 0:2\n"
                           "2" LEADER_THROTTLED_REPLICAS "=1:1\n"
                           "3" LEADER_THROTTLED_REPLICAS "=0:2\n"},
    };

    for (size_t i = 0; i < ARRAY_LEN(seeds); i++)
        fuzz_add_seed((uint8_t)seeds[i].mode, slice_of(seeds[i].text));
    seed_utf16(syntax);
    EACH(setting, settings)
        seed_setting(setting->name, setting->topic_name, setting->initial, arena);
    EACH(setting, throttle_settings)
        seed_setting(setting->name, setting->topic_name, setting->initial, arena);
    EACH(fixed, fixed_settings)
        seed_setting(fixed->name, fixed->topic_name, fixed->value, arena);
    EACH(group, unsupported_groups)
        seed_setting(group->keys[0], NULL, NULL, arena);
}

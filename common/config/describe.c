/* describe.c - Walks the tables, and for each row the layers. */
#include "common/config/describe.h"

#include "common/config/inert.h"
#include "common/config/listener_settings.h"
#include "common/config/settings.h"
#include "common/config/text.h"
#include "common/config/unsupported.h"

enum {
    TYPE_BOOLEAN = 1,
    TYPE_STRING = 2,
    TYPE_INT = 3,
    TYPE_LONG = 5,
    TYPE_DOUBLE = 6,
    TYPE_LIST = 7,
    TYPE_PASSWORD = 9,
};

static const int8_t types[] = {
    [SETTING_TEXT] = TYPE_STRING, [SETTING_BOOL] = TYPE_BOOLEAN,  [SETTING_INT32] = TYPE_INT,
    [SETTING_INT64] = TYPE_LONG,  [SETTING_RATIO] = TYPE_DOUBLE,  [SETTING_CHOICE] = TYPE_STRING,
    [SETTING_FLAGS] = TYPE_LIST,  [SETTING_REPLICAS] = TYPE_LIST,
};

struct topic_config layers_resolve(const struct layers *layers)
{
    struct topic_config config = layers->file->topic_defaults;

    dynamic_apply(SCOPE_BROKER, layers->cluster, &config);
    dynamic_apply(SCOPE_BROKER, layers->broker, &config);
    dynamic_apply(SCOPE_TOPIC, layers->topic, &config);
    return config;
}

static void add(struct description *out, const char *name, struct slice value,
                enum setting_source source)
{
    INVARIANT(out->synonym_count < SYNONYMS_MAX);
    out->synonyms[out->synonym_count++] = (struct synonym){name, value, source};
}

static void add_layer(struct description *out, const struct overrides *layer, const char *name,
                      enum setting_source source, struct arena *arena)
{
    const struct override *found = overrides_find(layer, slice_of(name));

    if (found != NULL)
        add(out, name, arena_copy(arena, text_trim(slice_of(found->value))), source);
}

static void add_broker_layers(struct description *out, const struct layers *layers,
                              const struct setting *row, struct arena *arena)
{
    add_layer(out, layers->broker, row->name, SETTING_FROM_BROKER, arena);
    add_layer(out, layers->cluster, row->name, SETTING_FROM_CLUSTER, arena);
    add_layer(out, &layers->file->given, row->name, SETTING_FROM_FILE, arena);
    if (row->initial != NULL)
        add(out, row->name, slice_of(row->initial), SETTING_FROM_DEFAULT);
}

static bool share_field(const struct setting *a, const struct setting *b)
{
    return a == b || (a->type != SETTING_TEXT && a->type == b->type && a->offset == b->offset);
}

/* Returns how many rows share the field. */
static size_t add_siblings(struct description *out, const struct layers *layers,
                           const struct setting *row, struct arena *arena)
{
    size_t count = 0;

    EACH(sibling, settings) {
        if (share_field(row, sibling)) {
            add_broker_layers(out, layers, sibling, arena);
            count++;
        }
    }
    return count;
}

static struct description begin(const char *name, const struct setting *row)
{
    return (struct description){
        .name = name, .source = SETTING_FROM_DEFAULT, .type = types[row->type], .doc = row->doc};
}

/* Takes the value that was given under its own name, if any was. */
static void settle(struct description *out)
{
    for (size_t i = out->synonym_count; i-- > 0;) {
        if (slice_is(slice_of(out->synonyms[i].name), out->name)) {
            out->value = out->synonyms[i].value;
            out->source = out->synonyms[i].source;
        }
    }
}

static struct description describe_fixed(const char *name, const struct fixed_setting *fixed,
                                         const struct overrides *topic, struct arena *arena)
{
    struct slice value = slice_of(fixed->value);
    struct setting row = {.doc = "Not implemented: it can have only this value."};
    int64_t number;

    if (slice_is(value, "true") || slice_is(value, "false"))
        row.type = SETTING_BOOL;
    else if (slice_to_int64(value, &number))
        row.type = SETTING_INT64;

    struct description out = begin(name, &row);
    add_layer(&out, topic, name, SETTING_FROM_TOPIC, arena);
    add(&out, name, value, SETTING_FROM_DEFAULT);
    settle(&out);
    return out;
}

void describe_topic_settings(const struct layers *layers, struct arena *arena,
                             description_visit *visit, void *context)
{
    struct topic_config config = layers_resolve(layers);
    struct description out;

    EACH(row, settings) {
        if (row->topic_name == NULL)
            continue;
        out = begin(row->topic_name, row);
        add_layer(&out, layers->topic, out.name, SETTING_FROM_TOPIC, arena);
        add_siblings(&out, layers, row, arena);
        out.source = out.synonyms[0].source;
        /* Tools compare a topic's own value with the text that they set. */
        out.value = out.source == SETTING_FROM_TOPIC
                        ? out.synonyms[0].value
                        : setting_format(row, topic_config_field(&config, row), arena);
        visit(context, &out);
    }
    EACH(row, throttle_settings) {
        if (row->topic_name == NULL)
            continue;
        out = begin(row->topic_name, row);
        add_layer(&out, layers->topic, out.name, SETTING_FROM_TOPIC, arena);
        add(&out, out.name, slice_of(row->initial), SETTING_FROM_DEFAULT);
        settle(&out);
        visit(context, &out);
    }
    EACH(fixed, fixed_settings) {
        if (fixed->topic_name == NULL)
            continue;
        out = describe_fixed(fixed->topic_name, fixed, layers->topic, arena);
        visit(context, &out);
    }
}

static struct description describe_for_listener(const struct layers *layers, const char *name,
                                                struct arena *arena)
{
    const struct listener_setting *row = listener_setting_find(slice_of(name));
    struct description out = {.name = (const char *)arena_copy(arena, slice_of(name)).data,
                              .source = SETTING_FROM_DEFAULT,
                              .read_only = !listener_setting_is_dynamic(slice_of(name)),
                              .secret = row->secret,
                              .type = row->secret ? TYPE_PASSWORD : TYPE_STRING,
                              .doc = row->doc};

    add_layer(&out, layers->broker, out.name, SETTING_FROM_BROKER, arena);
    add_layer(&out, &layers->file->listener_settings, out.name, SETTING_FROM_FILE, arena);
    if (row->initial != NULL)
        add(&out, row->name, slice_of(row->initial), SETTING_FROM_DEFAULT);
    for (size_t i = 0; row->secret && i < out.synonym_count; i++)
        out.synonyms[i].value = slice_of(NULL);
    settle(&out);
    return out;
}

/* Every row, and then each key with a listener's prefix that has been given. */
static void describe_listener_settings(const struct layers *layers, struct arena *arena,
                                       description_visit *visit, void *context)
{
    const struct overrides *file = &layers->file->listener_settings;
    struct description out;

    EACH(row, listener_settings) {
        out = describe_for_listener(layers, row->name, arena);
        visit(context, &out);
    }
    EACH(given, *file) {
        if (strcmp(given->name, listener_setting_find(slice_of(given->name))->name) == 0)
            continue;
        out = describe_for_listener(layers, given->name, arena);
        visit(context, &out);
    }
    for (size_t i = 0; layers->broker != NULL && i < layers->broker->count; i++) {
        const char *name = layers->broker->items[i].name;

        if (!listener_setting_is_dynamic(slice_of(name)) || overrides_find(file, slice_of(name)))
            continue;
        out = describe_for_listener(layers, name, arena);
        visit(context, &out);
    }
}

static void describe_if_set(const struct layers *layers, struct setting_list rows,
                            struct arena *arena, description_visit *visit, void *context)
{
    EACH(row, rows) {
        if (row->name == NULL)
            continue;

        struct description out = begin(row->name, row);
        add_broker_layers(&out, layers, row, arena);
        settle(&out);
        if (out.synonym_count > 0)
            visit(context, &out);
    }
}

void describe_broker_settings(const struct layers *layers, int32_t broker_id, struct arena *arena,
                              description_visit *visit, void *context)
{
    struct description out;

    EACH(row, settings) {
        out = begin(row->name, row);
        out.read_only = row->topic_name == NULL;

        bool alone = add_siblings(&out, layers, row, arena) == 1;
        settle(&out);
        if (row->type != SETTING_TEXT && row->offset == offsetof(struct config, broker_id))
            out.value = arena_printf(arena, "%d", broker_id);
        else if (row->type != SETTING_TEXT && alone && out.value.data == NULL) /* Worked out. */
            out.value = setting_format(row, (const char *)layers->file + row->offset, arena);
        visit(context, &out);
    }
    describe_listener_settings(layers, arena, visit, context);
    describe_if_set(layers, throttle_settings, arena, visit, context);
    describe_if_set(layers, inert_settings, arena, visit, context);
    EACH(fixed, fixed_settings) {
        if (fixed->name == NULL)
            continue;
        out = describe_fixed(fixed->name, fixed, NULL, arena);
        out.read_only = true;
        visit(context, &out);
    }
}

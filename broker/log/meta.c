/* meta.c - meta.properties and partition.metadata. */
#include "broker/log/meta.h"

#include "broker/log/disk.h"
#include "common/base/logging.h"
#include "common/config/properties.h"

#include <inttypes.h>
#include <stdio.h>

#define TOPIC_ID_PREFIX "version: 0\ntopic_id: "

static bool bad_value(const char *path, const struct property *property, const char *expected,
                      struct error *err)
{
    return fail(err, ERR_KAFKA_STORAGE_ERROR, "%s:%d: %s is \"%s\", but must be %s", path,
                property->line, property->key, property->value, expected);
}

static bool take_meta(const char *path, const struct properties *file, struct log_dir_meta *out,
                      struct error *err)
{
    const struct property *version = properties_find(file, "version");
    const struct property *broker = properties_find(file, "broker.id");
    const struct property *cluster = properties_find(file, "cluster.id");
    const struct property *directory = properties_find(file, "directory.id");
    int64_t broker_id = out->broker_id;

    if (version != NULL && strcmp(version->value, "0") != 0)
        return bad_value(path, version, "0; Rookery cannot use a directory formatted for KRaft",
                         err);
    if (broker != NULL && (!slice_to_int64(slice_of(broker->value), &broker_id) || broker_id < 0 ||
                           broker_id > INT32_MAX))
        return bad_value(path, broker, "a number from 0 to 2147483647", err);
    if (directory != NULL && !uuid_parse(slice_of(directory->value), &out->directory_id))
        return bad_value(path, directory, "22 characters of base64", err);
    out->broker_id = (int32_t)broker_id;
    if (cluster != NULL)
        out->cluster_id = xstrdup(cluster->value);
    return true;
}

bool meta_read(const char *dir, struct log_dir_meta *out, bool *found, struct error *err)
{
    struct path path = path_join(dir, META_PROPERTIES_FILE);
    struct properties file = {0};
    struct buffer text = {0};

    bool ok = disk_read(path.text, &text, found, err) &&
              properties_parse(buffer_slice(&text), path.text, &file, err);
    if (ok) {
        ok = take_meta(path.text, &file, out, err);
        properties_free(&file);
    }
    buffer_free(&text);
    return ok;
}

bool meta_write(const char *dir, const struct log_dir_meta *meta, struct error *err)
{
    struct buffer text = {0};

    buffer_printf(&text, "broker.id=%" PRId32 "\ncluster.id=", meta->broker_id);
    /* It comes from a znode, so it could be anything. */
    for (const uint8_t *at = (const uint8_t *)meta->cluster_id; *at != '\0'; at++) {
        if (*at <= ' ' || *at == '\\')
            buffer_printf(&text, "\\u%04X", *at);
        else
            buffer_append(&text, at, 1);
    }
    buffer_printf(&text, "\ndirectory.id=%s\nversion=0\n", uuid_format(meta->directory_id).text);

    bool ok = disk_publish(dir, META_PROPERTIES_FILE, buffer_slice(&text), err);
    buffer_free(&text);
    return ok;
}

static bool parse_topic_id(struct slice text, struct uuid *out)
{
    struct slice prefix;

    while (text.len > 0 && text.data[text.len - 1] == '\n')
        text.len--;
    return slice_take(&text, strlen(TOPIC_ID_PREFIX), &prefix) &&
           slice_is(prefix, TOPIC_ID_PREFIX) && uuid_parse(text, out);
}

bool topic_id_read(const char *dir, struct uuid *out, struct error *err)
{
    struct path path = path_join(dir, PARTITION_METADATA_FILE);
    struct buffer text = {0};
    bool found;

    bool ok = disk_read(path.text, &text, &found, err);
    if (!ok || !parse_topic_id(buffer_slice(&text), out)) {
        *out = (struct uuid){0};
        if (ok && found)
            LOG_WARN("%s is garbled; the controller will supply the topic id", path.text);
    }
    buffer_free(&text);
    return ok;
}

struct topic_id_text {
    char text[sizeof TOPIC_ID_PREFIX + sizeof(struct uuid_text)];
};

static struct topic_id_text format_topic_id(struct uuid id)
{
    struct topic_id_text file;

    snprintf(file.text, sizeof file.text, TOPIC_ID_PREFIX "%s", uuid_format(id).text);
    return file;
}

bool topic_id_create(const char *dir, struct uuid id, struct error *err)
{
    /* Kafka takes a directory offline over an empty one. */
    return disk_replace_unsynced(path_join(dir, PARTITION_METADATA_FILE).text,
                                 slice_of(format_topic_id(id).text), err);
}

bool topic_id_publish(const char *dir, struct uuid id, struct error *err)
{
    return disk_publish(dir, PARTITION_METADATA_FILE, slice_of(format_topic_id(id).text), err);
}

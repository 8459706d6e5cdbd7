#include "broker/log/folders.h"

#include "broker/log/segment.h"
#include "common/base/logging.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    TAG_DIGITS = 32
};

static const char *const suffixes[] = {
    [FOLDER_DOOMED] = "-delete",
    [FOLDER_FUTURE] = "-future",
    [FOLDER_STRAY] = "-stray",
};

enum folder_kind folder_kind_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    enum folder_kind kind = 0;

    if (dot == NULL || strspn(dot + 1, "0123456789abcdef") != TAG_DIGITS)
        return FOLDER_UNKNOWN;
    while (kind < FOLDER_UNKNOWN && strcmp(dot + 1 + TAG_DIGITS, suffixes[kind]) != 0)
        kind++;
    return kind;
}

struct path folder_doomed_path(const char *dir, const struct log_identity *identity)
{
    struct uuid tag = uuid_random();
    struct buffer ending = {0};

    buffer_printf(&ending, "-%" PRId32 ".", identity->partition);
    for (size_t i = 0; i < sizeof tag.bytes; i++)
        buffer_printf(&ending, "%02x", tag.bytes[i]);
    buffer_printf(&ending, "%s", suffixes[FOLDER_DOOMED]);

    char *name =
        xasprintf("%.*s%s", (int)(NAME_MAX - ending.len), identity->topic, (char *)ending.data);
    struct path path = path_join(dir, name);
    free(name);
    buffer_free(&ending);
    return path;
}

struct future_search {
    char *stem;
    bool found;
};

static bool look_for_future(void *context, const char *name, struct error *err)
{
    struct future_search *search = context;

    (void)err;
    search->found |=
        folder_kind_of(name) == FOLDER_FUTURE &&
        slice_is((struct slice){(const uint8_t *)name, (size_t)(strrchr(name, '.') - name)},
                 search->stem);
    return true;
}

bool folder_has_future(const char *dir, const char *topic, int32_t partition)
{
    struct future_search search = {.stem = xasprintf("%s-%" PRId32, topic, partition)};

    disk_list(dir, look_for_future, &search, &(struct error){0});
    free(search.stem);
    return search.found;
}

/* Without a segment Kafka would make one, perhaps preallocated, and never trim it. */
static bool make_empty_log(const char *dir, struct error *err)
{
    static const char *const kinds[] = {SEGMENT_INDEX_SUFFIX, SEGMENT_TIME_INDEX_SUFFIX,
                                        SEGMENT_LOG_SUFFIX};

    if (mkdir(dir, 0777) != 0 && errno != EEXIST)
        return disk_fail(err, "create", dir);
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        if (!disk_write(path_at_offset(dir, 0, kinds[i]).text, SLICE_EMPTY, DISK_CACHED, err))
            return false;
    }
    return true;
}

/* Kafka loads a stray too, and our mark of a clean stop would vouch for files that a crash may have
 * torn. So they go one level down, where it does not look. */
bool folder_abandon_future(const char *path, struct error *err)
{
    struct path stem = path_suffixed(path, "");

    stem.text[strlen(path) - strlen(suffixes[FOLDER_FUTURE])] = '\0';

    struct path stray = path_suffixed(stem.text, suffixes[FOLDER_STRAY]);
    if (!make_empty_log(stray.text, err))
        return false;
    if (rename(path, path_join(stray.text, "copy").text) != 0)
        return disk_fail(err, "rename", path);
    LOG_WARN("gave up Kafka's move of a replica between disks. The replica stays where it was; "
             "remove the unfinished copy, %s, to free its room",
             stray.text);
    return disk_sync(stray.text, err);
}

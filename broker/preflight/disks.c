/* disks.c - Reviews the log directories, as far as their own entries and meta.properties. */
#include "broker/log/disk.h"
#include "broker/log/meta.h"
#include "broker/preflight/reviews.h"
#include "common/config/properties.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct visit {
    struct preflight *preflight;
    const char *dir;
};

/* A broker that starts takes such a directory offline, and goes on with the others. */
static void note_unreadable(struct preflight *preflight, const struct error *err)
{
    if (preflight->reports)
        FOUND(preflight, UNREADABLE, "%s", err->message);
}

static bool review_entry(void *context, const char *name, struct error *err)
{
    struct visit *visit = context;

    (void)err;
    if (name_ends_with(name, "-future"))
        FOUND(visit->preflight, DISK_MOVE, "%s/%s", visit->dir, name);
    else if (strcmp(name, "__cluster_metadata-0") == 0)
        FOUND(visit->preflight, DIRECTORY,
              "%s/%s is KRaft's; if a migration was reverted, delete it", visit->dir, name);
    return true;
}

static bool is_formatted_for_kraft(struct slice text, const char *path)
{
    struct properties file = {0};

    if (!properties_parse(text, path, &file, &(struct error){0}))
        return false;
    const struct property *version = properties_find(&file, "version");
    bool kraft = version != NULL && strcmp(version->value, "1") == 0 &&
                 properties_find(&file, "node.id") != NULL;

    properties_free(&file);
    return kraft;
}

static void take_identity(struct preflight *preflight, const char *path,
                          const struct log_dir_meta *meta)
{
    if (preflight->broker_id < 0)
        preflight->broker_id = meta->broker_id;
    if (meta->broker_id >= 0 && meta->broker_id != preflight->broker_id)
        FOUND(preflight, IDENTITY, "%s belongs to broker %d, but this is broker %d", path,
              meta->broker_id, preflight->broker_id);

    if (meta->cluster_id == NULL)
        return;
    if (preflight->cluster_id == NULL)
        preflight->cluster_id = xstrdup(meta->cluster_id);
    if (strcmp(meta->cluster_id, preflight->cluster_id) != 0)
        FOUND(preflight, IDENTITY, "%s belongs to cluster %s, but another directory to cluster %s",
              path, meta->cluster_id, preflight->cluster_id);
}

static void review_meta(struct preflight *preflight, const char *dir)
{
    struct path path = path_join(dir, META_PROPERTIES_FILE);
    struct log_dir_meta meta = {.broker_id = -1};
    struct buffer text = {0};
    struct error err;
    bool found;
    bool ok = disk_read(path.text, &text, &found, &err);

    if (ok && is_formatted_for_kraft(buffer_slice(&text), path.text)) {
        FOUND(preflight, KRAFT, "%s has version=1, so it was formatted for KRaft", path.text);
    } else if (!ok || !meta_read(dir, &meta, &found, &err)) {
        note_unreadable(preflight, &err);
    } else if (!found) {
        FOUND(preflight, DIRECTORY, "%s is missing, so no broker has used it", path.text);
    } else {
        preflight->takeover |= uuid_is_zero(meta.directory_id); /* Rookery adds one. */
        take_identity(preflight, path.text, &meta);
    }
    free(meta.cluster_id);
    buffer_free(&text);
}

/* Asking takes no lock. The kind that Rookery holds has no process id, and gives -1. */
static pid_t lock_holder(const char *dir)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    int fd = open(path_join(dir, ".lock").text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return 0;
    bool held = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return held ? lock.l_pid : 0;
}

static void review_directory(struct preflight *preflight, const char *dir)
{
    struct visit visit = {.preflight = preflight, .dir = dir};
    struct error err;

    if (access(dir, F_OK) != 0 && errno == ENOENT) {
        FOUND(preflight, DIRECTORY, "%s does not exist, and would start empty", dir);
    } else if (!disk_list(dir, review_entry, &visit, &err)) {
        note_unreadable(preflight, &err);
    } else {
        review_meta(preflight, dir);
        if (access(dir, W_OK) != 0)
            FOUND(preflight, DIRECTORY, "this user may not write to %s", dir);
    }
}

void preflight_review_disks(struct preflight *preflight)
{
    pid_t holder = 0;

    EACH(dir, preflight->config->log_dirs) {
        if (strlen(*dir) > LOG_DIR_PATH_MAX) {
            FOUND(preflight, BAD_SETTING, "log.dirs: a path is over %d bytes", LOG_DIR_PATH_MAX);
            continue;
        }
        review_directory(preflight, *dir);
        if (preflight->reports && holder <= 0)
            holder = lock_holder(*dir);
    }
    if (holder > 0)
        review_java_process(preflight, holder);
}

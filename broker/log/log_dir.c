/* log_dir.c - One of log.dirs: its lock, its identity, its checkpoints and the logs in it. */
#include "broker/log/log_dir.h"

#include "broker/log/ballast.h"
#include "broker/log/disk.h"
#include "broker/log/folders.h"
#include "broker/log/meta.h"
#include "broker/log/recovery.h"
#include "common/base/logging.h"
#include "common/base/topic_name.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Kafka's own log from a migration to KRaft, and never a topic's. */
#define KRAFT_LOG "__cluster_metadata-0"

static const char *const checkpoint_names[] = {
    [CHECKPOINT_HIGH_WATERMARK] = "replication-offset-checkpoint",
    [CHECKPOINT_RECOVERY_POINT] = "recovery-point-offset-checkpoint",
};

struct log_dir {
    char *path;
    char *absolute_path;
    int lock_fd;
    struct log_dir_meta meta;
    bool had_meta;
    bool directory_id_stored;
    struct loss loss;
    struct marks marks;
    pthread_mutex_t checkpoint_mutex; /* Two writers would share one temporary file. */
};

void log_files_set_limit(size_t count)
{
    file_cache_set_limit(count);
}

static bool take_lock(struct log_dir *dir, struct error *err)
{
    struct path path = path_join(dir->path, ".lock");
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

    dir->lock_fd = disk_open(path.text, O_RDWR | O_CREAT);
    if (dir->lock_fd < 0)
        return disk_fail(err, "create", path.text);
    /* This kind excludes the JVM's, and also catches one directory listed under two names. */
    if (fcntl(dir->lock_fd, F_OFD_SETLK, &lock) == 0)
        return true;
    if (errno != EAGAIN && errno != EACCES)
        return disk_fail(err, "lock", path.text);
    return fail(err, ERR_INVALID_CONFIG,
                "%s is locked: another broker is using it, or log.dirs lists it twice", dir->path);
}

char *log_dir_make_absolute(const char *path)
{
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *absolute = here != NULL ? xasprintf("%s/%s", here, path) : xstrdup(path);

    free(here);
    return absolute;
}

struct log_dir *log_dir_open(const char *path, struct error *err)
{
    if (path[0] == '\0' || strlen(path) > LOG_DIR_PATH_MAX) {
        error_set(err, ERR_INVALID_CONFIG, "a log directory's path must have 1 to %d bytes",
                  LOG_DIR_PATH_MAX);
        return NULL;
    }

    struct log_dir *dir = xmalloc(sizeof *dir);
    *dir = (struct log_dir){.path = xstrdup(path), .lock_fd = -1, .meta.broker_id = -1};
    dir->absolute_path = log_dir_make_absolute(path);
    dir->loss.dir = dir->path;
    marks_init(&dir->marks, dir->path);
    pthread_mutex_init(&dir->checkpoint_mutex, NULL);

    if (!disk_make_directory(path, err) || !take_lock(dir, err) ||
        !meta_read(path, &dir->meta, &dir->had_meta, err)) {
        log_dir_close(dir);
        return NULL;
    }
    dir->directory_id_stored = !uuid_is_zero(dir->meta.directory_id);
    if (!dir->directory_id_stored)
        dir->meta.directory_id = uuid_random();
    return dir;
}

void log_dir_close(struct log_dir *dir)
{
    if (dir->lock_fd >= 0)
        close(dir->lock_fd);
    pthread_mutex_destroy(&dir->checkpoint_mutex);
    marks_free(&dir->marks);
    free(dir->loss.reason);
    free(dir->meta.cluster_id);
    free(dir->absolute_path);
    free(dir->path);
    free(dir);
}

const char *log_dir_path(const struct log_dir *dir)
{
    return dir->path;
}

const char *log_dir_absolute_path(const struct log_dir *dir)
{
    return dir->absolute_path;
}

bool log_dir_space(const struct log_dir *dir, int64_t *total_bytes, int64_t *usable_bytes)
{
    struct statvfs info;

    if (fstatvfs(dir->lock_fd, &info) != 0)
        return false;
    *total_bytes = (int64_t)(info.f_blocks * info.f_frsize);
    *usable_bytes = (int64_t)(info.f_bavail * info.f_frsize);
    return true;
}

const struct log_dir_meta *log_dir_meta(const struct log_dir *dir)
{
    return &dir->meta;
}

bool log_dir_stamp(struct log_dir *dir, int32_t broker_id, const char *cluster_id,
                   struct error *err)
{
    struct log_dir_meta *meta = &dir->meta;

    if (meta->broker_id >= 0 && meta->broker_id != broker_id)
        return fail(err, ERR_INVALID_CONFIG,
                    "%s belongs to broker %" PRId32 ", not to broker %" PRId32
                    "; correct broker.id or log.dirs",
                    dir->path, meta->broker_id, broker_id);
    if (meta->cluster_id != NULL && strcmp(meta->cluster_id, cluster_id) != 0)
        return fail(err, ERR_INCONSISTENT_CLUSTER_ID,
                    "%s belongs to cluster %s, but ZooKeeper holds cluster %s; correct "
                    "zookeeper.connect or log.dirs",
                    dir->path, meta->cluster_id, cluster_id);
    if (meta->broker_id >= 0 && meta->cluster_id != NULL && dir->directory_id_stored)
        return true;

    struct log_dir_meta stamped = {broker_id, xstrdup(cluster_id), meta->directory_id};
    if (!meta_write(dir->path, &stamped, err)) {
        free(stamped.cluster_id);
        return false;
    }
    free(meta->cluster_id);
    *meta = stamped;
    dir->directory_id_stored = true;
    return true;
}

/* Loading ------------------------------------------------------------------------------------- */

struct loading {
    struct log_dir *dir;
    const struct topic_config *defaults;
    enum last_stop stop;
    struct offset_table high_watermarks;
    struct offset_table recovery_points;
    VEC(struct survey) surveys;
    VEC(char *) doomed; /* Directories whose deletion was cut short. */
    VEC(char *) futures;
};

bool log_name_parse(const char *name, char topic[NAME_MAX + 1], int32_t *partition)
{
    const char *dash = strrchr(name, '-');
    struct error ignored;
    int64_t number;

    /* Only the way we write a number, or two directories could be one partition. */
    if (dash == NULL || dash[1] == '+' || (dash[1] == '0' && dash[2] != '\0') ||
        !slice_to_int64(slice_of(dash + 1), &number) || number > INT32_MAX)
        return false;
    snprintf(topic, NAME_MAX + 1, "%.*s", (int)(dash - name), name);
    *partition = (int32_t)number;
    return topic_name_check(slice_of(topic), &ignored);
}

static void survey_other_folder(struct loading *loading, const char *name, const char *path)
{
    enum folder_kind kind = folder_kind_of(name);

    if (kind == FOLDER_DOOMED)
        VEC_PUSH(loading->doomed, xstrdup(path));
    else if (kind == FOLDER_FUTURE)
        VEC_PUSH(loading->futures, xstrdup(path));
    else if (kind == FOLDER_STRAY)
        LOG_WARN("leaving %s alone: it is a copy that was set aside, and may be removed", path);
    else if (strcmp(name, "lost+found") != 0)
        LOG_WARN("leaving %s alone: it is no topic's partition", path);
}

static bool survey_entry(void *context, const char *name, struct error *err)
{
    struct loading *loading = context;
    struct path path = path_join(loading->dir->path, name);
    char topic[NAME_MAX + 1];
    struct log_identity identity = {.topic = topic};
    bool is_log = log_name_parse(name, topic, &identity.partition) && strcmp(name, KRAFT_LOG) != 0;
    struct stat info;

    if (stat(path.text, &info) != 0)
        return !is_log || disk_fail(err, "examine", path.text);
    if (!S_ISDIR(info.st_mode))
        return true;
    if (is_log) {
        struct log *log = log_new(path.text, &identity, loading->defaults, &loading->dir->marks);
        VEC_PUSH(loading->surveys, (struct survey){.log = log});
        return survey_log(&loading->surveys.items[loading->surveys.count - 1], loading->stop, err);
    }
    survey_other_folder(loading, name, path.text);
    return true;
}

static struct checkpoint_entry *entry_for(const struct offset_table *table, const struct log *log)
{
    return offset_table_find(table, log->identity.topic, log->identity.partition);
}

static int64_t offset_for(const struct offset_table *table, const struct log *log)
{
    const struct checkpoint_entry *entry = entry_for(table, log);

    return entry != NULL ? entry->offset : 0;
}

/* Which entries are of logs that are here, in an array that the caller frees. */
static bool *find_present(const struct loading *loading, const struct offset_table *table)
{
    bool *present = xcalloc(table->entries.count + 1, sizeof *present);

    EACH(survey, loading->surveys) {
        const struct checkpoint_entry *entry = entry_for(table, survey->log);
        if (entry != NULL)
            present[entry - table->entries.items] = true;
    }
    return present;
}

static bool note_missing_logs(struct loading *loading, struct error *err)
{
    const char *path = loading->dir->path;
    /* Kafka stops writing a directory's high watermarks once its last partition has gone. */
    const struct offset_table *listed =
        loading->dir->loss.left_by_kafka ? &loading->recovery_points : &loading->high_watermarks;
    bool *present = find_present(loading, listed);
    bool ok = true;

    EACH(entry, listed->entries) {
        if (!ok || present[entry - listed->entries.items] ||
            (loading->futures.count > 0 && folder_has_future(path, entry->topic, entry->partition)))
            continue;
        LOG_WARN("%s/%s-%" PRId32 " is missing, though it has a checkpoint", path, entry->topic,
                 entry->partition);
        ok = loss_note(&loading->dir->loss, err, "%s/%s-%" PRId32 " is missing", path, entry->topic,
                       entry->partition);
    }
    free(present);
    return ok;
}

/* Or the next start would miss them. With no room, that is all that comes of it. */
static bool unlist_absent_logs(const struct loading *loading, struct error *err)
{
    const struct offset_table *listed = &loading->high_watermarks;
    bool *present = find_present(loading, listed);
    VEC(struct checkpoint_entry) kept = {0};

    EACH(entry, listed->entries)
        if (present[entry - listed->entries.items])
            VEC_PUSH(kept, *entry);

    bool ok =
        kept.count == listed->entries.count ||
        log_dir_checkpoint(loading->dir, CHECKPOINT_HIGH_WATERMARK, kept.items, kept.count, err) ||
        err->code == ERR_DISK_FULL;
    VEC_FREE(kept);
    free(present);
    return ok;
}

static bool note_signs_of_loss(struct loading *loading, struct error *err)
{
    struct log_dir *dir = loading->dir;

    if (!dir->had_meta && loading->surveys.count == 0 && loading->stop == STOP_UNKNOWN)
        return loss_note(&dir->loss, err, "%s was empty", dir->path);
    if (loading->stop == STOP_UNKNOWN &&
        !loss_note(&dir->loss, err,
                   "%s was not stopped cleanly, and the machine may have restarted since",
                   dir->path))
        return false;
    return note_missing_logs(loading, err);
}

/* Looks at everything before changing anything, so that a refusal leaves the directory as it is. */
static bool survey_directory(struct loading *loading, struct error *err)
{
    struct log_dir *dir = loading->dir;

    return loss_read(&dir->loss, &loading->stop, err) && marks_read(&dir->marks, err) &&
           offset_table_read(&loading->high_watermarks, dir->path,
                             checkpoint_names[CHECKPOINT_HIGH_WATERMARK], err) &&
           offset_table_read(&loading->recovery_points, dir->path,
                             checkpoint_names[CHECKPOINT_RECOVERY_POINT], err) &&
           disk_list(dir->path, survey_entry, loading, err);
}

/* Kafka ignores our own files. So the boot id says nothing of how its run ended, and the records of
 * siblings nothing of which directories it had. */
static bool allow_for_kafka(struct loading *loading, struct error *err)
{
    bool crashed = false;

    EACH(survey, loading->surveys)
        crashed |= survey->padded;
    if (crashed)
        loading->stop = STOP_UNKNOWN;
    return !(crashed || loading->dir->loss.left_by_kafka) ||
           siblings_doubt(loading->dir->path, err);
}

static bool clear_other_folders(const struct loading *loading, struct error *err)
{
    EACH(path, loading->doomed) {
        if (!disk_remove_tree(*path, err))
            return false;
        LOG_INFO("removed the leftover %s", *path);
    }
    EACH(path, loading->futures)
        if (!folder_abandon_future(*path, err) && err->code != ERR_DISK_FULL)
            return false;
    return true;
}

static bool repair_directory(struct loading *loading, struct error *err)
{
    if (!ballast_drop(loading->dir->path, err) || !allow_for_kafka(loading, err) ||
        !note_signs_of_loss(loading, err) || !unlist_absent_logs(loading, err) ||
        !loss_mark_running(&loading->dir->loss, err) || !clear_other_folders(loading, err))
        return false;
    if (loading->stop == STOP_CLEAN && loading->surveys.count > 0 &&
        loading->high_watermarks.entries.count == 0)
        LOG_WARN("%s/%s is missing or unusable; the high watermarks are learnt again from the "
                 "replicas",
                 loading->dir->path, checkpoint_names[CHECKPOINT_HIGH_WATERMARK]);
    if (loading->stop != STOP_CLEAN && loading->surveys.count > 0)
        LOG_INFO("%s was not stopped cleanly; checking its %zu logs", loading->dir->path,
                 loading->surveys.count);
    EACH(survey, loading->surveys) {
        struct recovery recovery = {
            .stop = loading->stop,
            .recovery_point = offset_for(&loading->recovery_points, survey->log),
            .high_watermark = offset_for(&loading->high_watermarks, survey->log),
            .loss = &loading->dir->loss,
        };
        if (!recover_log(survey, &recovery, err))
            return false;
    }
    return true;
}

bool log_dir_load(struct log_dir *dir, const struct topic_config *defaults,
                  bool (*adopt)(void *context, struct log *log, int64_t high_watermark,
                                struct error *err),
                  void *context, struct error *err)
{
    struct loading loading = {.dir = dir, .defaults = defaults};
    bool ok = survey_directory(&loading, err) && repair_directory(&loading, err);

    file_cache_shed();
    EACH(survey, loading.surveys) {
        struct log *log = survey->log;

        if (ok) {
            int64_t high_watermark = offset_for(&loading.high_watermarks, log);
            high_watermark = MAX(high_watermark, log_start_offset(log));
            ok = adopt(context, log, MIN(high_watermark, log_end_offset(log)), err);
        }
        if (ok)
            survey->log = NULL;
        survey_free(survey);
    }
    EACH(path, loading.doomed)
        free(*path);
    VEC_FREE(loading.doomed);
    EACH(path, loading.futures)
        free(*path);
    VEC_FREE(loading.futures);
    VEC_FREE(loading.surveys);
    offset_table_free(&loading.high_watermarks);
    offset_table_free(&loading.recovery_points);
    return ok;
}

bool log_dir_meet_siblings(struct log_dir *dir, struct siblings siblings, struct error *err)
{
    return siblings_update(dir->path, dir->meta.directory_id, siblings, &dir->loss, err);
}

const char *log_dir_loss(const struct log_dir *dir)
{
    return dir->loss.reason;
}

bool log_dir_forget_loss(struct log_dir *dir, struct error *err)
{
    return loss_forget(&dir->loss, err);
}

/* Running ------------------------------------------------------------------------------------- */

struct log *log_dir_create_log(struct log_dir *dir, const struct log_identity *identity,
                               const struct topic_config *config, struct error *err)
{
    char *path = xasprintf("%s/%s-%" PRId32, dir->path, identity->topic, identity->partition);
    struct log *log = log_new(path, identity, config, &dir->marks);
    struct segment *segment = NULL;

    free(path);
    if (!marks_lower(&dir->marks, identity, 0, err) ||
        !(mkdir(log->path, 0777) == 0 || disk_fail(err, "create", log->path))) {
        log_abandon(log);
        return NULL;
    }
    if (uuid_is_zero(identity->topic_id) || topic_id_create(log->path, identity->topic_id, err))
        segment = segment_create(log->path, 0, err);
    if (segment == NULL) {
        /* By name, since listing the directory would take a descriptor, and there may be none. */
        unlink(path_join(log->path, PARTITION_METADATA_FILE).text);
        rmdir(log->path);
        log_abandon(log);
        return NULL;
    }
    VEC_PUSH(log->segments, segment);
    log->creation_unsynced = true;
    return log;
}

bool log_dir_assign_topic_id(struct log_dir *dir, struct log *log, struct uuid topic_id,
                             struct error *err)
{
    INVARIANT(log->marks == &dir->marks && uuid_is_zero(log->identity.topic_id));

    if (!topic_id_publish(log->path, topic_id, err))
        return false;
    log->identity.topic_id = topic_id;
    return true;
}

/* Newest first, so that a crash leaves a shorter log, which still has its topic id. */
static bool erase_in_place(struct log *log, struct error *err)
{
    while (log->segments.count > 0) {
        if (!segment_delete(log->segments.items[--log->segments.count], err) ||
            !disk_sync(log->path, err))
            return false;
    }
    return disk_remove_tree(log->path, err);
}

bool log_dir_delete_log(struct log_dir *dir, struct log *log, struct error *err)
{
    struct path doomed = folder_doomed_path(dir->path, &log->identity);

    /* The rename comes first, so that a crash cannot leave half a log under its own name. */
    bool ok = rename(log->path, doomed.text) == 0 || disk_fail(err, "rename", log->path);
    if (!ok && err->code == ERR_DISK_FULL)
        ok = erase_in_place(log, err);
    if (!ok) /* The log is freed, so nobody can try again before the next start. */
        err->code = ERR_KAFKA_STORAGE_ERROR;
    for (enum mark kind = 0; ok && kind < MARK_KINDS; kind++)
        marks_set(&dir->marks, kind, &log->identity, 0);
    log_abandon(log);
    return ok && disk_sync(dir->path, err) && disk_remove_tree(doomed.text, err);
}

bool log_dir_checkpoint(struct log_dir *dir, enum checkpoint_kind kind,
                        const struct checkpoint_entry *entries, size_t count, struct error *err)
{
    pthread_mutex_lock(&dir->checkpoint_mutex);
    bool ok = checkpoint_write_offsets(dir->path, checkpoint_names[kind], entries, count, err);
    pthread_mutex_unlock(&dir->checkpoint_mutex);
    return ok;
}

bool log_dir_write_marks(struct log_dir *dir, struct error *err)
{
    return marks_write(&dir->marks, err);
}

bool log_dir_close_logs(struct log_dir *dir, struct log *const *logs, size_t count,
                        struct error *err)
{
    return logs_close(logs, count, dir->lock_fd, err) && marks_write(&dir->marks, err);
}

bool log_dir_mark_clean(struct log_dir *dir, int64_t broker_epoch, struct error *err)
{
    return loss_mark_clean(&dir->loss, broker_epoch, err);
}

bool log_dir_mark_failed(const struct log_dir *dir, struct error *err)
{
    return loss_mark_failed(&dir->loss, err);
}

/* check.c - `rookery check`: what concerns a log directory as a whole. */
#include "broker/cli/inspect.h"
#include "broker/cli/output.h"
#include "broker/log/disk.h"
#include "broker/log/folders.h"
#include "broker/log/meta.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

void check_report(struct check *check, const char *path, const char *problem,
                  const char *next_start)
{
    json_array_append_new(check->problems,
                          json_pack("{so so ss}", "file", output_name(slice_of(path)), "problem",
                                    output_name(slice_of(problem)), "next_start", next_start));
}

/* A shared lock, which needs no right to write, and keeps a broker from starting meanwhile. Leaves
 * `fd` at -1 if no broker has ever run here. */
static bool keep_brokers_out(const char *dir, int *fd, struct error *err)
{
    struct path path = path_join(dir, ".lock");
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};

    *fd = disk_open(path.text, O_RDONLY);
    if (*fd < 0)
        return errno == ENOENT || disk_fail(err, "open", path.text);
    if (fcntl(*fd, F_OFD_SETLK, &lock) == 0)
        return true;
    if (errno != EAGAIN && errno != EACCES)
        return disk_fail(err, "lock", path.text);
    return fail(err, ERR_KAFKA_STORAGE_ERROR, "a broker is running on %s; stop it first", dir);
}

static bool is_offset_line(void *context, const struct slice *fields)
{
    int64_t number;

    (void)context;
    return slice_to_int64(fields[1], &number) && slice_to_int64(fields[2], &number);
}

/* `table` may be NULL. */
static void check_checkpoint(struct check *check, const char *name, struct offset_table *table)
{
    struct path path = path_join(check->dir, name);
    enum checkpoint_state state;
    struct error err;
    bool ok = checkpoint_read(path.text, 3, is_offset_line, NULL, &state, &err);

    if (ok && state == CHECKPOINT_GARBLED)
        check_report(check, path.text, "it is garbled", "it counts as empty");
    else if (!ok || (table != NULL && !offset_table_read(table, check->dir, name, &err)))
        check_report(check, path.text, err.message, REFUSES);
}

static void check_last_stop(struct check *check)
{
    struct loss loss = {.dir = check->dir};
    struct error err;

    if (!loss_read(&loss, &check->stop, &err))
        check_report(check, check->dir, err.message, REFUSES);
    else if (loss.reason != NULL)
        check_report(check, check->dir, loss.reason, REPORTS_LOSS);
    else if (check->stop == STOP_UNKNOWN)
        check_report(check, check->dir,
                     "it was not stopped cleanly, and the machine may have restarted since",
                     REPORTS_LOSS);
    check->left_by_kafka = loss.left_by_kafka;
    free(loss.reason);
}

static bool is_directory(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool check_entry(void *context, const char *name, struct error *err)
{
    struct check *check = context;
    struct path path = path_join(check->dir, name);
    char topic[NAME_MAX + 1];
    struct log_identity identity = {.topic = topic};

    (void)err;
    if (log_name_parse(name, topic, &identity.partition) && is_directory(path.text))
        check_log(check, path.text, &identity);
    return true;
}

static void check_for_missing_logs(struct check *check, struct arena *arena)
{
    const struct offset_table *listed =
        check->left_by_kafka ? &check->recovery_points : &check->high_watermarks;

    EACH(entry, listed->entries) {
        const char *path = (const char *)arena_printf(arena, "%s/%s-%d", check->dir, entry->topic,
                                                      entry->partition)
                               .data;
        if (!is_directory(path) && !folder_has_future(check->dir, entry->topic, entry->partition))
            check_report(check, path, "it is missing, though it has a checkpoint", REPORTS_LOSS);
    }
}

static void print_findings(const struct check *check, const struct log_dir_meta *meta, bool as_json)
{
    if (as_json) {
        json_t *root =
            json_pack("{so so sb sO sO}", "cluster_id", output_text(slice_of(meta->cluster_id)),
                      "broker_id", output_count(meta->broker_id), "stopped_cleanly",
                      check->stop == STOP_CLEAN, "logs", check->logs, "problems", check->problems);
        output_json(stdout, root);
        json_decref(root);
    } else if (json_array_size(check->problems) > 0) {
        output_table(stdout, check->problems, COLUMNS("file", "problem", "next_start"));
    } else {
        printf("No problem in %zu logs.\n", json_array_size(check->logs));
    }
}

static bool check_directory(struct check *check, struct invocation *invocation, struct error *err)
{
    struct log_dir_meta meta = {.broker_id = -1};
    bool found = true;

    if (!meta_read(check->dir, &meta, &found, err))
        check_report(check, path_join(check->dir, META_PROPERTIES_FILE).text, err->message,
                     REFUSES);
    else if (!found)
        return fail(err, ERR_INVALID_REQUEST,
                    "%s has no " META_PROPERTIES_FILE "; name one of a broker's log.dirs",
                    check->dir);
    check_last_stop(check);
    check_checkpoint(check, "replication-offset-checkpoint", &check->high_watermarks);
    check_checkpoint(check, "recovery-point-offset-checkpoint", &check->recovery_points);
    check_checkpoint(check, "log-start-offset-checkpoint", &check->start_offsets);
    check_checkpoint(check, "cleaner-offset-checkpoint", NULL);
    check_for_missing_logs(check, &invocation->arena);

    bool ok = disk_list(check->dir, check_entry, check, err);
    if (ok)
        print_findings(check, &meta, invocation->given & OPTION(JSON));
    free(meta.cluster_id);
    size_t problems = json_array_size(check->problems);
    return ok && (problems == 0 || fail(err, ERR_CORRUPT_MESSAGE, "%s has %zu problem%s",
                                        check->dir, problems, problems == 1 ? "" : "s"));
}

bool run_check(struct invocation *invocation, struct error *err)
{
    const char *dir = invocation->operands.items[0];
    int lock_fd;

    if (strlen(dir) > LOG_DIR_PATH_MAX || !is_directory(dir))
        return fail(err, ERR_INVALID_REQUEST, "%.400s is not a directory", dir);

    struct check check = {.dir = dir, .logs = json_array(), .problems = json_array()};
    bool ok = keep_brokers_out(dir, &lock_fd, err) && check_directory(&check, invocation, err);
    if (lock_fd >= 0)
        close(lock_fd);
    offset_table_free(&check.high_watermarks);
    offset_table_free(&check.recovery_points);
    offset_table_free(&check.start_offsets);
    json_decref(check.logs);
    json_decref(check.problems);
    return ok;
}

/* siblings.c - What a log directory remembers of the broker's other ones. */
#include "broker/log/siblings.h"

#include "broker/log/disk.h"
#include "broker/log/log_state.h"

#include <unistd.h>

#define SIBLING_PREFIX "rookery-sibling-"
#define NEWEST_FILE "rookery-newest"

static struct path record_path(const char *dir, struct uuid id)
{
    return path_suffixed(path_join(dir, SIBLING_PREFIX).text, uuid_format(id).text);
}

bool siblings_include(const char *dir, struct uuid id)
{
    return access(record_path(dir, id).text, F_OK) == 0;
}

struct roll_call {
    const char *dir;
    struct siblings now;
    struct loss *loss;
    bool changed;
};

static bool drop_if_gone(void *context, const char *name, struct error *err)
{
    struct roll_call *call = context;
    struct slice rest = slice_of(name), prefix;
    struct uuid id;

    if (!slice_take(&rest, strlen(SIBLING_PREFIX), &prefix) || !slice_is(prefix, SIBLING_PREFIX) ||
        !uuid_parse(rest, &id))
        return true;
    for (size_t i = 0; i < call->now.count; i++) {
        if (uuid_equal(id, call->now.ids[i]))
            return true;
    }
    call->changed = true;
    return loss_note(call->loss, err,
                     "the log directory with id %s, last used beside %s, is not among log.dirs",
                     uuid_format(id).text, call->dir) &&
           disk_remove(path_join(call->dir, name).text, err);
}

bool siblings_update(const char *dir, struct uuid own_id, struct siblings now, struct loss *loss,
                     struct error *err)
{
    struct roll_call call = {.dir = dir, .now = now, .loss = loss};

    if (now.all_read && !disk_list(dir, drop_if_gone, &call, err))
        return false;
    for (size_t i = 0; i < now.count; i++) {
        if (uuid_equal(now.ids[i], own_id) || siblings_include(dir, now.ids[i]))
            continue;
        if (!disk_write(record_path(dir, now.ids[i]).text, SLICE_EMPTY, DISK_SYNCED, err))
            return false;
        call.changed = true;
    }
    return !call.changed || disk_sync(dir, err);
}

/* Not synced: a power cut that takes it only leaves the choice to the operator. */
bool log_mark_newest(const struct log *log, struct error *err)
{
    return disk_write(path_join(log->path, NEWEST_FILE).text, SLICE_EMPTY, DISK_CACHED, err);
}

bool log_unmark_newest(const struct log *log, struct error *err)
{
    return !log_is_marked_newest(log) ||
           (disk_remove(path_join(log->path, NEWEST_FILE).text, err) && disk_sync(log->path, err));
}

bool log_is_marked_newest(const struct log *log)
{
    return access(path_join(log->path, NEWEST_FILE).text, F_OK) == 0;
}

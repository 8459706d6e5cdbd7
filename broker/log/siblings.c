/* siblings.c - What a log directory remembers of the broker's other ones. */
#include "broker/log/siblings.h"

#include "broker/log/disk.h"
#include "broker/log/log_state.h"

#include <unistd.h>

#define SIBLING_PREFIX "rookery-sibling-"
#define ABSENT_PREFIX "rookery-absent-"
#define NEWEST_FILE "rookery-newest"

static struct path record_path(const char *dir, const char *prefix, struct uuid id)
{
    return path_suffixed(path_join(dir, prefix).text, uuid_format(id).text);
}

static bool has_record(const char *dir, const char *prefix, struct uuid id)
{
    return access(record_path(dir, prefix, id).text, F_OK) == 0;
}

bool siblings_include(const char *dir, struct uuid id)
{
    return has_record(dir, SIBLING_PREFIX, id) && !has_record(dir, ABSENT_PREFIX, id);
}

struct roll_call {
    const char *dir;
    struct siblings now;
    struct loss *loss;
    bool changed;
};

static bool set_record(struct roll_call *call, const char *prefix, struct uuid id, bool wanted,
                       struct error *err)
{
    struct path path = record_path(call->dir, prefix, id);

    if (has_record(call->dir, prefix, id) == wanted)
        return true;
    call->changed = true;
    return wanted ? disk_write(path.text, SLICE_EMPTY, DISK_SYNCED, err)
                  : disk_remove(path.text, err);
}

static bool names_sibling(const char *name, struct uuid *id)
{
    struct slice rest = slice_of(name), prefix;

    return slice_take(&rest, strlen(SIBLING_PREFIX), &prefix) && slice_is(prefix, SIBLING_PREFIX) &&
           uuid_parse(rest, id);
}

static bool note_if_missing(void *context, const char *name, struct error *err)
{
    struct roll_call *call = context;
    struct uuid id;

    if (!names_sibling(name, &id))
        return true;
    for (size_t i = 0; i < call->now.count; i++) {
        if (uuid_equal(id, call->now.ids[i]))
            return true;
    }
    if (!call->now.all_read)
        return set_record(call, ABSENT_PREFIX, id, true, err);
    return loss_note(call->loss, err,
                     "the log directory with id %s, last used beside %s, is not among log.dirs",
                     uuid_format(id).text, call->dir) &&
           set_record(call, SIBLING_PREFIX, id, false, err) &&
           set_record(call, ABSENT_PREFIX, id, false, err);
}

bool siblings_update(const char *dir, struct uuid own_id, struct siblings now, struct loss *loss,
                     struct error *err)
{
    struct roll_call call = {.dir = dir, .now = now, .loss = loss};

    if (!disk_list(dir, note_if_missing, &call, err))
        return false;
    for (size_t i = 0; i < now.count; i++) {
        if (uuid_equal(now.ids[i], own_id))
            continue;
        if (!set_record(&call, SIBLING_PREFIX, now.ids[i], true, err) ||
            !set_record(&call, ABSENT_PREFIX, now.ids[i], false, err))
            return false;
    }
    return !call.changed || disk_sync(dir, err);
}

static bool note_absent(void *context, const char *name, struct error *err)
{
    struct uuid id;

    return !names_sibling(name, &id) || set_record(context, ABSENT_PREFIX, id, true, err);
}

bool siblings_doubt(const char *dir, struct error *err)
{
    struct roll_call call = {.dir = dir};

    return disk_list(dir, note_absent, &call, err) && (!call.changed || disk_sync(dir, err));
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

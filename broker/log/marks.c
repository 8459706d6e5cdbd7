/* marks.c - A directory's log-start-offset-checkpoint and cleaner-offset-checkpoint. */
#include "broker/log/marks.h"

static const char *const file_names[] = {
    [MARK_START] = "log-start-offset-checkpoint",
    [MARK_CLEANED] = "cleaner-offset-checkpoint",
};

void marks_init(struct marks *marks, const char *dir)
{
    *marks = (struct marks){.dir = dir};
    pthread_mutex_init(&marks->write_mutex, NULL);
    pthread_mutex_init(&marks->mutex, NULL);
}

static int64_t table_get(const struct offset_table *table, const char *topic, int32_t partition)
{
    const struct checkpoint_entry *entry = offset_table_find(table, topic, partition);

    return entry != NULL ? entry->offset : 0;
}

static void table_set(struct offset_table *table, struct checkpoint_entry wanted)
{
    struct checkpoint_entry *entry = offset_table_find(table, wanted.topic, wanted.partition);

    if (entry != NULL)
        entry->offset = wanted.offset;
    else if (wanted.offset != 0)
        offset_table_add(table, wanted);
}

bool marks_read(struct marks *marks, struct error *err)
{
    for (size_t kind = 0; kind < MARK_KINDS; kind++) {
        if (!offset_table_read(&marks->tables[kind], marks->dir, file_names[kind], err))
            return false;
        EACH(entry, marks->tables[kind].entries)
            table_set(&marks->stored[kind], *entry);
    }
    return true;
}

int64_t marks_get(struct marks *marks, enum mark kind, const struct log_identity *log)
{
    pthread_mutex_lock(&marks->mutex);
    int64_t offset = table_get(&marks->tables[kind], log->topic, log->partition);
    pthread_mutex_unlock(&marks->mutex);
    return offset;
}

void marks_set(struct marks *marks, enum mark kind, const struct log_identity *log, int64_t offset)
{
    struct offset_table *table = &marks->tables[kind];

    pthread_mutex_lock(&marks->mutex);
    marks->unwritten[kind] |= offset != table_get(table, log->topic, log->partition);
    table_set(table, (struct checkpoint_entry){log->topic, log->partition, offset});
    pthread_mutex_unlock(&marks->mutex);
}

/* Works on a copy, so that marks can be set meanwhile. The names stay where they are. */
static bool write_file(struct marks *marks, size_t kind, struct error *err)
{
    VEC(struct checkpoint_entry) listed = {0};

    pthread_mutex_lock(&marks->mutex);
    bool due = marks->unwritten[kind];
    marks->unwritten[kind] = false;
    if (due) {
        EACH(entry, marks->tables[kind].entries)
            if (entry->offset > 0)
                VEC_PUSH(listed, *entry);
    }
    pthread_mutex_unlock(&marks->mutex);

    bool ok = !due || checkpoint_write_offsets(marks->dir, file_names[kind], listed.items,
                                               listed.count, err);
    if (due && ok) {
        EACH(entry, marks->stored[kind].entries)
            entry->offset = 0;
    }
    /* After a failure the file may be the old one or the new. */
    EACH(entry, listed)
        if (entry->offset > table_get(&marks->stored[kind], entry->topic, entry->partition))
            table_set(&marks->stored[kind], *entry);
    pthread_mutex_lock(&marks->mutex);
    marks->unwritten[kind] |= !ok;
    pthread_mutex_unlock(&marks->mutex);
    VEC_FREE(listed);
    return ok;
}

bool marks_write(struct marks *marks, struct error *err)
{
    pthread_mutex_lock(&marks->write_mutex);
    bool ok = write_file(marks, MARK_START, err) && write_file(marks, MARK_CLEANED, err);
    pthread_mutex_unlock(&marks->write_mutex);
    return ok;
}

static bool lower(struct marks *marks, enum mark kind, const struct log_identity *log,
                  int64_t offset, struct error *err)
{
    int64_t before = marks_get(marks, kind, log);

    marks_set(marks, kind, log, MIN(before, offset));
    if (table_get(&marks->stored[kind], log->topic, log->partition) <= offset ||
        write_file(marks, kind, err))
        return true;
    marks_set(marks, kind, log, before);
    return false;
}

bool marks_lower(struct marks *marks, const struct log_identity *log, int64_t offset,
                 struct error *err)
{
    /* The start comes last, since to lower it for a cut that then fails would bring records back.
     */
    pthread_mutex_lock(&marks->write_mutex);
    bool ok =
        lower(marks, MARK_CLEANED, log, offset, err) && lower(marks, MARK_START, log, offset, err);
    pthread_mutex_unlock(&marks->write_mutex);
    return ok;
}

void marks_free(struct marks *marks)
{
    for (size_t kind = 0; kind < MARK_KINDS; kind++) {
        offset_table_free(&marks->tables[kind]);
        offset_table_free(&marks->stored[kind]);
    }
    pthread_mutex_destroy(&marks->mutex);
    pthread_mutex_destroy(&marks->write_mutex);
}

/* start_offsets.c - A directory's log-start-offset-checkpoint. */
#include "broker/log/start_offsets.h"

#define FILE_NAME "log-start-offset-checkpoint"

void start_offsets_init(struct start_offsets *starts, const char *dir)
{
    *starts = (struct start_offsets){.dir = dir};
    pthread_mutex_init(&starts->mutex, NULL);
}

bool start_offsets_read(struct start_offsets *starts, struct error *err)
{
    return offset_table_read(&starts->table, starts->dir, FILE_NAME, err);
}

int64_t start_offsets_get(struct start_offsets *starts, const struct log_identity *log)
{
    pthread_mutex_lock(&starts->mutex);
    const struct checkpoint_entry *entry =
        offset_table_find(&starts->table, log->topic, log->partition);
    int64_t offset = entry != NULL ? entry->offset : 0;
    pthread_mutex_unlock(&starts->mutex);
    return offset;
}

bool start_offsets_lower(struct start_offsets *starts, const struct log_identity *log,
                         int64_t offset, struct error *err)
{
    struct offset_table *table = &starts->table;
    bool ok = true;

    pthread_mutex_lock(&starts->mutex);
    struct checkpoint_entry *entry = offset_table_find(table, log->topic, log->partition);
    if (entry != NULL && entry->offset > offset) {
        int64_t listed = entry->offset;
        entry->offset = offset;
        ok = checkpoint_write_offsets(starts->dir, FILE_NAME, table->entries.items,
                                      table->entries.count, err);
        if (!ok)
            entry->offset = listed;
    }
    pthread_mutex_unlock(&starts->mutex);
    return ok;
}

void start_offsets_free(struct start_offsets *starts)
{
    offset_table_free(&starts->table);
    pthread_mutex_destroy(&starts->mutex);
}

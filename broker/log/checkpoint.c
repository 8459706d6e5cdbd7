/* checkpoint.c - Kafka's checkpoint files. */
#include "broker/log/checkpoint.h"

#include "broker/log/disk.h"
#include "common/base/logging.h"
#include "common/base/topic_name.h"

#include <inttypes.h>

enum {
    FIELDS_MAX = 3
};

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

/* Takes a line of exactly `count` fields. One without its newline may have lost digits. */
static bool take_line(struct slice *text, size_t count, struct slice *fields)
{
    const uint8_t *at = text->data;
    const uint8_t *end = memchr(at, '\n', text->len);
    size_t found = 0;

    if (end == NULL)
        return false;
    *text = (struct slice){end + 1, text->len - (size_t)(end + 1 - at)};
    for (; at < end; at++) {
        if (is_blank(*at))
            continue;
        if (found == count)
            return false;
        const uint8_t *start = at;
        while (at + 1 < end && !is_blank(at[1]))
            at++;
        fields[found++] = (struct slice){start, (size_t)(at + 1 - start)};
    }
    return found == count;
}

static bool take_number_line(struct slice *text, int64_t *out)
{
    struct slice field;

    return take_line(text, 1, &field) && slice_to_int64(field, out);
}

static bool parse(struct slice text, size_t field_count,
                  bool (*take)(void *context, const struct slice *fields), void *context)
{
    struct slice fields[FIELDS_MAX];
    int64_t version;
    int64_t count;

    if (text.len == 0)
        return true;
    if (!take_number_line(&text, &version) || version != 0 || !take_number_line(&text, &count))
        return false;
    for (; count > 0; count--) {
        if (!take_line(&text, field_count, fields) || !take(context, fields))
            return false;
    }
    return count == 0 && text.len == 0;
}

bool checkpoint_read(const char *path, size_t field_count,
                     bool (*take)(void *context, const struct slice *fields), void *context,
                     enum checkpoint_state *state, struct error *err)
{
    struct buffer text = {0};
    bool found;

    INVARIANT(field_count <= FIELDS_MAX);
    bool ok = disk_read(path, &text, &found, err);
    *state = CHECKPOINT_MISSING;
    if (ok && found)
        *state = parse(buffer_slice(&text), field_count, take, context) ? CHECKPOINT_SOUND
                                                                        : CHECKPOINT_GARBLED;
    buffer_free(&text);
    return ok;
}

void checkpoint_begin(struct buffer *text, size_t line_count)
{
    buffer_printf(text, "0\n%zu\n", line_count);
}

static bool take_offset(void *context, const struct slice *fields)
{
    struct offset_table *table = context;
    struct error ignored;
    int64_t partition;
    int64_t offset;

    if (!topic_name_check(fields[0], &ignored) || !slice_to_int64(fields[1], &partition) ||
        partition < 0 || partition > INT32_MAX || !slice_to_int64(fields[2], &offset))
        return false;

    const char *topic = (const char *)arena_copy(&table->topics, fields[0]).data;
    VEC_PUSH(table->entries, (struct checkpoint_entry){topic, (int32_t)partition, offset});
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    const struct checkpoint_entry *a = left;
    const struct checkpoint_entry *b = right;
    int order = strcmp(a->topic, b->topic);

    return order != 0 ? order : (a->partition > b->partition) - (a->partition < b->partition);
}

bool offset_table_read(struct offset_table *table, const char *dir, const char *name,
                       struct error *err)
{
    struct path path = path_join(dir, name);
    enum checkpoint_state state;

    if (!checkpoint_read(path.text, FIELDS_MAX, take_offset, table, &state, err))
        return false;
    if (state == CHECKPOINT_GARBLED) {
        LOG_WARN("%s is garbled; going on without it", path.text);
        offset_table_free(table);
    }
    if (table->entries.count > 0)
        qsort(table->entries.items, table->entries.count, sizeof *table->entries.items,
              compare_entries);
    return true;
}

struct checkpoint_entry *offset_table_find(const struct offset_table *table, const char *topic,
                                           int32_t partition)
{
    struct checkpoint_entry key = {.topic = topic, .partition = partition};

    if (table->entries.count == 0)
        return NULL;
    return bsearch(&key, table->entries.items, table->entries.count, sizeof key, compare_entries);
}

void offset_table_add(struct offset_table *table, struct checkpoint_entry entry)
{
    size_t slot = table->entries.count;

    entry.topic = (const char *)arena_copy(&table->topics, slice_of(entry.topic)).data;
    VEC_PUSH(table->entries, entry);
    for (; slot > 0 && compare_entries(&table->entries.items[slot - 1], &entry) > 0; slot--)
        table->entries.items[slot] = table->entries.items[slot - 1];
    table->entries.items[slot] = entry;
}

void offset_table_free(struct offset_table *table)
{
    VEC_FREE(table->entries);
    arena_free(&table->topics);
}

bool checkpoint_write_offsets(const char *dir, const char *name,
                              const struct checkpoint_entry *entries, size_t count,
                              struct error *err)
{
    struct buffer text = {0};

    checkpoint_begin(&text, count);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&text, "%s %" PRId32 " %" PRId64 "\n", entries[i].topic, entries[i].partition,
                      entries[i].offset);
    bool ok = disk_publish(dir, name, buffer_slice(&text), err);
    buffer_free(&text);
    return ok;
}

/* The file has a checkpoint's form: a line for the pass, and one for the place if it is under way.
 */
#include "broker/log/bookmark.h"

#include "broker/log/checkpoint.h"
#include "broker/log/disk.h"

#include <inttypes.h>

#define BOOKMARK_FILE "rookery-scrub"
#define PASS_LINE "(began)" /* No topic can have that name. */

static bool take_line(void *context, const struct slice *fields)
{
    struct bookmark *bookmark = context;
    int64_t partition;

    if (slice_is(fields[0], PASS_LINE))
        return slice_to_int64(fields[2], &bookmark->began_at_ms) && bookmark->began_at_ms >= 0;
    if (!topic_name_check(fields[0], &(struct error){0}) ||
        !slice_to_int64(fields[1], &partition) || partition < 0 || partition > INT32_MAX ||
        !slice_to_int64(fields[2], &bookmark->offset))
        return false;
    memcpy(bookmark->topic, fields[0].data, fields[0].len);
    bookmark->topic[fields[0].len] = '\0';
    bookmark->partition = (int32_t)partition;
    bookmark->under_way = true;
    return true;
}

struct bookmark bookmark_read(const char *dir)
{
    struct bookmark bookmark = {0};
    enum checkpoint_state state;
    struct error ignored;
    bool read = checkpoint_read(path_join(dir, BOOKMARK_FILE).text, 3, take_line, &bookmark, &state,
                                &ignored);

    return read && state == CHECKPOINT_SOUND ? bookmark : (struct bookmark){0};
}

bool bookmark_write(const char *dir, const struct bookmark *bookmark, struct error *err)
{
    struct buffer text = {0};

    checkpoint_begin(&text, bookmark->under_way ? 2 : 1);
    buffer_printf(&text, PASS_LINE " 0 %" PRId64 "\n", bookmark->began_at_ms);
    if (bookmark->under_way)
        buffer_printf(&text, "%s %" PRId32 " %" PRId64 "\n", bookmark->topic, bookmark->partition,
                      bookmark->offset);
    bool ok = disk_replace(path_join(dir, BOOKMARK_FILE).text, buffer_slice(&text), err);
    buffer_free(&text);
    return ok;
}

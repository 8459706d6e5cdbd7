/* reading.c - One read of a look-up. */
#include "broker/log/reading.h"

#include "broker/log/disk.h"

enum read_result reading_get(struct reading *reading, struct cached_file *file, void *out,
                             size_t len, int64_t position)
{
    int fd = cached_file_pin(file, reading->err);

    if (fd < 0)
        return READ_FAILED;

    enum read_result result = file_read_at(fd, out, len, position, reading->wait);
    if (result == READ_FAILED) {
        disk_set_error(reading->err, "read", cached_file_path(file));
    } else if (result == READ_COLD) {
        reading->cold_file = file;
        reading->cold_position = position;
        reading->cold_end = position + (int64_t)len;
    }
    cached_file_unpin(file);
    return result;
}

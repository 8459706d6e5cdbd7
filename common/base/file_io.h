/* file_io.h - Whole reads and writes at a position. They report a failure in errno.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/file_span.h"

enum file_wait {
    FILE_NO_WAIT, /* READ_COLD instead of waiting, where the file system can tell. */
    FILE_WAIT,
};

/* A file that ends too soon is READ_FAILED with ENODATA. */
enum read_result file_read_at(int fd, void *out, size_t len, int64_t position, enum file_wait wait);

bool file_write_at(int fd, const void *data, size_t len, int64_t position);

/* Call it for a byte that was just read. If FILE_NO_WAIT still finds it cold, reads wait for a
 * while instead, so that warming and asking again cannot go round for ever. */
void file_confirm_warm(int fd, int64_t position);

#include "broker/log/ballast.h"

#include "broker/log/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define BALLAST_FILE "rookery-ballast"

bool ballast_take(const char *dir, int64_t proof_bytes, struct error *err)
{
    struct path path = path_join(dir, BALLAST_FILE);
    int fd = disk_open(path.text, O_RDWR | O_CREAT);

    if (fd < 0)
        return disk_fail(err, "create", path.text);
    errno = posix_fallocate(fd, 0, proof_bytes);
    bool ok =
        (errno == 0 && ftruncate(fd, BALLAST_BYTES) == 0) || disk_fail(err, "allocate", path.text);
    close(fd);
    if (!ok)
        unlink(path.text);
    return ok;
}

bool ballast_drop(const char *dir, struct error *err)
{
    return disk_remove(path_join(dir, BALLAST_FILE).text, err);
}

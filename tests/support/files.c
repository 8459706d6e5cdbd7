#include "tests/support/files.h"

#include "tests/support/scenario.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

struct slice file_bytes(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0)
        return SLICE_EMPTY;
    REQUIRE(fstat(fd, &status) == 0);
    uint8_t *data = arena_alloc(test_arena(), (size_t)status.st_size + 1);
    ssize_t len = read(fd, data, (size_t)status.st_size);
    REQUIRE(len >= 0);
    close(fd);
    return (struct slice){data, (size_t)len};
}

const char *file_text(const char *path)
{
    return (const char *)file_bytes(path).data;
}

static void write_file(const char *path, int flags, struct slice bytes)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0644);

    REQUIRE(fd >= 0);
    REQUIRE(write(fd, bytes.data, bytes.len) == (ssize_t)bytes.len);
    close(fd);
}

void file_replace(const char *path, struct slice bytes)
{
    write_file(path, O_TRUNC, bytes);
}

void file_append(const char *path, struct slice bytes)
{
    write_file(path, O_APPEND, bytes);
}

char **files_matching(const char *pattern)
{
    glob_t found = {0};
    int result = glob(pattern, 0, NULL, &found);

    REQUIRE(result == 0 || result == GLOB_NOMATCH);
    char **paths = arena_array(test_arena(), found.gl_pathc + 1, sizeof *paths);
    for (size_t i = 0; i < found.gl_pathc; i++)
        paths[i] = textf("%s", found.gl_pathv[i]);
    globfree(&found);
    return paths;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

void tree_remove(const char *path)
{
    REQUIRE(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0);
}

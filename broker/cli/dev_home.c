#include "broker/cli/dev_home.h"

#include "broker/cli/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Marks a folder as ours, and is locked while it is in use. */
#define MARKER "rookery-dev.lock"

#define failed(err, ...) fail_errno(err, ERR_KAFKA_STORAGE_ERROR, __VA_ARGS__)

enum {
    WALK_DESCRIPTORS = 16
};

const char *dev_home_path(const struct dev_home *home, const char *name)
{
    return (const char *)arena_printf(home->arena, "%s/%s", home->path, name).data;
}

static bool make_temporary(struct dev_home *home, struct error *err)
{
    const char *parent = getenv("TMPDIR");

    if (parent == NULL || parent[0] != '/')
        parent = "/tmp";
    char *path = (char *)arena_printf(home->arena, "%s/rookery-dev-XXXXXX", parent).data;
    if (mkdtemp(path) == NULL)
        return failed(err, "cannot make a folder in %s (set TMPDIR, or use --dir)", parent);
    home->path = path;
    home->temporary = true;
    return true;
}

static bool adopt(struct dev_home *home, const char *path, struct error *err)
{
    char *absolute = arena_alloc(home->arena, PATH_MAX);
    bool marked = false, empty = true;

    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return failed(err, "cannot make %s", path);
    DIR *folder = realpath(path, absolute) != NULL ? opendir(absolute) : NULL;
    if (folder == NULL)
        return failed(err, "cannot use %s", path);
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        marked |= strcmp(entry->d_name, MARKER) == 0;
        empty &= strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    }
    closedir(folder);
    if (!marked && !empty)
        return fail(err, ERR_INVALID_CONFIG,
                    "%s holds files that `rookery dev` did not make; name a new or empty folder",
                    path);
    home->path = absolute;
    return true;
}

bool dev_home_open(struct dev_home *home, const char *path, struct arena *arena, struct error *err)
{
    *home = (struct dev_home){.lock_fd = -1, .arena = arena};
    if (!(path != NULL ? adopt(home, path, err) : make_temporary(home, err)))
        return false;

    const char *marker = dev_home_path(home, MARKER);
    home->lock_fd = open(marker, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (home->lock_fd < 0)
        return failed(err, "cannot write %s", marker);
    VEC_PUSH(home->made, marker);
    if (flock(home->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return failed(err, "cannot lock %s", marker);
    return fail(err, ERR_INVALID_CONFIG, "another `rookery dev` is using %s", home->path);
}

bool dev_home_add(struct dev_home *home, const char *name, struct error *err)
{
    const char *path = dev_home_path(home, name);

    if (mkdir(path, 0777) != 0)
        return errno == EEXIST || failed(err, "cannot make %s", path);
    VEC_PUSH(home->made, path);
    return true;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info;
    (void)kind;
    (void)place;
    remove(path); /* What stays shows when the home itself will not go. */
    return 0;
}

void dev_home_close(struct dev_home *home)
{
    if (home->temporary) {
        EACH(path, home->made)
            nftw(*path, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
        if (rmdir(home->path) != 0 && errno != ENOENT)
            output_complain("leaving %s: %s", home->path, strerror(errno));
    }
    if (home->lock_fd >= 0)
        close(home->lock_fd);
    VEC_FREE(home->made);
}

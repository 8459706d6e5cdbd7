#include "tests/support/alerts.h"

#include "common/zk/alert_znodes.h"
#include "tests/support/scenario.h"
#include "tests/support/znodes.h"

const char *alert_names(void)
{
    return znode_children(PATH_ALERTS);
}

const char *alert_path(const char *start)
{
    for (char **name = split(alert_names(), " "); *name != NULL; name++)
        if (strncmp(*name, start, strlen(start)) == 0)
            return textf(PATH_ALERTS "/%s", *name);
    return NULL;
}

const char *alert_field(const char *start, const char *key)
{
    const char *path = alert_path(start);

    return path != NULL ? znode_field(path, key) : MISSING;
}

#include "common/base/logging_levels.h"

#include "common/base/logging.h"

#include <pthread.h>
#include <strings.h>

static const char *const level_names[] = {LOG_LEVEL_NAMES};

static struct logger table[] = {
    {"root", LEVEL_INFO},       {"api", LEVEL_OF_ROOT},        {"auth", LEVEL_OF_ROOT},
    {"config", LEVEL_OF_ROOT},  {"controller", LEVEL_OF_ROOT}, {"group", LEVEL_OF_ROOT},
    {"http", LEVEL_OF_ROOT},    {"log", LEVEL_OF_ROOT},        {"metadata", LEVEL_OF_ROOT},
    {"monitor", LEVEL_OF_ROOT}, {"net", LEVEL_OF_ROOT},        {"replica", LEVEL_OF_ROOT},
    {"server", LEVEL_OF_ROOT},  {"steward", LEVEL_OF_ROOT},    {"txn", LEVEL_OF_ROOT},
    {"zk", LEVEL_OF_ROOT},
};

const struct logger_list loggers = {table, ARRAY_LEN(table)};

_Atomic bool logging_debugs;

struct logger *logger_find(struct slice name)
{
    EACH(logger, loggers)
        if (slice_is(name, logger->name))
            return logger;
    return NULL;
}

struct logger *logger_of_file(const char *path)
{
    const char *end = strrchr(path, '/'), *start = end;

    while (start != NULL && start > path && start[-1] != '/')
        start--;
    struct logger *logger =
        end ? logger_find((struct slice){(const uint8_t *)start, (size_t)(end - start)}) : NULL;
    return logger != NULL ? logger : logger_find(slice_of("server"));
}

enum log_level logger_level(const struct logger *logger)
{
    enum log_level own = logger->level;

    return own != LEVEL_OF_ROOT ? own : table[0].level;
}

void logger_set_level(struct logger *logger, enum log_level level)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    bool debugs = false;

    INVARIANT(logger != table || level != LEVEL_OF_ROOT);
    pthread_mutex_lock(&mutex);
    logger->level = level;
    EACH(each, loggers)
        debugs |= each->level <= LEVEL_DEBUG;
    logging_debugs = debugs;
    pthread_mutex_unlock(&mutex);
}

bool log_level_parse(struct slice name, enum log_level *level)
{
    for (size_t i = 0; i < ARRAY_LEN(level_names); i++) {
        if (name.len == strlen(level_names[i]) &&
            strncasecmp((const char *)name.data, level_names[i], name.len) == 0) {
            *level = (enum log_level)i;
            return true;
        }
    }
    return false;
}

const char *log_level_name(enum log_level level)
{
    INVARIANT(level < ARRAY_LEN(level_names));
    return level_names[level];
}

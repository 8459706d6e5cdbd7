/* logging_levels.h - Which lines of the log are written, and in what form.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/slice.h"

/* Kafka's, so that its tools work. No line has the first or the last. */
enum log_level {
    LEVEL_TRACE,
    LEVEL_DEBUG,
    LEVEL_INFO,
    LEVEL_WARN,
    LEVEL_ERROR,
    LEVEL_FATAL,
    LEVEL_OF_ROOT, /* For a logger that has none of its own. */
};

#define LOG_LEVEL_NAMES "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"

enum log_format {
    FORMAT_TEXT,
    FORMAT_JSON,
};

/* A subject, or the root, whose level the subjects inherit. */
struct logger {
    const char *name;
    _Atomic enum log_level level;
};

struct logger_list {
    struct logger *items; /* The root is the first. */
    size_t count;
};

extern const struct logger_list loggers;

/* NULL if there is none of that name. */
struct logger *logger_find(struct slice name);

/* The subject of a source file. */
struct logger *logger_of_file(const char *path);

/* Its own, or else the root's. */
enum log_level logger_level(const struct logger *logger);
void logger_set_level(struct logger *logger, enum log_level level);

/* In any case. */
bool log_level_parse(struct slice name, enum log_level *level);
const char *log_level_name(enum log_level level);

void logging_set_format(enum log_format format);

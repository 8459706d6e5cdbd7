#include "broker/api/loggers.h"

#include "common/base/logging.h"
#include "common/base/logging_levels.h"

#define EXCERPT(slice) (int)MIN((slice).len, 100), (slice).data ? (const char *)(slice).data : ""

void loggers_describe(description_visit *visit, void *context)
{
    EACH(logger, loggers)
        visit(context,
              &(struct description){.name = logger->name,
                                    .value = slice_of(log_level_name(logger_level(logger))),
                                    .source = SETTING_FROM_LOGGER});
}

static bool refuse_name(struct slice name, struct error *err)
{
    struct arena arena = {0};
    struct slice known = SLICE_EMPTY;

    EACH(logger, loggers)
        known = arena_printf(&arena, "%.*s%s%s", SLICE_ARGS(known), known.len ? ", " : "",
                             logger->name);
    error_set(err, ERR_INVALID_CONFIG, "there is no logger '%.*s'; use one of %.*s", EXCERPT(name),
              SLICE_ARGS(known));
    arena_free(&arena);
    return false;
}

static bool edit_logger(const struct edit *edit, bool applies, struct error *err)
{
    struct logger *logger = logger_find(edit->name);
    enum log_level level = LEVEL_OF_ROOT;

    if (edit->operation != EDIT_SET && edit->operation != EDIT_DELETE)
        return fail(err, ERR_INVALID_REQUEST, "a logger's level can only be set or deleted");
    if (logger == NULL)
        return refuse_name(edit->name, err);
    if (edit->operation == EDIT_DELETE && logger == loggers.items)
        return fail(err, ERR_INVALID_REQUEST, "the root logger needs a level; set it instead");
    if (edit->operation == EDIT_SET && !log_level_parse(edit->value, &level))
        return fail(err, ERR_INVALID_CONFIG,
                    "%s: '%.*s' is not a level; use TRACE, DEBUG, INFO, WARN, ERROR or FATAL",
                    logger->name, EXCERPT(edit->value));
    if (applies) {
        LOG_WARN("logger %s is set to %s", logger->name,
                 level == LEVEL_OF_ROOT ? "follow the root" : log_level_name(level));
        logger_set_level(logger, level);
    }
    return true;
}

static bool edit_all(const struct edit *edits, size_t count, bool applies, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++)
            if (slice_equal(edits[earlier].name, edits[i].name))
                return fail(err, ERR_INVALID_REQUEST, "logger %.*s is named more than once",
                            EXCERPT(edits[i].name));
        if (!edit_logger(&edits[i], applies, err))
            return false;
    }
    return true;
}

bool loggers_edit(const struct edit *edits, size_t count, bool validate_only, struct error *err)
{
    return edit_all(edits, count, false, err) &&
           (validate_only || edit_all(edits, count, true, err));
}

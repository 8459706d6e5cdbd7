/* macros.h - The few macros that every module uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Points `item` at each element of anything that has `items` and `count`. */
#define EACH(item, list)                                 \
    for (__typeof__(&*(list).items) item = (list).items; \
         (item) != NULL && (item) < (list).items + (list).count; (item)++)

/* For what only our own bug could break; never for input. It stays on in release builds, because
 * a stopped replica does less harm than a wrong one. */
#define INVARIANT(condition)                      \
    (__builtin_expect(!!(condition), 1) ? (void)0 \
                                        : invariant_broken(__FILE__, __LINE__, #condition))

_Noreturn void invariant_broken(const char *file, int line, const char *condition);

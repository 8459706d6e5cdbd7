#include "broker/metadata/alerts.h"

#include "common/base/containers.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    MESSAGE_MAX_BYTES = 1000
};

struct raised {
    char *subject;
    char *message;
    UT_hash_handle hh;
};

struct alerts {
    pthread_mutex_t mutex;
    struct raised *raised[ALERT_KIND_COUNT]; /* By subject, the oldest first. */
    uint64_t version;
    struct alert_list current;
    struct arena arena; /* Holds those. */
};

struct alerts *alerts_new(void)
{
    struct alerts *alerts = xmalloc(sizeof *alerts);

    *alerts = (struct alerts){.mutex = PTHREAD_MUTEX_INITIALIZER};
    return alerts;
}

static void drop(struct alerts *alerts, enum alert_kind kind, struct raised *raised)
{
    HASH_DEL(alerts->raised[kind], raised);
    free(raised->subject);
    free(raised->message);
    free(raised);
    alerts->version++;
}

void alerts_free(struct alerts *alerts)
{
    for (enum alert_kind kind = 0; kind < ALERT_KIND_COUNT; kind++)
        while (alerts->raised[kind] != NULL)
            drop(alerts, kind, alerts->raised[kind]);
    arena_free(&alerts->arena);
    free(alerts);
}

static struct raised *find(const struct alerts *alerts, enum alert_kind kind, struct slice subject)
{
    struct raised *raised;

    HASH_FIND(hh, alerts->raised[kind], subject.data, (unsigned)subject.len, raised);
    return raised;
}

void alerts_raise(struct alerts *alerts, enum alert_kind kind, struct slice subject,
                  const char *format, ...)
{
    char message[MESSAGE_MAX_BYTES];
    va_list arguments;

    if (alerts == NULL)
        return;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&alerts->mutex);
    struct raised *raised = find(alerts, kind, subject);
    if (raised == NULL) {
        raised = xcalloc(1, sizeof *raised);
        raised->subject = slice_dup(subject);
        HASH_ADD_KEYPTR(hh, alerts->raised[kind], raised->subject, (unsigned)subject.len, raised);
    }
    if (raised->message == NULL || strcmp(raised->message, message) != 0) {
        free(raised->message);
        raised->message = xstrdup(message);
        alerts->version++;
    }
    pthread_mutex_unlock(&alerts->mutex);
}

void alerts_clear(struct alerts *alerts, enum alert_kind kind, struct slice subject)
{
    if (alerts == NULL)
        return;
    pthread_mutex_lock(&alerts->mutex);
    struct raised *raised = find(alerts, kind, subject);
    if (raised != NULL)
        drop(alerts, kind, raised);
    pthread_mutex_unlock(&alerts->mutex);
}

static struct alert_list copy_list(struct alert_list list, struct arena *arena)
{
    struct alert_list copy = {arena_array(arena, list.count, sizeof *list.items), 0};

    EACH(alert, list)
        copy.items[copy.count++] = alert_copy(alert, arena);
    return copy;
}

struct alert_list alerts_current(struct alerts *alerts, struct arena *arena)
{
    pthread_mutex_lock(&alerts->mutex);
    struct alert_list copy = copy_list(alerts->current, arena);
    pthread_mutex_unlock(&alerts->mutex);
    return copy;
}

uint64_t alerts_raised_version(struct alerts *alerts)
{
    pthread_mutex_lock(&alerts->mutex);
    uint64_t version = alerts->version;
    pthread_mutex_unlock(&alerts->mutex);
    return version;
}

struct alert_list alerts_raised(struct alerts *alerts, int32_t broker_id, struct arena *arena)
{
    struct alert_pile pile = {.by = broker_id, .arena = arena};

    pthread_mutex_lock(&alerts->mutex);
    for (enum alert_kind kind = 0; kind < ALERT_KIND_COUNT; kind++)
        for (const struct raised *at = alerts->raised[kind]; at != NULL; at = at->hh.next)
            if (alert_pile_admits(&pile, kind))
                alert_pile_add(&pile, kind,
                               (struct slice){(const uint8_t *)at->subject, at->hh.keylen},
                               slice_of(at->message));
    pthread_mutex_unlock(&alerts->mutex);
    return alert_pile_finish(&pile);
}

void alerts_set_current(struct alerts *alerts, struct alert_list current)
{
    pthread_mutex_lock(&alerts->mutex);
    arena_free(&alerts->arena);
    alerts->current = copy_list(current, &alerts->arena);
    pthread_mutex_unlock(&alerts->mutex);
}

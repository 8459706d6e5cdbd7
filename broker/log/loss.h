/* loss.h - How a directory's last run ended, and whether it may have lost records since.
 *
 * Thread: its directory's. Everything here blocks.
 */
#pragma once

#include "common/base/error.h"

enum last_stop {
    STOP_CLEAN,
    STOP_KILLED,  /* Under this kernel, whose page cache still has all that was written. */
    STOP_UNKNOWN, /* Perhaps a power cut. */
};

struct loss {
    const char *dir;    /* Borrowed. */
    char *reason;       /* The first since it was last forgotten, or NULL. */
    bool left_by_kafka; /* The mark of a clean stop is Kafka's. */
};

/* Changes nothing on disk. */
bool loss_read(struct loss *loss, enum last_stop *stop, struct error *err);

/* Has the reason on disk when it returns. */
bool loss_note(struct loss *loss, struct error *err, const char *format, ...) PRINTF_LIKE(3);
bool loss_forget(struct loss *loss, struct error *err);

/* Wipes out how the last run ended, so whatever that implies must have been noted. */
bool loss_mark_running(const struct loss *loss, struct error *err);
bool loss_mark_clean(const struct loss *loss, int64_t broker_epoch, struct error *err);

/* Makes the next start take this run's end for a power cut. It needs no room and no sync: it is
 * lost only with the kernel, which comes to the same. */
bool loss_mark_failed(const struct loss *loss, struct error *err);

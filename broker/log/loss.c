/* loss.c - How a directory's last run ended, and whether it may have lost records since. */
#include "broker/log/loss.h"

#include "broker/log/disk.h"
#include "common/base/alloc.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define CLEAN_FILE ".kafka_cleanshutdown"
#define BOOT_ID_FILE "rookery-boot-id"
#define LOSS_FILE "rookery-loss"
#define KERNEL_BOOT_ID "/proc/sys/kernel/random/boot_id"

enum {
    REASON_MAX_BYTES = 1024
};

/* Leaves `out` empty if the kernel will not say, which then matches no earlier boot. */
static void read_kernel_boot_id(struct buffer *out)
{
    struct error ignored;
    bool found;

    if (!disk_read(KERNEL_BOOT_ID, out, &found, &ignored))
        out->len = 0;
}

/* With ZooKeeper, Kafka gives no broker epoch. Its earlier versions leave the file empty. */
static bool is_kafkas(struct slice mark)
{
    return mark.len == 0 || slice_is(mark, "{\"version\":0,\"brokerEpoch\":-1}");
}

static bool read_last_stop(struct loss *loss, enum last_stop *stop, struct error *err)
{
    const char *dir = loss->dir;
    struct buffer stored = {0};
    struct buffer current = {0};
    bool found;

    bool ok = disk_read(path_join(dir, CLEAN_FILE).text, &stored, &found, err);
    *stop = STOP_CLEAN;
    loss->left_by_kafka = ok && found && is_kafkas(buffer_slice(&stored));
    if (ok && !found) {
        ok = disk_read(path_join(dir, BOOT_ID_FILE).text, &stored, &found, err);
        read_kernel_boot_id(&current);
        *stop = current.len > 0 && slice_equal(buffer_slice(&stored), buffer_slice(&current))
                    ? STOP_KILLED
                    : STOP_UNKNOWN;
    }
    buffer_free(&stored);
    buffer_free(&current);
    return ok;
}

bool loss_read(struct loss *loss, enum last_stop *stop, struct error *err)
{
    struct buffer text = {0};
    bool found;

    bool ok = disk_read(path_join(loss->dir, LOSS_FILE).text, &text, &found, err);
    if (ok && found) {
        struct slice reason =
            text.len > 0 ? buffer_slice(&text) : slice_of("an earlier start found signs of loss");
        reason.len = MIN(reason.len, (size_t)REASON_MAX_BYTES);
        free(loss->reason);
        loss->reason = slice_dup(reason);
        loss->reason[strcspn(loss->reason, "\n")] = '\0';
    }
    buffer_free(&text);
    return ok && read_last_stop(loss, stop, err);
}

bool loss_note(struct loss *loss, struct error *err, const char *format, ...)
{
    char reason[REASON_MAX_BYTES];
    va_list args;

    if (loss->reason != NULL)
        return true;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);

    char *line = xasprintf("%s\n", reason);
    bool ok = disk_publish(loss->dir, LOSS_FILE, slice_of(line), err);
    free(line);
    /* An empty file takes no room, and says as much as the next start needs. */
    if (!ok && err->code == ERR_DISK_FULL)
        ok = disk_publish(loss->dir, LOSS_FILE, SLICE_EMPTY, err);
    if (ok)
        loss->reason = xstrdup(reason);
    return ok;
}

bool loss_forget(struct loss *loss, struct error *err)
{
    if (loss->reason == NULL)
        return true;
    if (!disk_remove(path_join(loss->dir, LOSS_FILE).text, err) || !disk_sync(loss->dir, err))
        return false;
    free(loss->reason);
    loss->reason = NULL;
    return true;
}

bool loss_mark_running(const struct loss *loss, struct error *err)
{
    struct buffer boot_id = {0};

    /* Replaced whole, or a kill in the middle would pass for a reboot. */
    read_kernel_boot_id(&boot_id);
    bool ok = disk_replace(path_join(loss->dir, BOOT_ID_FILE).text, buffer_slice(&boot_id), err);
    buffer_free(&boot_id);
    if (!ok && err->code == ERR_DISK_FULL)
        ok = loss_mark_failed(loss, err);
    return ok && disk_remove(path_join(loss->dir, CLEAN_FILE).text, err) &&
           disk_sync(loss->dir, err);
}

bool loss_mark_failed(const struct loss *loss, struct error *err)
{
    return disk_remove(path_join(loss->dir, BOOT_ID_FILE).text, err);
}

bool loss_mark_clean(const struct loss *loss, int64_t broker_epoch, struct error *err)
{
    /* Never -1, by which Kafka's mark is known. */
    char *text = xasprintf("{\"version\":0,\"brokerEpoch\":%" PRId64 "}", MAX(broker_epoch, 0));
    bool ok = disk_publish(loss->dir, CLEAN_FILE, slice_of(text), err);

    free(text);
    /* The boot id must not vouch for a run of Kafka's. */
    return ok && disk_remove(path_join(loss->dir, BOOT_ID_FILE).text, err);
}

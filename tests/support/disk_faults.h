/* disk_faults.h - Disks that fail, hang or fill up, under brokers that are built as they ship.
 *
 * Owns:   a thread that answers the writes and syncs of the test's children, through seccomp; and
 *         a process for each small disk, which keeps its mount namespace alive.
 * Thread: the test's. Where the kernel allows neither, the test is skipped.
 */
#pragma once

#include <stddef.h>

enum disk_fault {
    DISK_WORKS,
    DISK_FAILS_WRITES, /* With EIO, as the next. */
    DISK_FAILS_SYNCS,
    DISK_HOLDS_SYNCS,
    DISK_IS_OVER_QUOTA, /* Writes and large allocations fail with EDQUOT, whatever the free space.
                         */
};

/* Call it before the brokers start. */
void disk_faults_enable(void);

/* For the files in a directory and below it. One directory has a fault at a time, and syncs that
 * were held go on. */
void disk_fault_set(const char *dir, enum disk_fault fault);
size_t disk_syncs_held(void);

/* Makes `path` lead to a new file system of this size. */
void small_disk_make(const char *path, int megabytes);

/* Another program takes all the room that is left there, or gives it back. */
void small_disk_fill(const char *path);
void small_disk_relieve(const char *path);

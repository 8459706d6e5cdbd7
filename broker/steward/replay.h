/* replay.h - Replays a partition of an internal topic into a new state machine.
 *
 * It first waits until the whole log is committed. Stopping at the high watermark could miss
 * records that the last leader acknowledged, and serving past it could show state that later goes
 * back. Below min.insync.replicas nothing can be committed, and then it takes the log as it is.
 *
 * Thread: a worker; the reading is done on the partition's disk thread.
 */
#pragma once

#include "broker/replica/partition.h"
#include "common/record/records.h"

struct replay;

/* Takes in one record, of that batch. If it returns false, the record is skipped. */
typedef bool replay_record(void *machine, const struct batch *batch, const struct record *record,
                           struct error *err);

struct replay_spec {
    struct loop *worker;
    struct partition *partition;
    int64_t tenure;
    const char *topic;

    void *machine;
    replay_record *take;
    void (*destroy)(void *machine);

    /* Gets either the machine, which is then the caller's again, or why there is none. */
    void (*done)(void *context, void *machine, const struct error *err);
    void *context;
};

/* `done` runs later. The replay is gone once it has run or been cancelled. */
struct replay *replay_start(const struct replay_spec *spec);
void replay_cancel(struct replay *replay);

/* loader.h - Replays a partition of __consumer_offsets into a new coordinator.
 *
 * It first waits until the whole log is committed. Stopping at the high watermark could miss
 * commits that the last leader acknowledged, and serving past it could show offsets that later go
 * back. Below min.insync.replicas nothing can be committed, and then it takes the log as it is.
 *
 * Thread: a worker; the reading is done on the partition's disk thread.
 */
#pragma once

#include "broker/group/coordinator.h"
#include "broker/replica/partition.h"

struct loader;

/* Gets either the coordinator, which is then the caller's, or why there is none. */
typedef void loader_done(void *context, struct coordinator *coordinator, const struct error *err);

/* `done` runs later. The loader is gone once it has run or been cancelled. */
struct loader *loader_start(struct loop *worker, struct partition *partition, int64_t tenure,
                            const struct coordinator_spec *spec, loader_done *done, void *context);
void loader_cancel(struct loader *loader);

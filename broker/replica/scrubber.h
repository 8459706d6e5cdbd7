/* scrubber.h - Reads one directory's logs, slowly and over and over, in search of damage.
 *
 * Owns:   one timer, and during a pass a reference to each partition that it has yet to read.
 * Thread: any. It works on the store's background thread; stopping blocks.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct partition;
struct scrubber;
struct store;

/* Before any partition serves. NULL if the scrub is turned off, which the other calls take. */
struct scrubber *scrubber_start(struct store *store);

/* Once no partition serves. */
void scrubber_stop(struct scrubber *scrubber);

/* Holding the partition's mutex: has the segments with these offsets read next, pass or no pass.
 * False if another suspicion is waiting, in which case this one is dropped. */
bool scrubber_suspect(struct scrubber *scrubber, struct partition *partition, int64_t offset,
                      int64_t until_offset);

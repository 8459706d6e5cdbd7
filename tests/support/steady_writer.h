/* steady_writer.h - An idempotent acks=all producer that never rests, whatever the test does.
 *
 * It writes the words 0, 1, 2... to each partition of a topic.
 *
 * Owns:   a thread, until it is stopped.
 * Thread: the test's.
 */
#pragma once

#include <stdint.h>

struct steady_writer;

struct steady_writer *steady_writer_start(const char *topic, int partitions);

/* Waits until each partition has acknowledged a record that was written after this call. */
void steady_writer_await(struct steady_writer *writer);

/* Fails the test unless each partition holds exactly what was written, once and in order. Returns
 * the longest that any of them went without an acknowledgement. */
int64_t steady_writer_stop(struct steady_writer *writer);

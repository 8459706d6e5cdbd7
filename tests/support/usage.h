/* usage.h - What a broker's process takes from the machine.
 *
 * Thread: the test's.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A sanitizer's own memory would drown what is measured. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MEMORY_IS_MEASURABLE false
#else
#define MEMORY_IS_MEASURABLE true
#endif

int64_t broker_resident_bytes(int id);
int64_t broker_peak_resident_bytes(int id);
int64_t broker_cpu_ms(int id);
int broker_descriptor_count(int id);

/* Prints by how much its peak exceeds `before_bytes`, and holds that to `max_mb` if it can. */
void check_growth(int id, int64_t before_bytes, int max_mb);

/* For the test itself and the brokers that it starts later. It cannot be raised again. */
void limit_descriptors(int count);

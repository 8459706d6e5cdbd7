/* scrape.h - A broker's metrics, read from its HTTP listener.
 *
 * Thread: the test's.
 */
#pragma once

#include <stdint.h>

/* `series` is as in `requests_total{api="Fetch"}`, with no prefix. -1 if there is none such. */
int64_t metric_of(int broker, const char *series);

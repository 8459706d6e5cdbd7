/* exposition.h - Every metric of the table, in Prometheus's text format.
 *
 * Thread: any but a worker, since it reads /proc.
 */
#pragma once

#include "broker/monitor/census.h"
#include "common/base/buffer.h"

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

enum {
    GROUP_SERIES_MAX = 1000 /* For each metric of groups. Those with the most lag are kept. */
};

void exposition_write(const struct census *census, struct buffer *out);

/* disk_errors.h - What else can be wrong with a replica's disk, besides ERR_KAFKA_STORAGE_ERROR.
 *
 * Kafka has no codes for these, so they borrow two that it never puts in a LeaderAndIsr response,
 * which is where a broker reports them. Its controller ignores both. Clients never see them.
 */
#pragma once

#include "common/base/error.h"

#define ERR_DISK_FULL ERR_THROTTLING_QUOTA_EXCEEDED
#define ERR_LOG_DAMAGED ERR_CORRUPT_MESSAGE

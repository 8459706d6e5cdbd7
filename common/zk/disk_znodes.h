/* disk_znodes.h - The notice by which a broker has the controller ask about its replicas again. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

#define PATH_LOG_DIR_EVENTS "/log_dir_event_notification"
#define PATH_LOG_DIR_EVENT_PREFIX PATH_LOG_DIR_EVENTS "/log_dir_event_"

struct slice log_dir_event_encode(int32_t broker_id, struct arena *arena);
bool log_dir_event_decode(struct slice data, int32_t *broker_id, struct error *err);

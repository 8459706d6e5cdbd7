/* topic_name.h - What a topic may be called. A name becomes a znode and a directory, so each one
 * from outside is checked here first. */
#pragma once

#include "common/base/error.h"
#include "common/base/slice.h"

#define TOPIC_CONSUMER_OFFSETS "__consumer_offsets"
#define TOPIC_TRANSACTION_STATE "__transaction_state"

enum {
    TOPIC_NAME_MAX = 249
};

/* Fails with ERR_INVALID_TOPIC_EXCEPTION. */
bool topic_name_check(struct slice name, struct error *err);

/* Whether the brokers keep this topic for themselves. */
bool topic_name_is_internal(struct slice name);

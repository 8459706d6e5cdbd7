/* inert.h - Settings that may be given at run time, as in Kafka, and that change nothing here.
 *
 * Tools set them, and the Java brokers of a mixed cluster act on them. So they are checked as Kafka
 * would check them, stored and described. None is a limit that someone could be relying on.
 *
 * Thread: any.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/slice.h"

struct setting;
struct setting_list;

#define MESSAGE_FORMAT_VERSION "message.format.version"

/* A broker's. They have no field. */
extern const struct setting_list inert_settings;

const struct setting *inert_setting_find(struct slice name);
bool inert_setting_check(const struct setting *setting, struct slice value, struct error *err);

/* For a topic's MESSAGE_FORMAT_VERSION, which Kafka too has ignored since 3.0. */
bool inert_format_version_check(struct slice value, struct error *err);

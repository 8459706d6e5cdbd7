/* command_config.h - Reads the file of --command-config: a Java client's properties, or those of
 * librdkafka as kcat takes them.
 */
#pragma once

#include "common/net/client_security.h"

struct client_security *command_config_load(const char *path, struct error *err);

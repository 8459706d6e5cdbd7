/* server.h - A broker from start to stop. */
#pragma once

#include "common/config/config.h"

/* Serves until SIGTERM or SIGINT, and then stops cleanly. Call it before starting any thread. */
bool server_run(const struct config *config, struct error *err);

/* elect.h - Elections that an operator asks for. */
#pragma once

#include "broker/cli/client.h"

/* Gives each partition to its preferred leader if that one is in sync, and waits until it shows. */
bool elect_preferred_leaders(struct client *client, struct arena *arena, struct error *err);

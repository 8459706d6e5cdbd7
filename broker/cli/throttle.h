/* throttle.h - Limits the copying that moves cause, with the four settings that Kafka has for it.
 */
#pragma once

#include "broker/cli/moves.h"

bool throttle_set(struct client *client, const struct survey *survey, struct move_list moves,
                  int64_t bytes_per_second, struct arena *arena, struct error *err);

/* Clears them on every topic and live broker, and so also what an interrupted run left. It warns of
 * each broker of the survey that is down by now. */
bool throttle_clear(struct client *client, const struct survey *earlier, struct arena *arena,
                    struct error *err);

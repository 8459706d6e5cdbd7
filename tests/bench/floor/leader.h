/* leader.h - Takes the generator's requests, and answers each once both followers have it.
 *
 * Only a connection's first request is decoded. The generator repeats it, so the rest are cut from
 * the stream by its length, and answered with a copy of one reply that has the offset filled in.
 *
 * Thread: the main one.
 */
#pragma once

#include "tests/bench/floor/journal.h"

enum {
    FOLLOWER_COUNT = 2
};

_Noreturn void leader_run(int listener, const int followers[FOLLOWER_COUNT],
                          const struct journal_settings *settings);

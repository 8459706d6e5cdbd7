/* proxy.h - Stands in front of a listener, and can hold up the traffic of one follower.
 *
 * Pausing a follower cannot fix what it holds, because the answer to its parked fetch still lands
 * in its socket. Here nothing passes, in either direction, from the moment of the hold.
 *
 * Owns:   a thread that does the relaying, until the test ends.
 * Thread: the test's.
 */
#pragma once

#include <stdbool.h>

struct proxy;

struct proxy *proxy_start(int target_port);
int proxy_port(const struct proxy *proxy);

/* Applies to later connections too. What is held when either end closes is never delivered. */
void proxy_hold(struct proxy *proxy, int follower_id, bool held);

/* Breaks every connection, and returns once that is done. Later ones are refused or not. */
void proxy_cut(struct proxy *proxy, bool refusing);

enum proxy_fate {
    PROXY_DELIVER,
    PROXY_LOSE_REQUEST, /* These two break the connection. */
    PROXY_LOSE_REPLY,
};

/* Holds up the next connection whose caller sends `text`, until its fate is decided. Deciding waits
 * for one to be caught. */
void proxy_trap(struct proxy *proxy, const char *text);
bool proxy_has_caught(struct proxy *proxy);
void proxy_decide(struct proxy *proxy, enum proxy_fate fate);

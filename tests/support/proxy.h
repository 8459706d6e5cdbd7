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

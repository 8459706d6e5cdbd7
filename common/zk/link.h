/* link.h - Keeps the ZooKeeper client library connected, on libevent. Private to the session.
 *
 * A handle serves for one connection only. Left to reconnect by itself, the library continues a
 * half-sent request on the new socket, sends all watches in one packet that may be over the limit,
 * and never learns of expiry from a server that came back empty. So each attempt gets a new handle,
 * which resumes the session by its id.
 *
 * Owns:   the handle and the ensemble.
 * Thread: the loop's.
 */
#pragma once

#include "common/base/error.h"
#include "common/config/logins.h"
#include "common/net/loop.h"

#include <zookeeper/zookeeper.h>

/* These run amid the library's work, so they take notes and call nobody. */
struct zk_link_events {
    void (*connected)(void *owner);
    void (*disconnected)(void *owner); /* No completion of that handle runs after this. */
    void (*expired)(void *owner);
    void (*changed)(void *owner, const char *path);
    /* The only place to submit, since any submission may close the socket. */
    void (*writable)(void *owner, zhandle_t *handle);
};

struct zk_link {
    struct loop *loop;
    const struct zk_link_events *events;
    void *owner;
    struct ensemble *ensemble;
    struct logins logins;

    zhandle_t *handle; /* NULL between attempts. */
    clientid_t session;
    int32_t wanted_timeout_ms;
    int32_t timeout_ms;
    bool secondary; /* See zk_make_secondary. */
    bool connected;
    bool broken; /* Set it when a completion shows that the connection is of no more use. */

    int fd;
    struct event io;
    struct task turn;
    struct timer timer; /* Ends an attempt, or the pause before the next. */
    size_t attempts;
    size_t failures; /* Since the last connection. */
    size_t silences; /* Those of them in which the server never answered. */
    int64_t complain_at_ms;
    char address[80];
    char trouble[200];
};

bool zk_link_open(struct zk_link *link, struct loop *loop, const char *connect, int32_t timeout_ms,
                  const struct zk_link_events *events, void *owner, struct error *err);

/* Ends the session too, if it is connected and not secondary. */
void zk_link_close(struct zk_link *link);

/* Asks for a call of `writable`, once there is a connection. */
void zk_link_wake(struct zk_link *link);

static inline bool zk_link_usable(const struct zk_link *link)
{
    return link->connected && !link->broken && zoo_state(link->handle) == ZOO_CONNECTED_STATE;
}

#include "common/zk/link.h"

#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/base/uuid.h"
#include "common/zk/ensemble.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define SAY(link, ...) ((link)->secondary ? (void)0 : logging_write(__VA_ARGS__))

enum {
    PAUSE_MS = 200, /* After every address has been tried. */
    ATTEMPT_MIN_MS = 1000,
    COMPLAINT_INTERVAL_MS = 10000,
    REPLIES_PER_TURN = 128,
    CLOSE_WAIT_MS = 1500,
};

/* The library's log callback has no context. */
static _Thread_local char socket_error[100];

/* The library would log dozens of lines a second through an outage. All that is worth keeping is
 * the text in "errno=111(Connection refused)". */
static void on_library_log(const char *message)
{
    const char *cause = strstr(message, "errno=");

    if (cause != NULL && (cause = strchr(cause, '(')) != NULL)
        snprintf(socket_error, sizeof socket_error, "%.*s", (int)strcspn(cause + 1, ")"),
                 cause + 1);
}

static void on_watch(zhandle_t *handle, int type, int state, const char *path, void *context)
{
    struct zk_link *link = context;

    (void)handle;
    (void)state;
    if (type != ZOO_SESSION_EVENT && path != NULL)
        link->events->changed(link->owner, path);
}

static void on_synced(int code, const char *path, const void *context)
{
    (void)path;
    if (code != ZOK)
        ((struct zk_link *)context)->broken = true;
}

static void release_handle(struct zk_link *link)
{
    event_del(&link->io);
    loop_cancel(link->loop, &link->turn);
    timer_stop(&link->timer);
    if (link->handle != NULL)
        zookeeper_close(link->handle);
    link->handle = NULL;
    link->fd = -1;
    link->connected = false;
    link->broken = false;
}

static void schedule_attempt(struct zk_link *link, const char *cause)
{
    size_t addresses = ensemble_address_count(link->ensemble);
    int64_t now_ms = clock_monotonic_ms();

    if (addresses > 0)
        snprintf(link->trouble, sizeof link->trouble, "%s: %.100s", link->address, cause);
    if (link->failures > addresses && now_ms >= link->complain_at_ms) {
        SAY(link, "WARN", "cannot reach ZooKeeper (%s); still trying", link->trouble);
        link->complain_at_ms = now_ms + COMPLAINT_INTERVAL_MS;
    }
    bool round_over = link->failures++ % MAX(addresses, 1) == 0;
    if (round_over)
        ensemble_resolve(link->ensemble);
    timer_start(&link->timer, round_over && link->failures > 1 ? PAUSE_MS : 0);
}

/* Gives up on the connection, but not on the session. */
static void drop(struct zk_link *link)
{
    int state = zoo_state(link->handle);
    bool was_connected = link->connected;
    char cause[sizeof socket_error];

    memcpy(cause, socket_error, sizeof cause);
    /* Closing a connected handle would end the session, unless it can no longer say so. */
    if (state == ZOO_CONNECTED_STATE)
        shutdown(link->fd, SHUT_RDWR);
    release_handle(link);
    if (was_connected) {
        SAY(link, "WARN", "lost the connection to ZooKeeper at %s; reconnecting", link->address);
        link->events->disconnected(link->owner);
    }
    if (state == ZOO_EXPIRED_SESSION_STATE) {
        SAY(link, "WARN", "ZooKeeper session 0x%" PRIx64 " has expired; opening a new one",
            (uint64_t)link->session.client_id);
        link->session = (clientid_t){0};
        link->failures = link->silences = 0;
        link->events->expired(link->owner);
    }
    schedule_attempt(link, cause);
}

static void establish(struct zk_link *link)
{
    bool resumed = link->session.client_id != 0;
    int32_t granted_ms = zoo_recv_timeout(link->handle);

    link->session = *zoo_client_id(link->handle);
    link->connected = true;
    link->failures = link->silences = 0;
    timer_stop(&link->timer);
    SAY(link, "INFO", "%s ZooKeeper session 0x%" PRIx64 " at %s", resumed ? "resumed" : "opened",
        (uint64_t)link->session.client_id, link->address);
    if (granted_ms != link->timeout_ms && granted_ms != link->wanted_timeout_ms)
        SAY(link, "WARN",
            "ZooKeeper changed zookeeper.session.timeout.ms from %d to %d; see its "
            "minSessionTimeout and maxSessionTimeout",
            link->wanted_timeout_ms, granted_ms);
    link->timeout_ms = granted_ms;

    /* A new handle does not know how far the last one had read. This makes a lagging server catch
     * up first, also with any write whose reply was lost. */
    if (zoo_async(link->handle, "/", on_synced, link) != ZOK)
        link->broken = true;
    link->events->connected(link->owner);
}

static void on_io(evutil_socket_t fd, short what, void *context);

static bool arm(struct zk_link *link)
{
    int fd = -1;
    int interest = 0;
    struct timeval wait;

    if (zookeeper_interest(link->handle, &fd, &interest, &wait) != ZOK || fd < 0)
        return false;
    if (link->fd < 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    link->fd = fd;
    event_assign(&link->io, loop_base(link->loop), fd,
                 (interest & ZOOKEEPER_WRITE) ? EV_READ | EV_WRITE : EV_READ, on_io, link);
    return event_add(&link->io, &wait) == 0;
}

static bool process(struct zk_link *link, int ready)
{
    int code = zookeeper_process(link->handle, ready);

    /* A call reads one reply at most. */
    for (int i = 0; i < REPLIES_PER_TURN && code == ZOK && zk_link_usable(link); i++)
        code = zookeeper_process(link->handle, ZOOKEEPER_READ);
    return code == ZOK || code == ZNOTHING;
}

static bool advance(struct zk_link *link, int ready)
{
    if (ready != 0 && !process(link, ready))
        return false;
    if (!link->connected && zoo_state(link->handle) == ZOO_CONNECTED_STATE)
        establish(link);
    if (zk_link_usable(link))
        link->events->writable(link->owner, link->handle);
    return (!link->connected || zk_link_usable(link)) && arm(link);
}

static void take_turn(struct zk_link *link, int ready)
{
    /* Any call into the library may close the socket, which must not be in epoll by then. */
    event_del(&link->io);
    if (!advance(link, ready))
        drop(link);
}

static void on_io(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    take_turn(context,
              ((what & EV_READ) ? ZOOKEEPER_READ : 0) | ((what & EV_WRITE) ? ZOOKEEPER_WRITE : 0));
}

static void on_turn(struct task *task)
{
    take_turn(CONTAINER_OF(task, struct zk_link, turn), 0);
}

static void attempt(struct zk_link *link)
{
    size_t addresses = ensemble_address_count(link->ensemble);

    if (addresses > 0) {
        snprintf(link->address, sizeof link->address, "%s",
                 ensemble_address(link->ensemble, link->attempts++));
        snprintf(socket_error, sizeof socket_error, "no answer");
        link->handle = zookeeper_init2(link->address, on_watch, link->wanted_timeout_ms,
                                       &link->session, link, ZOO_NO_LOG_CLIENTENV, on_library_log);
    }
    if (link->handle == NULL) {
        schedule_attempt(link, "the address is unusable");
        return;
    }
    zoo_set_servers_resolution_delay(link->handle, -1);
    /* The library sends these ahead of all else. A server takes any password, as some user's. */
    EACH(login, link->logins)
        INVARIANT(zoo_add_auth(link->handle, "digest", *login, (int)strlen(*login), NULL, NULL) ==
                  ZOK);
    /* One silent server must not use up the time in which another could save the session. */
    int64_t share_ms = MAX(link->timeout_ms / (int64_t)MAX(addresses, 3), ATTEMPT_MIN_MS);
    /* A server that is starting may never answer, while one that is slow needs longer each time. */
    timer_start(&link->timer, MIN((int64_t)ATTEMPT_MIN_MS << MIN(link->silences, 10), share_ms));
    take_turn(link, 0);
}

static void on_timer(struct timer *timer)
{
    struct zk_link *link = CONTAINER_OF(timer, struct zk_link, timer);

    if (link->handle == NULL) {
        attempt(link);
        return;
    }
    link->silences++;
    drop(link);
}

static void on_resolved(void *context)
{
    struct zk_link *link = context;

    /* Only the first attempt waits for a name. */
    if (link->address[0] == '\0')
        timer_start(&link->timer, 0);
}

bool zk_link_open(struct zk_link *link, struct loop *loop, const char *connect, int32_t timeout_ms,
                  const struct zk_link_events *events, void *owner, struct error *err)
{
    *link = (struct zk_link){
        .loop = loop,
        .events = events,
        .owner = owner,
        .ensemble = ensemble_new(loop, connect, on_resolved, link, err),
        .wanted_timeout_ms = timeout_ms,
        .timeout_ms = timeout_ms,
        .fd = -1,
        .turn = {.run = on_turn},
        .attempts = uuid_random().bytes[1], /* So that brokers spread over the servers. */
        .trouble = "none of its names has resolved",
    };
    if (link->ensemble == NULL)
        return false;
    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    event_assign(&link->io, loop_base(loop), -1, 0, on_io, link);
    timer_init(&link->timer, loop, on_timer);
    timer_start(&link->timer, PAUSE_MS);
    ensemble_resolve(link->ensemble);
    return true;
}

static void await_hang_up(int socket, int64_t deadline_ms)
{
    struct pollfd readable = {.fd = socket, .events = POLLIN};
    char discarded[4096];
    int64_t left_ms;

    while ((left_ms = deadline_ms - clock_monotonic_ms()) > 0 &&
           poll(&readable, 1, (int)left_ms) > 0 && read(socket, discarded, sizeof discarded) > 0)
        continue;
}

void zk_link_close(struct zk_link *link)
{
    int64_t deadline_ms = clock_monotonic_ms() + CLOSE_WAIT_MS;
    int socket = -1;

    /* The library takes any reply for the answer to its close, and then resets the connection. The
     * session would live on, so the socket is kept open until the server hangs up. */
    if (zk_link_usable(link) && link->secondary)
        shutdown(link->fd, SHUT_RDWR);
    else if (zk_link_usable(link))
        socket = fcntl(link->fd, F_DUPFD_CLOEXEC, 0);
    release_handle(link);
    if (socket >= 0) {
        await_hang_up(socket, deadline_ms);
        close(socket);
    }
    ensemble_free(link->ensemble);
}

void zk_link_wake(struct zk_link *link)
{
    if (link->connected)
        loop_post(link->loop, &link->turn);
}

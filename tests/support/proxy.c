#include "tests/support/proxy.h"

#include "common/base/endian.h"
#include "tests/support/ports.h"
#include "tests/support/scenario.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#define FOLLOWER_CLIENT_ID "rookery-fetcher-"

enum {
    LINKS_MAX = 64,
    CHUNK_BYTES = 16384,
    CLIENT_ID_POSITION = 14, /* After the length, key, version, correlation id and its length. */
    FOLLOWER_ID_MAX = 63,
    NOT_A_FOLLOWER = -1,
};

/* A socket, and what was read from it but not yet passed on. */
struct side {
    int fd;
    size_t len;
    uint8_t pending[CHUNK_BYTES];
};

struct link {
    struct side caller;
    struct side target;
    bool identified; /* Nothing passes before the first request has said who is calling. */
    int follower_id;
    bool caught; /* By the trap. */
};

struct proxy {
    int port;
    int target_port;
    int listener;
    int wake_fd;
    pthread_t thread;
    struct link *links[LINKS_MAX]; /* The thread's alone. */
    size_t link_count;

    pthread_mutex_t mutex; /* Held while relaying, so that a hold is exact. */
    uint64_t held;         /* A bit for each follower id. */
    bool stopping;
    bool cutting;
    bool refusing;
    const char *trap; /* NULL unless it is set and has caught nothing yet. */
    bool decided;
    enum proxy_fate fate;
};

static void identify(struct link *link)
{
    const struct side *caller = &link->caller;
    struct slice prefix;
    int64_t id;

    if (caller->len < CLIENT_ID_POSITION)
        return;
    int16_t len = load_be16(caller->pending + CLIENT_ID_POSITION - sizeof len);
    struct slice name = {caller->pending + CLIENT_ID_POSITION, MAX(len, 0)};
    if (caller->len < CLIENT_ID_POSITION + name.len)
        return;

    link->identified = true;
    if (slice_take(&name, strlen(FOLLOWER_CLIENT_ID), &prefix) &&
        slice_is(prefix, FOLLOWER_CLIENT_ID) && slice_to_int64(name, &id) && id >= 0 &&
        id <= FOLLOWER_ID_MAX)
        link->follower_id = (int)id;
}

static bool passes(const struct proxy *proxy, const struct link *link)
{
    return link->identified && (!link->caught || proxy->decided) &&
           (link->follower_id == NOT_A_FOLLOWER || !(proxy->held >> link->follower_id & 1));
}

/* These two return false when the connection is over. */
static bool take_in(struct side *from)
{
    if (from->len == CHUNK_BYTES)
        return true;
    ssize_t len = recv(from->fd, from->pending + from->len, CHUNK_BYTES - from->len, MSG_DONTWAIT);
    if (len > 0)
        from->len += len;
    return len > 0 || (len < 0 && errno == EAGAIN);
}

static bool pass_on(struct side *from, const struct side *to)
{
    if (from->len == 0)
        return true;
    ssize_t len = send(to->fd, from->pending, from->len, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (len < 0)
        return errno == EAGAIN;
    from->len -= len;
    memmove(from->pending, from->pending + len, from->len);
    return true;
}

static void check_trap(struct proxy *proxy, struct link *link)
{
    if (proxy->trap != NULL &&
        memmem(link->caller.pending, link->caller.len, proxy->trap, strlen(proxy->trap))) {
        link->caught = true;
        proxy->trap = NULL;
    }
}

static bool meets_its_end(const struct proxy *proxy, const struct link *link)
{
    return link->caught && proxy->decided &&
           (proxy->fate == PROXY_LOSE_REQUEST ||
            (proxy->fate == PROXY_LOSE_REPLY && link->caller.len == 0 && link->target.len > 0));
}

static bool relay(struct proxy *proxy, struct link *link, bool hung_up)
{
    if (!take_in(&link->caller) || !take_in(&link->target))
        return false;
    if (!link->identified)
        identify(link);
    check_trap(proxy, link);
    if (meets_its_end(proxy, link))
        return false;
    if (!passes(proxy, link))
        return !hung_up;
    return pass_on(&link->caller, &link->target) && pass_on(&link->target, &link->caller);
}

static void accept_link(struct proxy *proxy)
{
    int caller = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC);

    if (caller < 0)
        return;
    int target = proxy->link_count < LINKS_MAX ? port_connect(proxy->target_port) : -1;
    if (target < 0) {
        close(caller);
        return;
    }
    struct link *link = xcalloc(1, sizeof *link);
    link->caller.fd = caller;
    link->target.fd = target;
    link->follower_id = NOT_A_FOLLOWER;
    proxy->links[proxy->link_count++] = link;
}

static void drop_link(struct proxy *proxy, size_t index)
{
    struct link *link = proxy->links[index];

    close(link->caller.fd);
    close(link->target.fd);
    free(link);
    proxy->links[index] = proxy->links[--proxy->link_count];
}

static struct pollfd watch(const struct side *side, const struct side *other, bool passing)
{
    return (struct pollfd){
        .fd = side->fd,
        .events = POLLRDHUP | (side->len < CHUNK_BYTES ? POLLIN : 0) |
                  (passing && other->len > 0 ? POLLOUT : 0),
    };
}

static void cut(struct proxy *proxy)
{
    if (proxy->refusing && proxy->listener >= 0) {
        close(proxy->listener);
        proxy->listener = -1;
    } else if (!proxy->refusing && proxy->listener < 0) {
        proxy->listener = port_listen_on(proxy->port);
    }
    while (proxy->link_count > 0)
        drop_link(proxy, 0);
    proxy->cutting = false;
}

static void turn(struct proxy *proxy)
{
    struct pollfd watches[2 * LINKS_MAX + 2];
    size_t count = proxy->link_count;
    eventfd_t wakes;

    for (size_t i = 0; i < count; i++) {
        const struct link *link = proxy->links[i];
        watches[2 * i] = watch(&link->caller, &link->target, passes(proxy, link));
        watches[2 * i + 1] = watch(&link->target, &link->caller, passes(proxy, link));
    }
    watches[2 * count] = (struct pollfd){.fd = proxy->listener, .events = POLLIN};
    watches[2 * count + 1] = (struct pollfd){.fd = proxy->wake_fd, .events = POLLIN};

    pthread_mutex_unlock(&proxy->mutex);
    poll(watches, 2 * count + 2, -1);
    pthread_mutex_lock(&proxy->mutex);

    eventfd_read(proxy->wake_fd, &wakes);
    for (size_t i = count; i-- > 0;) {
        bool hung_up = (watches[2 * i].revents | watches[2 * i + 1].revents) & POLLRDHUP;
        if (!relay(proxy, proxy->links[i], hung_up))
            drop_link(proxy, i);
    }
    if (watches[2 * count].revents != 0)
        accept_link(proxy);
    if (proxy->cutting)
        cut(proxy);
}

static void *run(void *context)
{
    struct proxy *proxy = context;

    pthread_mutex_lock(&proxy->mutex);
    while (!proxy->stopping)
        turn(proxy);
    pthread_mutex_unlock(&proxy->mutex);
    while (proxy->link_count > 0)
        drop_link(proxy, 0);
    return NULL;
}

static void stop(void *context)
{
    struct proxy *proxy = context;

    pthread_mutex_lock(&proxy->mutex);
    proxy->stopping = true;
    pthread_mutex_unlock(&proxy->mutex);
    eventfd_write(proxy->wake_fd, 1);
    pthread_join(proxy->thread, NULL);
    if (proxy->listener >= 0)
        close(proxy->listener);
    close(proxy->wake_fd);
}

struct proxy *proxy_start(int target_port)
{
    struct proxy *proxy = arena_alloc(test_arena(), sizeof *proxy);

    proxy->target_port = target_port;
    proxy->listener = port_listen(&proxy->port);
    proxy->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    REQUIRE(proxy->wake_fd >= 0);
    pthread_mutex_init(&proxy->mutex, NULL);
    REQUIRE(pthread_create(&proxy->thread, NULL, run, proxy) == 0);
    defer(stop, proxy);
    return proxy;
}

int proxy_port(const struct proxy *proxy)
{
    return proxy->port;
}

void proxy_hold(struct proxy *proxy, int follower_id, bool held)
{
    uint64_t bit = UINT64_C(1) << follower_id;

    pthread_mutex_lock(&proxy->mutex);
    proxy->held = held ? proxy->held | bit : proxy->held & ~bit;
    pthread_mutex_unlock(&proxy->mutex);
    eventfd_write(proxy->wake_fd, 1);
}

static bool is_cutting(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->mutex);
    bool cutting = proxy->cutting;
    pthread_mutex_unlock(&proxy->mutex);
    return cutting;
}

void proxy_cut(struct proxy *proxy, bool refusing)
{
    pthread_mutex_lock(&proxy->mutex);
    proxy->cutting = true;
    proxy->refusing = refusing;
    pthread_mutex_unlock(&proxy->mutex);
    eventfd_write(proxy->wake_fd, 1);
    EVENTUALLY(!is_cutting(proxy));
}

void proxy_trap(struct proxy *proxy, const char *text)
{
    pthread_mutex_lock(&proxy->mutex);
    proxy->trap = text;
    proxy->decided = false;
    pthread_mutex_unlock(&proxy->mutex);
}

bool proxy_has_caught(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->mutex);
    bool caught = proxy->trap == NULL;
    pthread_mutex_unlock(&proxy->mutex);
    return caught;
}

void proxy_decide(struct proxy *proxy, enum proxy_fate fate)
{
    EVENTUALLY(proxy_has_caught(proxy));
    pthread_mutex_lock(&proxy->mutex);
    proxy->decided = true;
    proxy->fate = fate;
    pthread_mutex_unlock(&proxy->mutex);
    eventfd_write(proxy->wake_fd, 1);
}

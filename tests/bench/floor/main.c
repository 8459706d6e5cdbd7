/* main.c - One of the floor's three relays: the least that a replicated log has to do.
 *
 * Each leads what its own clients send, and follows the other two with a thread each. It prints
 * "ready" once it has both, and no client may connect before then. It runs until it is killed.
 */
#include "common/base/alloc.h"
#include "common/base/slice.h"
#include "tests/bench/floor/leader.h"

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    RECEIVE_BYTES = 512 * 1024,
    CONNECT_TRIES = 6000,
    CONNECT_PAUSE_US = 10000,
};

struct follower {
    int fd;
    struct journal journal;
    uint8_t received[RECEIVE_BYTES];
};

static void *follow(void *context)
{
    struct follower *follower = context;

    for (;;) {
        ssize_t len = recv(follower->fd, follower->received, RECEIVE_BYTES, 0);

        if (len <= 0)
            errx(1, "a leader has gone");
        journal_append(&follower->journal, &(struct iovec){follower->received, (size_t)len}, 1);
        write_all(follower->fd, &(struct iovec){&follower->journal.mark, sizeof(struct mark)}, 1);
    }
    return NULL;
}

static int64_t parse_number(const char *text, int64_t min, int64_t max)
{
    int64_t value;

    if (!slice_to_int64(slice_of(text), &value) || value < min || value > max)
        errx(2, "'%s' is not a number from %jd to %jd", text, (intmax_t)min, (intmax_t)max);
    return value;
}

static struct sockaddr_in loopback(const char *port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)parse_number(port, 1, UINT16_MAX)),
        .sin_addr = {htonl(INADDR_LOOPBACK)},
    };
}

/* Accepted sockets inherit these options. */
static int open_socket(void)
{
    const int on = 1;
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0)
        err(1, "making a socket");
    return fd;
}

static int connect_to(const char *port)
{
    struct sockaddr_in address = loopback(port);

    for (int tries = 0; tries < CONNECT_TRIES; tries++) {
        int fd = open_socket();

        if (connect(fd, (const struct sockaddr *)&address, sizeof address) == 0)
            return fd;
        close(fd);
        usleep(CONNECT_PAUSE_US);
    }
    errx(1, "no relay listens on port %s", port);
}

int main(int argc, char **argv)
{
    if (argc != 7)
        errx(2, "usage: bench_floor FOLDER SEGMENT_BYTES RECYCLES OWN_PORT OTHER_PORT OTHER_PORT");

    struct journal_settings settings = {
        .folder = argv[1],
        .segment_bytes = (uint64_t)parse_number(argv[2], 1, INT64_MAX),
        .recycles = parse_number(argv[3], 0, 1) == 1,
    };
    struct sockaddr_in address = loopback(argv[4]);
    int listener = open_socket();
    if (bind(listener, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0)
        err(1, "listening on port %s", argv[4]);

    int followers[FOLLOWER_COUNT] = {connect_to(argv[5]), connect_to(argv[6])};
    for (size_t i = 0; i < FOLLOWER_COUNT; i++) {
        struct follower *follower = xcalloc(1, sizeof *follower);
        pthread_t thread;

        follower->journal.settings = &settings;
        follower->fd = accept(listener, NULL, NULL);
        if (follower->fd < 0)
            err(1, "accept");
        INVARIANT(pthread_create(&thread, NULL, follow, follower) == 0);
    }
    puts("ready");
    fflush(stdout);
    leader_run(listener, followers, &settings);
}

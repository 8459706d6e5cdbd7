/* front_test.c - Clients that leave their answers unread. */
#include "broker/http/front.h"

#include "common/base/alloc.h"
#include "common/net/listener.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <unistd.h>

enum {
    BODY_BYTES = 15 * 1024 * 1024 /* Two are over the budget, whatever the kernel has taken. */
};

static struct loop *loop;
static struct listener *listener;
static struct front *front;

static void answer(void *context, struct evhttp_request *request)
{
    uint8_t *body = xcalloc(1, BODY_BYTES);

    (void)context;
    front_reply(request, HTTP_OK, "application/octet-stream", (struct slice){body, BODY_BYTES});
    free(body);
}

static void start(void *argument)
{
    (void)argument;
    front = front_new(loop, listener_socket(listener), answer, NULL);
}

static void stop(void *argument)
{
    (void)argument;
    front_free(front);
}

/* Returns once the answer has begun. */
static int ask(void)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)listener_port(listener)),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const char request[] = "GET / HTTP/1.1\r\n\r\n";
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    cr_assert_eq(connect(fd, (const struct sockaddr *)&address, sizeof address), 0);
    cr_assert_eq(write(fd, request, strlen(request)), (ssize_t)strlen(request));
    cr_assert_eq(read(fd, &(char){0}, 1), 1);
    return fd;
}

static size_t read_the_rest(int fd)
{
    char piece[65536];
    size_t total = 0;

    for (ssize_t len; (len = read(fd, piece, sizeof piece)) > 0;)
        total += (size_t)len;
    close(fd);
    return total;
}

Test(front, an_unread_answer_gives_way_to_a_newer_one, .timeout = 60)
{
    const struct listener_options options = {"127.0.0.1", 0, 65536, -1};
    struct error err;

    signal(SIGPIPE, SIG_IGN);
    listener = listener_open(&options, &err);
    cr_assert(listener != NULL && listener_listen(listener, &err), "%s", err.message);
    loop = loop_new("http", LOOP_EVENTS);
    loop_call(loop, start, NULL);

    int older = ask(), newer = ask();
    cr_assert_gt(read_the_rest(newer), BODY_BYTES);
    cr_assert_lt(read_the_rest(older), BODY_BYTES);

    int unread = ask();
    loop_call(loop, stop, NULL);
    loop_free(loop);
    cr_assert_lt(read_the_rest(unread), BODY_BYTES);
    listener_free(listener);
}

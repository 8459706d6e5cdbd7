/* backlog_test.c - How a connection with limits is judged when it is slow, or does not read. */
#include "common/base/endian.h"
#include "common/net/conn.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    MIB = 1 << 20
};

static uint8_t zeroes[MIB];
static struct loop *loop;
static struct conn_limits limits;
static enum conn_health health;
static struct end {
    int sockets[2]; /* The test's, and the connection's. */
    struct conn *conn;
    struct error closed;
} ends[3];

static bool on_frame(void *context, uint8_t *frame, size_t len)
{
    (void)context, (void)frame, (void)len;
    return true;
}

static void on_close(void *context, const struct error *why)
{
    struct end *end = context;

    end->conn = NULL;
    end->closed = *why;
}

static bool on_large_frame(void *context, struct slice head)
{
    (void)context, (void)head;
    return true;
}

static void open_end(void *argument)
{
    static const struct conn_handler handler = {on_frame, on_close};
    struct end *end = argument;

    end->conn = conn_new(loop, end->sockets[1], MIB, &handler, end);
    conn_limit(end->conn, &limits);
}

static void close_end(void *end)
{
    conn_close(((struct end *)end)->conn);
}

static void set_up(void)
{
    loop = loop_new("test", LOOP_EVENTS);
    limits = (struct conn_limits){
        .output.max_bytes = MIB * 3 / 4, .frame_max_ms = 5000, .on_large_frame = on_large_frame};
    budget_init(&limits.input, 1);
    for (size_t i = 0; i < ARRAY_LEN(ends); i++) {
        cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends[i].sockets), 0);
        fcntl(ends[i].sockets[1], F_SETFL, O_NONBLOCK);
        loop_call(loop, open_end, &ends[i]);
    }
}

static void tear_down(void)
{
    for (size_t i = 0; i < ARRAY_LEN(ends); i++)
        loop_call(loop, close_end, &ends[i]);
    loop_free(loop);
}

TestSuite(backlog, .init = set_up, .fini = tear_down, .timeout = 60);

static void review_end(void *end)
{
    health = conn_review(((struct end *)end)->conn, 1000);
}

static enum conn_health after_seconds(struct end *end, int seconds)
{
    for (int i = 0; i < seconds; i++)
        loop_call(loop, review_end, end);
    return health;
}

static void respond(void *end)
{
    conn_send_bytes(((struct end *)end)->conn, (struct slice){zeroes, MIB});
}

Test(backlog, unread_output_is_counted_and_at_twice_the_limit_takes_no_more)
{
    for (size_t i = 0; i < ARRAY_LEN(ends); i++)
        loop_call(loop, respond, &ends[i]);
    loops_drain(&loop, 1);

    cr_assert_eq(limits.output.bytes, 2 * MIB);
    cr_assert_not_null(strstr(ends[2].closed.message, "queued.max.response.bytes"));
    cr_assert_neq(after_seconds(&ends[0], 2), CONN_HOGS_OUTPUT);
    cr_assert_eq(after_seconds(&ends[0], 2), CONN_HOGS_OUTPUT);

    limits.output.max_bytes = 2 * MIB;
    cr_assert_eq(after_seconds(&ends[0], 1), CONN_QUIET, "nobody lacks what it holds");
}

static void respond_to_all(void *unused)
{
    (void)unused;
    for (size_t i = 0; i < ARRAY_LEN(ends); i++)
        conn_send_bytes(ends[i].conn, (struct slice){zeroes, 140000});
}

Test(backlog, a_burst_that_the_sockets_take_closes_nobody)
{
    limits.output.max_bytes = 1;
    loop_call(loop, respond_to_all, NULL);
    loops_drain(&loop, 1);

    for (size_t i = 0; i < ARRAY_LEN(ends); i++)
        cr_assert_not_null(ends[i].conn);
    cr_assert_eq(limits.output.bytes, 0);
}

Test(backlog, a_steady_reader_keeps_pace_before_its_socket_is_writable_again)
{
    static uint8_t piece[40000];

    loop_call(loop, respond, &ends[0]);
    for (int round = 0; round < 12; round++) {
        loops_drain(&loop, 1);
        cr_assert_eq(recv(ends[0].sockets[0], piece, sizeof piece, MSG_WAITALL), sizeof piece);
        cr_assert_neq(after_seconds(&ends[0], 2), CONN_HOGS_OUTPUT);
    }
}

/* Returns once the connection has read it. */
static void feed(struct end *end, size_t len)
{
    int unread;

    cr_assert_eq(write(end->sockets[0], zeroes, len), (ssize_t)len);
    do {
        loops_drain(&loop, 1);
        cr_assert_eq(ioctl(end->sockets[1], FIONREAD, &unread), 0);
    } while (unread > 0);
    loops_drain(&loop, 1);
}

static void given_a_holder_and_a_waiter(void)
{
    store_be32(zeroes, MIB);
    feed(&ends[0], 20000);
    feed(&ends[1], 20000);
}

Test(backlog, a_frame_that_drips_is_in_the_way_and_one_that_waits_is_not_idle)
{
    given_a_holder_and_a_waiter();
    for (int second = 1; second <= 3; second++) {
        feed(&ends[0], 100);
        cr_assert_eq(after_seconds(&ends[0], 1), second < 3 ? CONN_ACTIVE : CONN_HOGS_INPUT);
    }
    cr_assert_eq(after_seconds(&ends[1], 100), CONN_ACTIVE);
}

Test(backlog, a_frame_that_keeps_pace_is_in_the_way_only_after_the_request_timeout)
{
    given_a_holder_and_a_waiter();
    for (int second = 1; second <= 6; second++) {
        feed(&ends[0], 40000);
        cr_assert_eq(after_seconds(&ends[0], 1), second < 6 ? CONN_ACTIVE : CONN_HOGS_INPUT);
    }
}

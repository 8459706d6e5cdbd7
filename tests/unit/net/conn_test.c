#include "common/base/endian.h"
#include "common/net/conn.h"
#include "common/net/outbox.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FRAME_MAX_BYTES = 1 << 20
};

static struct loop *loop;
static struct conn *conn;
static int sockets[2]; /* The test's end, and the connection's. */
static sem_t event;    /* Posted for each frame, refusal and closing. */
static struct buffer received;
static struct error closed;
static bool refusing;

static bool on_frame(void *context, uint8_t *frame, size_t len)
{
    bool taken = !refusing;

    (void)context;
    if (taken) {
        store_be32(buffer_extend(&received, FRAME_PREFIX_BYTES), (int32_t)len);
        buffer_append(&received, frame, len);
    }
    sem_post(&event);
    return taken;
}

static void on_close(void *context, const struct error *why)
{
    (void)context;
    conn = NULL;
    closed = *why;
    sem_post(&event);
}

static void open_conn(void *unused)
{
    static const struct conn_handler handler = {on_frame, on_close};

    conn = conn_new(loop, sockets[1], FRAME_MAX_BYTES, &handler, unused);
}

static void close_conn(void *unused)
{
    (void)unused;
    conn_close(conn);
}

static void set_up(void)
{
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    fcntl(sockets[1], F_SETFL, O_NONBLOCK);
    sem_init(&event, 0, 0);
    loop = loop_new("test", LOOP_EVENTS);
    loop_call(loop, open_conn, NULL);
}

static void tear_down(void)
{
    loop_call(loop, close_conn, NULL);
    loop_free(loop);
    buffer_free(&received);
}

TestSuite(conn, .init = set_up, .fini = tear_down, .timeout = 60);

static void add_frame(struct buffer *stream, size_t len, unsigned *seed)
{
    store_be32(buffer_extend(stream, FRAME_PREFIX_BYTES), (int32_t)len);
    uint8_t *body = buffer_extend(stream, len);
    for (size_t i = 0; i < len; i++)
        body[i] = (uint8_t)rand_r(seed);
}

static void send_all(const void *data, size_t len)
{
    cr_assert_eq(write(sockets[0], data, len), (ssize_t)len);
}

Test(conn, frames_of_every_size_arrive_whole_however_the_stream_is_cut)
{
    static const size_t sizes[] = {0, 1, 100, 65531, 65532, 65533, 70000, FRAME_MAX_BYTES};
    enum {
        FRAMES = 100
    };
    struct buffer stream = {0};
    unsigned seed = 1;

    for (int i = 0; i < FRAMES; i++)
        add_frame(&stream, sizes[rand_r(&seed) % ARRAY_LEN(sizes)], &seed);
    for (size_t sent = 0, len; sent < stream.len; sent += len) {
        len = 1 + rand_r(&seed) % (rand_r(&seed) % 2 ? 5 : 100000);
        len = MIN(len, stream.len - sent);
        send_all(stream.data + sent, len);
    }
    for (int i = 0; i < FRAMES; i++)
        sem_wait(&event);

    cr_assert(slice_equal(buffer_slice(&received), buffer_slice(&stream)));
    buffer_free(&stream);
}

static void relent(void *unused)
{
    (void)unused;
    refusing = false;
    conn_resume(conn);
}

Test(conn, a_refused_frame_is_offered_again_and_keeps_its_place)
{
    static const uint8_t stream[] = {0, 0, 0, 1, 'a', 0, 0, 0, 1, 'b', 0, 0, 0, 1, 'c'};

    refusing = true;
    send_all(stream, 10);
    sem_wait(&event);
    send_all(stream + 10, 5);
    loop_call(loop, relent, NULL);
    for (int i = 0; i < 3; i++)
        sem_wait(&event);

    cr_assert(slice_equal(buffer_slice(&received), (struct slice){stream, sizeof stream}));
}

Test(conn, a_length_over_the_limit_closes_before_any_body_comes)
{
    send_all((uint8_t[]){0, 0x10, 0, 1}, 4);
    sem_wait(&event);

    cr_assert_eq(closed.code, ERR_INVALID_REQUEST);
    cr_assert_not_null(strstr(closed.message, "socket.request.max.bytes"));
}

static void count_release(void *owner)
{
    ++*(int *)owner;
}

/* Queues "<", the middle of a file that holds "0123456789", and ">". */
static void queue_span(struct outbox *outbox, const _Atomic int64_t *intact_bytes, int *releases)
{
    struct file_span span = {.fd = memfd_create("log", 0),
                             .position = 3,
                             .len = 4,
                             .intact_bytes = intact_bytes,
                             .release = count_release,
                             .owner = releases};

    cr_assert_eq(write(span.fd, "0123456789", 10), 10);
    buffer_append(&outbox->queued.bytes, "<>", 2);
    VEC_PUSH(outbox->queued.splices, (struct splice){1, span.len, &span});
    outbox_adopt_spans(outbox);
}

Test(conn, a_span_is_sent_in_its_place_and_then_released)
{
    _Atomic int64_t intact_bytes = 7;
    struct outbox outbox = {0};
    int releases = 0;
    char text[16] = "";

    queue_span(&outbox, &intact_bytes, &releases);
    cr_assert_eq(outbox_write(&outbox, sockets[1], &closed), OUTBOX_EMPTY);
    cr_assert_eq(releases, 1);
    cr_assert_eq(read(sockets[0], text, sizeof text), 6);
    cr_assert_str_eq(text, "<3456>");
    outbox_free(&outbox);
}

Test(conn, a_span_that_was_truncated_is_never_sent)
{
    _Atomic int64_t intact_bytes = 6;
    struct outbox outbox = {0};
    int releases = 0;
    char text[16] = "";

    queue_span(&outbox, &intact_bytes, &releases);
    cr_assert_eq(outbox_write(&outbox, sockets[1], &closed), OUTBOX_BROKEN);
    cr_assert_eq(read(sockets[0], text, sizeof text), 1);
    outbox_free(&outbox);
    cr_assert_eq(releases, 1);
}

/* tls_conn_test.c - Frames and file spans through TLS, against OpenSSL by itself at the other end.
 */
#include "common/base/endian.h"
#include "common/net/conn.h"
#include "common/net/tls_context.h"
#include "common/net/tls_stream.h"
#include "tests/support/certificates.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    RECORD_BYTES = 16 << 10,
};

static int sockets[2]; /* The test's end, and ours. */
static SSL *theirs, *ours;
static struct error err;
static int records_heard, key_updates_heard;

static void on_message(int sent, int version, int type, const void *data, size_t len, SSL *ssl,
                       void *context)
{
    (void)version, (void)len, (void)ssl, (void)context;
    records_heard += !sent && type == SSL3_RT_HEADER;
    key_updates_heard += type == SSL3_RT_HANDSHAKE && *(const uint8_t *)data == SSL3_MT_KEY_UPDATE;
}

static void set_up(void)
{
    const struct certificate *own = ISSUE(.subject = "CN=broker", .hosts = LOOPBACK_HOSTS);
    struct tls_context *server =
        tls_context_new(&(struct tls_options){.role = TLS_SERVER,
                                              .keystore_key = own->key_pem,
                                              .keystore_certificate_chain = own->pem},
                        &err);
    struct tls_context *client = tls_context_new(
        &(struct tls_options){.role = TLS_CLIENT, .truststore_certificates = own->pem}, &err);

    signal(SIGPIPE, SIG_IGN);
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    fcntl(sockets[1], F_SETFL, O_NONBLOCK);
    ours = tls_context_accept(server);
    theirs = tls_context_connect(client, "localhost", &err);
    SSL_set_fd(theirs, sockets[0]);
    SSL_clear_mode(theirs, SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_set_msg_callback(theirs, on_message);
    tls_context_release(server);
    tls_context_release(client);
}

static void tear_down(void)
{
    SSL_free(theirs);
}

TestSuite(tls_conn, .init = set_up, .fini = tear_down, .timeout = 60);

static void fill(uint8_t *bytes, size_t len, unsigned *seed)
{
    for (size_t i = 0; i < len; i++)
        bytes[i] = (uint8_t)rand_r(seed);
}

/* Input ---------------------------------------------------------------------------------------- */

static struct loop *loop;
static struct conn *conn;
static struct buffer received;
static sem_t event; /* Posted for each frame that is taken, and for the closing. */

static void resume(struct task *task)
{
    (void)task;
    if (conn != NULL)
        conn_resume(conn);
}

/* Puts off every third offer, which leaves input in the stream with no event to come. */
static bool on_frame(void *context, uint8_t *frame, size_t len)
{
    static struct task resumption = {.run = resume};
    static int offers;

    (void)context;
    if (++offers % 3 == 0) {
        loop_post(loop, &resumption);
        return false;
    }
    store_be32(buffer_extend(&received, FRAME_PREFIX_BYTES), (int32_t)len);
    buffer_append(&received, frame, len);
    sem_post(&event);
    return true;
}

static void on_close(void *context, const struct error *why)
{
    (void)context;
    conn = NULL;
    err = *why;
    sem_post(&event);
}

static void open_conn(void *unused)
{
    static const struct conn_handler handler = {on_frame, on_close};

    conn = conn_new(loop, sockets[1], MIB, &handler, unused);
    conn_secure(conn, ours, NULL);
}

static void start_conn(void)
{
    sem_init(&event, 0, 0);
    loop = loop_new("test", LOOP_EVENTS);
    loop_call(loop, open_conn, NULL);
    cr_assert_eq(SSL_connect(theirs), 1);
}

Test(tls_conn, frames_arrive_whole_however_they_lie_in_records_and_with_nothing_behind_them)
{
    static const size_t sizes[] = {0, 1, 100, 16380, 65531, 65532, 65533, 70000, 200000, MIB};
    struct buffer stream = {0};
    unsigned seed = 1;

    start_conn();
    for (int burst = 0; burst < 60; burst++) {
        size_t sent = stream.len;
        int frames = 1 + rand_r(&seed) % 4;

        for (int i = 0; i < frames; i++) {
            size_t size = sizes[rand_r(&seed) % ARRAY_LEN(sizes)];

            store_be32(buffer_extend(&stream, FRAME_PREFIX_BYTES), (int32_t)size);
            fill(buffer_extend(&stream, size), size, &seed);
        }
        for (size_t len; sent < stream.len; sent += len) {
            len = 1 + rand_r(&seed) % (rand_r(&seed) % 2 ? 5 : 400000);
            len = MIN(len, stream.len - sent);
            cr_assert_eq(SSL_write(theirs, stream.data + sent, (int)len), (int)len);
        }
        for (int i = 0; i < frames; i++)
            sem_wait(&event);
    }
    close(sockets[0]);
    sem_wait(&event);
    loop_free(loop);

    cr_assert_eq(err.code, ERR_NETWORK_EXCEPTION, "%s", err.message);
    cr_assert(slice_equal(buffer_slice(&received), buffer_slice(&stream)));
    buffer_free(&stream);
}

Test(tls_conn, a_record_that_was_altered_ends_the_connection_after_those_before_it)
{
    static const uint8_t forged[5 + 32] = {SSL3_RT_APPLICATION_DATA, 3, 3, 0, 32};

    start_conn();
    cr_assert_eq(SSL_write(theirs, "\0\0\0\1a", 5), 5);
    cr_assert_eq(write(sockets[0], forged, sizeof forged), sizeof forged);
    sem_wait(&event);
    sem_wait(&event);
    loop_free(loop);

    cr_assert_eq(received.len, 5);
    cr_assert_eq(err.code, ERR_POLICY_VIOLATION, "%s", err.message);
}

/* Output --------------------------------------------------------------------------------------- */

static struct tls_stream *stream;
static struct outbox outbox;
static struct buffer expected, heard;
static _Atomic int64_t intact_bytes = MIB;
static int releases;

static void start_stream(void)
{
    enum tls_progress progress = TLS_WAITING;

    fcntl(sockets[0], F_SETFL, O_NONBLOCK);
    stream = tls_stream_new(ours, sockets[1]);
    while (SSL_connect(theirs) != 1 || progress != TLS_DONE) {
        progress = tls_stream_handshake(stream, &err);
        cr_assert_neq(progress, TLS_ENDED, "%s", err.message);
        tls_stream_flush(stream, &err);
    }
    records_heard = 0;
}

static void count_release(void *owner)
{
    ++*(int *)owner;
}

static void queue(size_t own_bytes, size_t span_bytes)
{
    static unsigned seed = 1;
    struct file_span span = {.fd = memfd_create("log", 0),
                             .position = 3,
                             .len = span_bytes,
                             .intact_bytes = &intact_bytes,
                             .release = count_release,
                             .owner = &releases};
    uint8_t *bytes = buffer_extend(&expected, own_bytes + span_bytes);

    fill(bytes, own_bytes + span_bytes, &seed);
    buffer_append(&outbox.queued.bytes, bytes, own_bytes);
    if (span_bytes == 0)
        return;
    cr_assert_eq(pwrite(span.fd, bytes + own_bytes, span_bytes, 3), (ssize_t)span_bytes);
    VEC_PUSH(outbox.queued.splices, (struct splice){outbox.queued.bytes.len, span.len, &span});
    outbox_adopt_spans(&outbox);
}

/* Until the outbox is empty or broken. */
static enum outbox_state send_and_hear(void)
{
    enum outbox_state state;

    do {
        uint8_t bytes[RECORD_BYTES];

        state = outbox_write_tls(&outbox, stream, &err);
        for (int len; (len = SSL_read(theirs, bytes, sizeof bytes)) > 0;)
            buffer_append(&heard, bytes, len);
    } while (state == OUTBOX_BLOCKED);
    return state;
}

static void check_all_is_heard(void)
{
    cr_assert_eq(send_and_hear(), OUTBOX_EMPTY, "%s", err.message);
    cr_assert(slice_equal(buffer_slice(&heard), buffer_slice(&expected)));
    cr_assert_eq(outbox.sealed_bytes, 0);
}

Test(tls_conn, bytes_and_spans_leave_in_order_and_in_full_records)
{
    start_stream();
    queue(70, 900000);
    queue(30, 17000);
    queue(0, TLS_PIECE_BYTES);
    queue(300000, 20000);
    queue(200000, 0);
    cr_assert_eq(outbox_write_tls(&outbox, stream, &err), OUTBOX_BLOCKED);
    cr_assert_gt(outbox.sealed_bytes, 0);
    check_all_is_heard();
    cr_assert_eq(records_heard, (expected.len + RECORD_BYTES - 1) / RECORD_BYTES);
    cr_assert_eq(releases, 4);
}

Test(tls_conn, a_peer_may_ask_for_short_records)
{
    SSL_set_tlsext_max_fragment_length(theirs, TLSEXT_max_fragment_length_512);
    start_stream();
    queue(10, 500000);
    check_all_is_heard();
    cr_assert_gt(records_heard, 500000 / 512);
}

Test(tls_conn, the_key_is_replaced_before_it_wears_out)
{
    start_stream();
    tls_stream_set_key_life(stream, 20);
    queue(10, 1000000);
    check_all_is_heard();
    cr_assert_geq(key_updates_heard, 2);
}

Test(tls_conn, a_span_that_is_truncated_on_its_way_goes_no_further)
{
    start_stream();
    queue(10, 1000000);
    cr_assert_eq(outbox_write_tls(&outbox, stream, &err), OUTBOX_BLOCKED);
    intact_bytes = 900000;
    cr_assert_eq(send_and_hear(), OUTBOX_BROKEN);
    cr_assert_eq(err.code, ERR_NOT_LEADER_OR_FOLLOWER);
    cr_assert_lt(heard.len, 900000);
    outbox_free(&outbox);
    cr_assert_eq(releases, 1);
}

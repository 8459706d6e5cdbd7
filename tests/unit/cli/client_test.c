/* client_test.c - The client, against a scripted broker on loopback. */
#include "broker/cli/client.h"
#include "common/base/endian.h"

#include <criterion/criterion.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    BROKER_ID = 7,
    HANG_UP = 1000, /* In place of an error code. */
    PATIENT_MS = 20000,
};

static struct arena arena;
static struct error err;

/* Set before it starts, but for what it counts. */
static struct {
    int fd;
    int32_t port;
    int16_t version_max; /* Of CreatePartitions, the request that the tests send. */
    int answers[4];      /* To each in turn; the last stands for all after it. */
    atomic_int asked, version;
} broker = {.version_max = 3};

static int listen_on_loopback(int32_t *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    cr_assert(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 8) == 0);
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    *port = ntohs(address.sin_port);
    return fd;
}

/* NULL to hang up. */
static void *answer(const struct request_header *header, struct arena *scratch)
{
    if (header->api_key == API_API_VERSIONS) {
        struct api_version_range ranges[] = {{API_METADATA, 0, 9},
                                             {API_CREATE_PARTITIONS, 0, broker.version_max}};
        struct api_versions_response *response = MESSAGE_NEW(scratch, api_versions_response);
        response->api_keys.items = arena_memdup(scratch, ranges, sizeof ranges);
        response->api_keys.count = ARRAY_LEN(ranges);
        return response;
    }
    if (header->api_key == API_METADATA) {
        struct metadata_response *response = MESSAGE_NEW(scratch, metadata_response);
        response->controller_id = BROKER_ID;
        response->brokers = MESSAGE_LIST(scratch, metadata_broker, 1);
        response->brokers.items[0] =
            (struct metadata_broker){BROKER_ID, slice_of("127.0.0.1"), broker.port, {0}};
        return response;
    }
    struct create_partitions_response *response = MESSAGE_NEW(scratch, create_partitions_response);
    size_t turn = broker.asked++;
    int code = broker.answers[MIN(turn, ARRAY_LEN(broker.answers) - 1)];
    broker.version = header->api_version;
    response->results = MESSAGE_LIST(scratch, create_partitions_result, 1);
    response->results.items[0].error_code = code;
    return code == HANG_UP ? NULL : response;
}

static bool serve_request(int fd)
{
    uint8_t bytes[256];
    struct arena scratch = {0};
    struct encoded out = {0};

    if (recv(fd, bytes, FRAME_PREFIX_BYTES, MSG_WAITALL) != FRAME_PREFIX_BYTES)
        return false;
    struct slice frame = {bytes, MIN((size_t)load_be32(bytes), sizeof bytes)};
    recv(fd, bytes, frame.len, MSG_WAITALL);
    struct request_header *header = frame_decode_header(&frame, &scratch, &(struct error){0});
    void *response = answer(header, &scratch);
    if (response != NULL) {
        frame_encode_response(header, response, &out);
        send(fd, out.bytes.data, out.bytes.len, MSG_NOSIGNAL);
    }
    encoded_free(&out);
    arena_free(&scratch);
    return response != NULL;
}

static void *serve(void *unused)
{
    for (int fd; (fd = accept(broker.fd, NULL, NULL)) >= 0; close(fd))
        while (serve_request(fd))
            continue;
    return unused;
}

/* `before` is put before the broker's address. */
static struct client *connect_to_broker(const char *before, int64_t timeout_ms)
{
    pthread_t thread;

    broker.fd = listen_on_loopback(&broker.port);
    pthread_create(&thread, NULL, serve, NULL);
    pthread_detach(thread);
    struct slice servers = arena_printf(&arena, "%s127.0.0.1:%d", before, broker.port);
    struct client *client = client_open((const char *)servers.data, NULL, timeout_ms, &arena, &err);
    cr_assert_not_null(client, "%s", err.message);
    return client;
}

static struct verdict first_result(const void *response)
{
    const struct create_partitions_response *results = response;

    return (struct verdict){.code = results->results.items[0].error_code};
}

static const struct create_partitions_request request;
static struct question question = {.route = TO_CONTROLLER,
                                   .api = API_CREATE_PARTITIONS,
                                   .request = &request,
                                   .verdict = first_result};

TestSuite(client, .timeout = 60);

Test(client, an_older_broker_is_asked_in_its_own_version)
{
    broker.version_max = 1;
    cr_assert_not_null(client_ask(connect_to_broker("", PATIENT_MS), &question, &err));
    cr_assert(broker.version == 1 && question.broker_id == BROKER_ID);
}

Test(client, a_request_that_the_broker_lacks_is_named_and_not_sent)
{
    question.api = API_DELETE_GROUPS;
    cr_assert_null(client_ask(connect_to_broker("", PATIENT_MS), &question, &err));
    cr_assert(strstr(err.message, "no version of DeleteGroups") && broker.asked == 0);
}

Test(client, a_failover_is_waited_out_but_a_refusal_is_final)
{
    memcpy(broker.answers, (int[]){ERR_NOT_CONTROLLER, HANG_UP, ERR_NONE, ERR_INVALID_PARTITIONS},
           sizeof broker.answers);
    struct client *client = connect_to_broker("", PATIENT_MS);

    cr_assert_not_null(client_ask(client, &question, &err));
    cr_assert(broker.asked == 3 && question.answer_lost);
    cr_assert_null(client_ask(client, &question, &err));
    cr_assert(broker.asked == 4 && err.code == ERR_INVALID_PARTITIONS);
}

Test(client, an_unrepeatable_request_is_sent_once)
{
    broker.answers[0] = HANG_UP;
    question.unrepeatable = true;
    cr_assert_null(client_ask(connect_to_broker("", PATIENT_MS), &question, &err));
    cr_assert_eq(broker.asked, 1);
}

Test(client, when_time_is_up_the_last_cause_is_given)
{
    for (size_t i = 0; i < ARRAY_LEN(broker.answers); i++)
        broker.answers[i] = ERR_NOT_CONTROLLER;
    cr_assert_null(client_ask(connect_to_broker("", 2000), &question, &err));
    cr_assert_not_null(strstr(err.message, "NOT_CONTROLLER (tried for up to 2000 ms)"), "%s",
                       err.message);
}

Test(client, a_bootstrap_server_that_hangs_is_passed_over)
{
    int32_t port;

    listen_on_loopback(&port);
    const char *silent = (const char *)arena_printf(&arena, "127.0.0.1:%d,", port).data;
    cr_assert_not_null(client_ask(connect_to_broker(silent, 4000), &question, &err));
}

Test(client, an_address_where_nothing_listens_fails_without_waiting)
{
    int32_t port;

    shutdown(listen_on_loopback(&port), SHUT_RDWR);
    const char *address = (const char *)arena_printf(&arena, "127.0.0.1:%d", port).data;
    cr_assert_null(client_open(address, NULL, INT32_MAX, &arena, &err));
    cr_assert(strstr(err.message, address) && strstr(err.message, "refused"), "%s", err.message);
}

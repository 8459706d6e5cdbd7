#include "tests/bench/floor/leader.h"

#include "common/base/endian.h"
#include "common/protocol/frame.h"
#include "common/record/batch.h"

#include <err.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CLIENTS_MAX = 64,
    PARTITIONS_MAX = 64,
    RECEIVE_BYTES = 1024 * 1024,
    /* So much is passed on at once, while it is still in the processor's cache. */
    FORWARD_BYTES = 64 * 1024,
    CORRELATION_ID_IN_REQUEST = 8,
    CORRELATION_ID_IN_REPLY = 4,
};

struct client {
    int fd;
    uint8_t *received;
    size_t received_bytes;
    size_t taken_bytes;
    struct buffer replies; /* Held until the followers have acknowledged. */

    /* Learnt from the first request. */
    size_t frame_bytes;
    int32_t batch_records;
    int64_t *next_offset;
    struct encoded reply;
    size_t offset_in_reply;
};

struct leader {
    const int *followers;
    struct journal journal;
    int64_t next_offsets[PARTITIONS_MAX];
    struct client clients[CLIENTS_MAX];
    size_t client_count;
    struct iovec gathered[CLIENTS_MAX];
    size_t gathered_count;
    size_t gathered_bytes;
    uint64_t acknowledged_bytes;
};

static void make_reply(struct client *client, const struct request_header *header,
                       struct slice topic, int32_t partition)
{
    static const uint8_t marker[] = "\x7f\xfe\xfd\xfc\xfb\xfa\xf9\xf8"; /* In no topic's name. */
    struct produce_partition_result result = {
        .index = partition,
        .base_offset = load_be64(marker),
        .log_append_time_ms = -1,
        .current_leader = {NO_BROKER, NO_EPOCH},
    };
    struct produce_topic_result named = {.name = topic, .partitions = {&result, 1}};

    frame_encode_response(header, &(struct produce_response){.topics = {&named, 1}},
                          &client->reply);

    struct slice bytes = buffer_slice(&client->reply.bytes);
    const uint8_t *found = memmem(bytes.data, bytes.len, marker, sizeof(int64_t));
    INVARIANT(found != NULL);
    client->offset_in_reply = (size_t)(found - bytes.data);
}

/* False until the whole first request is there. */
static bool learn_request(struct leader *leader, struct client *client)
{
    struct slice rest = {client->received, client->received_bytes};
    struct arena arena = {0};
    struct slice prefix;
    struct slice frame;
    struct error error;
    struct batch batch;

    if (!slice_take(&rest, FRAME_PREFIX_BYTES, &prefix) ||
        !slice_take(&rest, (uint32_t)load_be32(prefix.data), &frame))
        return false;
    client->frame_bytes = prefix.len + frame.len;

    struct request_header *header = frame_decode_header(&frame, &arena, &error);
    struct produce_request *request = header != NULL && header->api_key == API_PRODUCE
                                          ? frame_decode_request(header, frame, &arena, &error)
                                          : NULL;
    if (request == NULL || request->topics.count != 1 ||
        request->topics.items->partitions.count != 1)
        errx(1, "the floor takes only Produce requests, each for one partition");

    const struct produce_partition *data = request->topics.items->partitions.items;
    if (data->index < 0 || data->index >= PARTITIONS_MAX ||
        !batch_read_header(data->records.bytes, &batch, &error))
        errx(1, "the floor takes only record batches, for partitions below %d", PARTITIONS_MAX);
    client->batch_records = batch.record_count;
    client->next_offset = &leader->next_offsets[data->index];
    make_reply(client, header, request->topics.items->name, data->index);
    arena_free(&arena);
    return true;
}

static void forward(struct leader *leader)
{
    if (leader->gathered_count == 0)
        return;
    for (size_t i = 0; i < FOLLOWER_COUNT; i++)
        write_all(leader->followers[i], leader->gathered, leader->gathered_count);
    journal_append(&leader->journal, leader->gathered, leader->gathered_count);
    leader->gathered_count = leader->gathered_bytes = 0;
}

/* False once the client has gone. */
static bool receive(struct leader *leader, struct client *client)
{
    if (client->received_bytes == RECEIVE_BYTES)
        errx(1, "the floor takes no request of over %d bytes", RECEIVE_BYTES);

    ssize_t len = recv(client->fd, client->received + client->received_bytes,
                       RECEIVE_BYTES - client->received_bytes, 0);
    if (len <= 0)
        return false;
    client->received_bytes += (size_t)len;
    if (client->frame_bytes == 0 && !learn_request(leader, client))
        return true;

    for (; client->received_bytes - client->taken_bytes >= client->frame_bytes;
         client->taken_bytes += client->frame_bytes) {
        uint8_t *reply = buffer_extend(&client->replies, client->reply.bytes.len);

        memcpy(reply, client->reply.bytes.data, client->reply.bytes.len);
        memcpy(reply + CORRELATION_ID_IN_REPLY,
               client->received + client->taken_bytes + CORRELATION_ID_IN_REQUEST, sizeof(int32_t));
        store_be64(reply + client->offset_in_reply, *client->next_offset);
        *client->next_offset += client->batch_records;
    }
    if (client->taken_bytes > 0) {
        leader->gathered[leader->gathered_count++] =
            (struct iovec){client->received, client->taken_bytes};
        leader->gathered_bytes += client->taken_bytes;
    }
    if (leader->gathered_bytes >= FORWARD_BYTES)
        forward(leader);
    return true;
}

static void await_followers(struct leader *leader)
{
    struct mark own = leader->journal.mark;

    for (size_t i = 0; i < FOLLOWER_COUNT && leader->acknowledged_bytes < own.bytes; i++) {
        struct mark theirs;

        do {
            if (recv(leader->followers[i], &theirs, sizeof theirs, MSG_WAITALL) != sizeof theirs)
                errx(1, "a follower has gone");
        } while (theirs.bytes < own.bytes);
        if (theirs.bytes != own.bytes || theirs.crc != own.crc)
            errx(1, "a follower has written other bytes than its leader");
    }
    leader->acknowledged_bytes = own.bytes;
}

static void answer(struct client *client)
{
    if (client->taken_bytes == 0)
        return;
    write_all(client->fd, &(struct iovec){client->replies.data, client->replies.len}, 1);
    client->replies.len = 0;
    client->received_bytes -= client->taken_bytes;
    memmove(client->received, client->received + client->taken_bytes, client->received_bytes);
    client->taken_bytes = 0;
}

static void admit(struct leader *leader, int listener)
{
    int fd = accept(listener, NULL, NULL);

    if (fd < 0)
        err(1, "accept");
    if (leader->client_count == CLIENTS_MAX)
        errx(1, "the floor takes at most %d connections", CLIENTS_MAX);
    leader->clients[leader->client_count++] =
        (struct client){.fd = fd, .received = xmalloc(RECEIVE_BYTES)};
}

/* The last client takes its place. */
static void dismiss(struct leader *leader, struct client *client)
{
    close(client->fd);
    free(client->received);
    buffer_free(&client->replies);
    encoded_free(&client->reply);
    *client = leader->clients[--leader->client_count];
}

void leader_run(int listener, const int followers[FOLLOWER_COUNT],
                const struct journal_settings *settings)
{
    struct leader leader = {.followers = followers, .journal = {.settings = settings}};
    struct pollfd polls[CLIENTS_MAX + 1];

    for (;;) {
        size_t count = leader.client_count;

        for (size_t i = 0; i < count; i++)
            polls[i] = (struct pollfd){.fd = leader.clients[i].fd, .events = POLLIN};
        polls[count] = (struct pollfd){.fd = listener, .events = POLLIN};
        if (poll(polls, count + 1, -1) < 0)
            err(1, "poll");

        for (size_t i = count; i-- > 0;) {
            if (polls[i].revents != 0 && !receive(&leader, &leader.clients[i]))
                dismiss(&leader, &leader.clients[i]);
        }
        forward(&leader);
        await_followers(&leader);
        for (size_t i = 0; i < leader.client_count; i++)
            answer(&leader.clients[i]);
        if (polls[count].revents != 0)
            admit(&leader, listener);
    }
}

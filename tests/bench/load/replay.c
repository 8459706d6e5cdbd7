#include "tests/bench/load/replay.h"

#include "common/base/clock.h"
#include "common/record/records.h"
#include "tests/bench/load/link.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>

struct partition {
    int32_t index;
    /* A ring of equal frames, one for each place in flight, which is also its correlation id. */
    struct slice frames;
    int64_t start_offset;
    int64_t end_offset;   /* After the highest batch acknowledged. */
    int64_t acknowledged; /* Records. */
    bool *slot_taken;     /* By batch, counting from start_offset. */
};

struct sender {
    struct link link;
    struct partition *partition;
    size_t issued; /* Requests, including those not yet written. */
    size_t answered;
    size_t written_bytes;
    int64_t last_offset;
    int64_t *issued_at_ns; /* By place in flight. */
};

struct replay {
    const struct topic *topic;
    const struct replay_plan *plan;
    struct partition *partitions;
    VEC(struct sender) senders;
    struct pollfd *polls; /* By sender. */
    size_t issued;
    size_t answered;
    int64_t stop_at_ns;
    int64_t *latencies_ns; /* By reply. */
    struct arena replies;
};

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static struct request_header header_for(size_t place)
{
    return (struct request_header){
        .api_key = API_PRODUCE,
        .api_version = 11,
        .correlation_id = (int32_t)place,
        .client_id = slice_of(CLIENT_ID),
    };
}

static struct slice make_batch(const struct replay_plan *plan, struct arena *arena)
{
    struct record *records = arena_array(arena, plan->batch_records, sizeof *records);
    struct buffer built = {0};

    for (size_t i = 0; i < plan->batch_records; i++) {
        uint8_t *value = arena_alloc(arena, plan->value_bytes);

        /* Random, so that a file system that compresses gains nothing. */
        arc4random_buf(value, plan->value_bytes);
        records[i] =
            (struct record){.timestamp = clock_wall_ms(), .value = {value, plan->value_bytes}};
    }
    batch_build(records, plan->batch_records, COMPRESSION_NONE, NULL, &built);

    struct slice batch = arena_copy(arena, buffer_slice(&built));
    buffer_free(&built);
    return batch;
}

static struct slice make_frames(const struct replay *replay, int32_t index, struct slice batch,
                                struct arena *arena)
{
    struct produce_partition data = {.index = index, .records = {.bytes = batch}};
    struct produce_topic named = {.name = replay->topic->name, .partitions = {&data, 1}};
    struct produce_request request = {
        .acks = -1, .timeout_ms = LINK_TIMEOUT_MS, .topics = {&named, 1}};
    struct encoded out = {0};

    for (size_t place = 0; place < replay->plan->in_flight; place++) {
        struct request_header header = header_for(place);

        frame_encode_request(&header, &request, &out);
    }

    struct slice frames = arena_copy(arena, buffer_slice(&out.bytes));
    encoded_free(&out);
    return frames;
}

static bool prepare_partitions(struct replay *replay, struct arena *arena, struct error *err)
{
    const struct topic *topic = replay->topic;
    struct slice batch = make_batch(replay->plan, arena);

    replay->partitions = arena_array(arena, topic->partition_count, sizeof *replay->partitions);
    for (size_t i = 0; i < topic->partition_count; i++) {
        int64_t offset;

        if (!topic_log_end(topic, i, topic_leader_port(topic, i), &offset, arena, err))
            return false;
        replay->partitions[i] = (struct partition){
            .index = (int32_t)i,
            .frames = make_frames(replay, (int32_t)i, batch, arena),
            .start_offset = offset,
            .end_offset = offset,
            .slot_taken = arena_array(arena, replay->plan->max_requests, sizeof(bool)),
        };
    }
    return true;
}

static bool connect_senders(struct replay *replay, struct arena *arena, struct error *err)
{
    const struct replay_plan *plan = replay->plan;

    replay->polls = arena_array(arena, plan->connection_count, sizeof *replay->polls);
    for (size_t i = 0; i < plan->connection_count; i++) {
        size_t partition = i % replay->topic->partition_count;
        struct sender sender = {
            .partition = &replay->partitions[partition],
            .last_offset = -1,
            .issued_at_ns = arena_array(arena, plan->in_flight, sizeof(int64_t)),
        };
        bool connected = link_open(&sender.link, topic_leader_port(replay->topic, partition), err);

        VEC_PUSH(replay->senders, sender);
        if (!connected)
            return false;
        replay->polls[i].fd = sender.link.fd;
    }
    return true;
}

static size_t unwritten_bytes(const struct replay *replay, const struct sender *sender)
{
    size_t frame_bytes = sender->partition->frames.len / replay->plan->in_flight;

    return sender->issued * frame_bytes - sender->written_bytes;
}

/* Fills the places in flight that are free, and writes as much as the socket takes. */
static bool send_requests(struct replay *replay, struct sender *sender, struct error *err)
{
    const struct replay_plan *plan = replay->plan;
    int64_t now_ns = read_ns(CLOCK_MONOTONIC);

    while (sender->issued - sender->answered < plan->in_flight &&
           replay->issued < plan->max_requests &&
           (now_ns < replay->stop_at_ns || replay->issued == 0)) {
        sender->issued_at_ns[sender->issued++ % plan->in_flight] = now_ns;
        replay->issued++;
    }

    size_t len = unwritten_bytes(replay, sender);
    if (len == 0)
        return true;

    struct slice ring = sender->partition->frames;
    size_t position = sender->written_bytes % ring.len;
    size_t before_wrap = MIN(len, ring.len - position);
    struct iovec parts[] = {
        {(void *)(ring.data + position), before_wrap},
        {(void *)ring.data, len - before_wrap},
    };
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts)};
    ssize_t written = sendmsg(sender->link.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (written > 0)
        sender->written_bytes += (size_t)written;
    else if (errno != EAGAIN)
        return fail_errno(err, ERR_NETWORK_EXCEPTION, "sending to port %d", sender->link.port);
    return true;
}

/* Connections share partitions, so no reply's offset can be foretold. But batches that each take a
 * slot of their own, and leave none free below the highest, are in sequence. */
static bool claim_offset(const struct replay *replay, struct sender *sender, int64_t offset,
                         struct error *err)
{
    struct partition *partition = sender->partition;
    int64_t records = (int64_t)replay->plan->batch_records;
    int64_t ahead = offset < partition->start_offset ? -1 : offset - partition->start_offset;

    if (ahead < 0 || ahead % records != 0 || ahead / records >= (int64_t)replay->issued)
        return fail(err, ERR_INVALID_REQUEST,
                    "offset %" PRId64 " is out of sequence: the log ended at %" PRId64
                    " before %zu batches of %" PRId64 " were sent",
                    offset, partition->start_offset, replay->issued, records);
    if (partition->slot_taken[ahead / records])
        return fail(err, ERR_INVALID_REQUEST, "offset %" PRId64 " was given twice", offset);
    if (offset < sender->last_offset)
        return fail(err, ERR_INVALID_REQUEST,
                    "offset %" PRId64 " came after %" PRId64 " on one connection", offset,
                    sender->last_offset);

    partition->slot_taken[ahead / records] = true;
    partition->end_offset = MAX(partition->end_offset, offset + records);
    partition->acknowledged += records;
    sender->last_offset = offset;
    return true;
}

static bool check_reply(struct replay *replay, struct sender *sender, struct slice frame,
                        struct error *err)
{
    if (sender->answered == sender->issued)
        return fail(err, ERR_INVALID_REQUEST, "a reply came with no request in flight");

    struct request_header header = header_for(sender->answered % replay->plan->in_flight);
    struct produce_response *response =
        frame_decode_response(&header, frame, &replay->replies, err);
    if (response == NULL)
        return false;

    const struct produce_topic_result *topic = response->topics.items;
    if (response->topics.count != 1 || !slice_equal(topic->name, replay->topic->name) ||
        topic->partitions.count != 1 || topic->partitions.items->index != sender->partition->index)
        return fail(err, ERR_INVALID_REQUEST, "Produce did not answer for just this partition");

    const struct produce_partition_result *result = topic->partitions.items;
    if (result->error_code != ERR_NONE)
        return fail(err, ERR_INVALID_REQUEST, "Produce answered %s %.*s",
                    error_name(result->error_code), SLICE_ARGS(result->error_message));
    return claim_offset(replay, sender, result->base_offset, err);
}

static bool receive_replies(struct replay *replay, struct sender *sender, struct error *err)
{
    struct slice frame;

    if (!link_receive(&sender->link, err))
        return false;

    int64_t now_ns = read_ns(CLOCK_MONOTONIC);
    while (link_take_frame(&sender->link, &frame)) {
        if (!check_reply(replay, sender, frame, err)) {
            error_prefix(err, "partition %d", sender->partition->index);
            return false;
        }
        replay->latencies_ns[replay->answered++] =
            now_ns - sender->issued_at_ns[sender->answered++ % replay->plan->in_flight];
    }
    arena_free(&replay->replies);
    return true;
}

static bool pump(struct replay *replay, struct error *err)
{
    for (size_t i = 0; i < replay->senders.count; i++)
        replay->polls[i].revents = POLLOUT;

    for (;;) {
        for (size_t i = 0; i < replay->senders.count; i++) {
            struct sender *sender = &replay->senders.items[i];
            struct pollfd *watch = &replay->polls[i];

            if (watch->revents == 0)
                continue;
            if (watch->revents != POLLOUT && !receive_replies(replay, sender, err))
                return false;
            if (!send_requests(replay, sender, err))
                return false;
            watch->events = unwritten_bytes(replay, sender) > 0 ? POLLIN | POLLOUT : POLLIN;
        }
        if (replay->answered == replay->issued)
            return true;

        int ready = poll(replay->polls, replay->senders.count, LINK_TIMEOUT_MS);
        if (ready < 0)
            return fail_errno(err, ERR_NETWORK_EXCEPTION, "poll");
        if (ready == 0)
            return fail(err, ERR_REQUEST_TIMED_OUT, "%zu requests got no reply in %d ms",
                        replay->issued - replay->answered, LINK_TIMEOUT_MS);
    }
}

static int compare_int64(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a;
    int64_t right = *(const int64_t *)b;

    return (left > right) - (left < right);
}

/* By nearest rank. */
static int64_t percentile(const int64_t *sorted, size_t count, size_t percent)
{
    return sorted[(count * percent + 99) / 100 - 1];
}

static bool measure(struct replay *replay, struct replay_result *result, struct error *err)
{
    int64_t cpu_before_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID);
    int64_t started_at_ns = read_ns(CLOCK_MONOTONIC);

    replay->stop_at_ns = started_at_ns + (int64_t)replay->plan->max_ms * 1000000;
    if (!pump(replay, err))
        return false;
    result->elapsed_ns = read_ns(CLOCK_MONOTONIC) - started_at_ns;
    result->cpu_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before_ns;
    result->requests = replay->answered;

    qsort(replay->latencies_ns, replay->answered, sizeof *replay->latencies_ns, compare_int64);
    result->p50_ns = percentile(replay->latencies_ns, replay->answered, 50);
    result->p99_ns = percentile(replay->latencies_ns, replay->answered, 99);

    for (size_t i = 0; i < replay->topic->partition_count; i++) {
        const struct partition *partition = &replay->partitions[i];
        int64_t skipped = partition->end_offset - partition->start_offset - partition->acknowledged;

        if (skipped != 0)
            return fail(err, ERR_INVALID_REQUEST, "partition %zu skipped %" PRId64 " offsets", i,
                        skipped);
        result->acknowledged[i] = partition->acknowledged;
    }
    return true;
}

bool replay_run(const struct topic *topic, const struct replay_plan *plan,
                struct replay_result *result, struct arena *arena, struct error *err)
{
    struct replay replay = {
        .topic = topic,
        .plan = plan,
        .latencies_ns = arena_array(arena, plan->max_requests, sizeof(int64_t)),
    };

    result->acknowledged = arena_array(arena, topic->partition_count, sizeof(int64_t));
    bool ok = prepare_partitions(&replay, arena, err) && connect_senders(&replay, arena, err) &&
              measure(&replay, result, err);

    EACH(sender, replay.senders)
        link_close(&sender->link);
    VEC_FREE(replay.senders);
    arena_free(&replay.replies);
    return ok;
}

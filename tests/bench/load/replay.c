#include "tests/bench/load/replay.h"

#include "common/base/clock.h"
#include "tests/bench/load/link.h"
#include "tests/bench/load/payload.h"
#include "tests/bench/load/topic.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/prctl.h>

enum {
    /* Readers on the tail hold the writers back, as retention would otherwise overtake them. */
    READER_LAG_MAX_BATCHES = 16,
    /* Lets the readers' first fetches arrive before the first send is due. */
    PACE_LEAD_MS = 20,
};

struct partition {
    int32_t index;
    /* A ring of equal frames, one for each place in flight, which is also its correlation id. */
    struct slice frames;
    int64_t start_offset;
    int64_t end_offset;   /* After the highest batch acknowledged. */
    int64_t acknowledged; /* Records. */
    VEC(bool) slot_taken; /* By batch issued, counting from start_offset. */
};

struct sender {
    struct link link;
    struct partition *partition;
    size_t issued; /* Requests, including those not yet written. */
    size_t answered;
    size_t written_bytes;
    int64_t last_offset;
    int64_t *due_at_ns; /* By place in flight. */
};

struct replay {
    const struct options *options;
    struct replay_result *result;
    struct partition *partitions;
    VEC(struct sender) senders;
    struct pollfd *polls; /* By sender. */
    size_t issued;
    size_t answered;
    int64_t stop_at_ns;
    int64_t wake_at_ns; /* When a sender that is held back may go on, or NEVER. */
    struct pace pace;
    struct readers *readers; /* NULL if there are none. */
    struct arena replies;
};

static struct request_header header_for(size_t place)
{
    return (struct request_header){
        .api_key = API_PRODUCE,
        .api_version = 11,
        .correlation_id = (int32_t)place,
        .client_id = slice_of(CLIENT_ID),
    };
}

static struct slice make_frames(const struct replay *replay, int32_t index, struct slice batch,
                                struct arena *arena)
{
    struct produce_partition data = {.index = index, .records = {.bytes = batch}};
    struct produce_topic named = {.name = replay->options->topic, .partitions = {&data, 1}};
    struct produce_request request = {
        .acks = -1, .timeout_ms = LINK_TIMEOUT_MS, .topics = {&named, 1}};
    struct encoded out = {0};

    for (size_t place = 0; place < replay->options->in_flight; place++) {
        struct request_header header = header_for(place);

        frame_encode_request(&header, &request, &out);
    }

    struct slice frames = arena_copy(arena, buffer_slice(&out.bytes));
    encoded_free(&out);
    return frames;
}

static void prepare_partitions(struct replay *replay, struct arena *arena)
{
    const struct options *options = replay->options;
    struct slice batch = payload_batch(options->batch_records, options->value_bytes,
                                       (enum compression)options->codec, arena);

    replay->result->batch_bytes = batch.len;
    replay->partitions = arena_array(arena, options->partitions, sizeof *replay->partitions);
    for (size_t i = 0; i < options->partitions; i++) {
        replay->partitions[i] = (struct partition){
            .index = (int32_t)i,
            .frames = make_frames(replay, (int32_t)i, batch, arena),
            .start_offset = options->ends.items[i],
            .end_offset = options->ends.items[i],
        };
    }
}

static bool connect_senders(struct replay *replay, struct arena *arena, struct error *err)
{
    const struct options *options = replay->options;

    replay->polls = arena_array(arena, options->connections, sizeof *replay->polls);
    for (size_t i = 0; i < options->connections; i++) {
        size_t partition = i % options->partitions;
        struct sender sender = {
            .partition = &replay->partitions[partition],
            .last_offset = -1,
            .due_at_ns = arena_array(arena, options->in_flight, sizeof(int64_t)),
        };
        bool connected = link_open(&sender.link, leader_port(options, partition), err);

        VEC_PUSH(replay->senders, sender);
        if (!connected)
            return false;
        replay->polls[i].fd = sender.link.fd;
    }
    return true;
}

static size_t unwritten_bytes(const struct replay *replay, const struct sender *sender)
{
    size_t frame_bytes = sender->partition->frames.len / replay->options->in_flight;

    return sender->issued * frame_bytes - sender->written_bytes;
}

static bool is_too_far_ahead(const struct replay *replay, const struct partition *partition)
{
    if (replay->options->groups == 0 || replay->pace.rate > 0)
        return false;

    int64_t lag = partition->end_offset - readers_slowest(replay->readers, partition->index);
    return lag > READER_LAG_MAX_BATCHES * (int64_t)replay->options->batch_records;
}

/* Fills the places in flight that are free. A request that is overdue still counts from when it was
 * due, and is sent even after the round's end: a stall must not hide the requests that it held up.
 */
static void issue_requests(struct replay *replay, struct sender *sender)
{
    const struct options *options = replay->options;
    size_t lane = (size_t)(sender - replay->senders.items);
    int64_t now_ns = read_ns(CLOCK_MONOTONIC);

    if (replay->readers != NULL && readers_have_ended(replay->readers))
        replay->stop_at_ns = MIN(replay->stop_at_ns, now_ns);

    while (sender->issued - sender->answered < options->in_flight &&
           replay->issued < options->max_requests) {
        int64_t due_at_ns =
            replay->pace.rate > 0 ? pace_due_at_ns(replay->pace, lane, sender->issued) : now_ns;

        if (due_at_ns >= replay->stop_at_ns && replay->issued > 0)
            return;
        if (due_at_ns > now_ns || is_too_far_ahead(replay, sender->partition)) {
            replay->wake_at_ns =
                MIN(replay->wake_at_ns, due_at_ns > now_ns ? due_at_ns : now_ns + NS_PER_MS);
            return;
        }
        sender->due_at_ns[sender->issued++ % options->in_flight] = due_at_ns;
        VEC_PUSH(sender->partition->slot_taken, false);
        replay->issued++;
    }
}

/* Writes as much as the socket takes. */
static bool send_requests(const struct replay *replay, struct sender *sender, struct error *err)
{
    size_t len = unwritten_bytes(replay, sender);
    if (len == 0 && !link_is_backed_up(&sender->link))
        return true;

    struct slice ring = sender->partition->frames;
    size_t position = sender->written_bytes % ring.len;
    size_t before_wrap = MIN(len, ring.len - position);

    return link_offer(&sender->link, (struct slice){ring.data + position, before_wrap},
                      (struct slice){ring.data, len - before_wrap}, &sender->written_bytes, err);
}

/* Connections share partitions, so no reply's offset can be foretold. But batches that each take a
 * slot of their own, and leave none free below the highest, are in sequence. */
static bool claim_offset(const struct replay *replay, struct sender *sender, int64_t offset,
                         struct error *err)
{
    struct partition *partition = sender->partition;
    int64_t records = (int64_t)replay->options->batch_records;
    int64_t ahead = offset < partition->start_offset ? -1 : offset - partition->start_offset;

    if (ahead < 0 || ahead % records != 0 ||
        ahead / records >= (int64_t)partition->slot_taken.count)
        return fail(err, ERR_INVALID_REQUEST,
                    "offset %" PRId64 " is out of sequence: the log ended at %" PRId64
                    " before %zu batches of %" PRId64 " were sent",
                    offset, partition->start_offset, partition->slot_taken.count, records);
    if (partition->slot_taken.items[ahead / records])
        return fail(err, ERR_INVALID_REQUEST, "offset %" PRId64 " was given twice", offset);
    if (offset < sender->last_offset)
        return fail(err, ERR_INVALID_REQUEST,
                    "offset %" PRId64 " came after %" PRId64 " on one connection", offset,
                    sender->last_offset);

    partition->slot_taken.items[ahead / records] = true;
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

    struct request_header header = header_for(sender->answered % replay->options->in_flight);
    struct produce_response *response =
        frame_decode_response(&header, frame, &replay->replies, err);
    if (response == NULL)
        return false;

    const struct produce_topic_result *topic = response->topics.items;
    if (response->topics.count != 1 || !slice_equal(topic->name, replay->options->topic) ||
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
        VEC_PUSH(replay->result->acks.ns,
                 now_ns - sender->due_at_ns[sender->answered % replay->options->in_flight]);
        sender->answered++;
        replay->answered++;
    }
    arena_free(&replay->replies);
    return true;
}

static bool wait_for_work(struct replay *replay, struct error *err)
{
    int64_t left_ns = replay->wake_at_ns - read_ns(CLOCK_MONOTONIC);
    int64_t wait_ns = replay->wake_at_ns == NEVER ? LINK_TIMEOUT_MS * NS_PER_MS : MAX(left_ns, 0);
    struct timespec timeout = {wait_ns / NS_PER_S, wait_ns % NS_PER_S};
    int ready = ppoll(replay->polls, replay->senders.count, &timeout, NULL);

    if (ready < 0)
        return fail_errno(err, ERR_NETWORK_EXCEPTION, "poll");
    if (ready == 0 && replay->wake_at_ns == NEVER)
        return fail(err, ERR_REQUEST_TIMED_OUT, "%zu requests got no reply in %d ms",
                    replay->issued - replay->answered, LINK_TIMEOUT_MS);
    return true;
}

static bool pump(struct replay *replay, struct error *err)
{
    for (;;) {
        replay->wake_at_ns = NEVER;
        for (size_t i = 0; i < replay->senders.count; i++) {
            struct sender *sender = &replay->senders.items[i];
            struct pollfd *watch = &replay->polls[i];
            bool is_blocked = (watch->events & ~watch->revents & POLLOUT) != 0;

            if ((watch->revents & ~POLLOUT) != 0 && !receive_replies(replay, sender, err))
                return false;
            if (sender->issued - sender->answered < replay->options->in_flight)
                issue_requests(replay, sender);
            if (!is_blocked && !send_requests(replay, sender, err))
                return false;
            bool has_more = unwritten_bytes(replay, sender) > 0 || link_is_backed_up(&sender->link);
            watch->events = has_more ? POLLIN | POLLOUT : POLLIN;
        }
        if (replay->answered == replay->issued && replay->wake_at_ns == NEVER)
            return true;
        if (!wait_for_work(replay, err))
            return false;
    }
}

static bool collect_ends(const struct replay *replay, struct error *err)
{
    for (size_t i = 0; i < replay->options->partitions; i++) {
        const struct partition *partition = &replay->partitions[i];
        int64_t skipped = partition->end_offset - partition->start_offset - partition->acknowledged;

        if (skipped != 0)
            return fail(err, ERR_INVALID_REQUEST, "partition %zu skipped %" PRId64 " offsets", i,
                        skipped);
        replay->result->ends[i] = partition->end_offset;
    }
    return true;
}

static bool start_readers(struct replay *replay, struct arena *arena, struct error *err)
{
    const struct options *options = replay->options;
    struct readers_plan plan = {
        .options = options,
        .topic = options->topic,
        .starts = options->ends,
        .groups = options->groups,
        .pace = replay->pace,
    };

    if (options->backlog.len > 0) {
        size_t count = options->backlog_ends.count;

        plan = (struct readers_plan){
            .options = options,
            .topic = options->backlog,
            .starts = {arena_array(arena, count, sizeof(int64_t)), count},
            .groups = 1,
        };
    }
    if (plan.groups == 0)
        return true;
    replay->readers = readers_start(&plan, &replay->result->read, err);
    if (replay->readers != NULL && options->backlog.len > 0)
        readers_end_at(replay->readers, options->backlog_ends.items);
    return replay->readers != NULL;
}

static bool measure(struct replay *replay, struct arena *arena, struct error *err)
{
    const struct options *options = replay->options;
    struct replay_result *result = replay->result;
    int64_t cpu_before_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID);
    int64_t started_at_ns =
        read_ns(CLOCK_MONOTONIC) + (options->rate > 0 ? PACE_LEAD_MS * NS_PER_MS : 0);

    replay->pace = (struct pace){started_at_ns, options->rate, options->connections};
    replay->stop_at_ns = started_at_ns + (int64_t)options->max_ms * NS_PER_MS;
    if (!start_readers(replay, arena, err) || !pump(replay, err) || !collect_ends(replay, err))
        return false;
    result->elapsed_ns = read_ns(CLOCK_MONOTONIC) - started_at_ns;
    result->requests = replay->answered;

    if (options->groups > 0)
        readers_end_at(replay->readers, result->ends);
    if (replay->readers != NULL && !readers_wait(replay->readers, err))
        return false;
    result->cpu_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before_ns;
    return true;
}

static bool check_options(const struct options *options, struct error *err)
{
    if (options->ends.count != options->partitions)
        return fail(err, ERR_INVALID_CONFIG, "ends must list an offset for each partition");
    if (options->backlog.len > 0 && (options->groups > 0 || options->backlog_ends.count == 0))
        return fail(err, ERR_INVALID_CONFIG, "backlog needs backlog_ends, and excludes groups");
    if (options->groups > 0 && options->rate > 0 && options->connections != options->partitions)
        return fail(err, ERR_INVALID_CONFIG,
                    "readers can time a fixed rate only with one connection to each partition");
    return true;
}

bool replay_run(const struct options *options, struct replay_result *result, struct arena *arena,
                struct error *err)
{
    struct replay replay = {.options = options, .result = result};

    result->ends = arena_array(arena, options->partitions, sizeof *result->ends);
    if (!check_options(options, err))
        return false;

    /* The usual slack of 50 microseconds would count as the brokers' latency. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    prepare_partitions(&replay, arena);
    bool ok = connect_senders(&replay, arena, err) && measure(&replay, arena, err);

    readers_free(replay.readers);
    EACH(sender, replay.senders)
        link_close(&sender->link);
    for (size_t i = 0; i < options->partitions; i++)
        VEC_FREE(replay.partitions[i].slot_taken);
    VEC_FREE(replay.senders);
    arena_free(&replay.replies);
    return ok;
}

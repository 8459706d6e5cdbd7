#include "tests/bench/load/seek.h"

#include "common/record/batch.h"
#include "tests/bench/load/fetch.h"
#include "tests/bench/load/topic.h"

#include <inttypes.h>

static bool seek_once(struct link *link, struct slice topic, int64_t offset, struct arena *arena,
                      struct error *err)
{
    /* A broker sends the first batch whole, however little is asked for. */
    struct fetch_partition one = fetch_from(0, offset, 1);
    struct fetch_partition_list wanted = {&one, 1};
    struct fetch_partition_result_list results;
    struct slice frame;
    struct batch batch;

    if (!fetch_send(link, topic, wanted, err) || !link_await_frame(link, &frame, err) ||
        !fetch_decode(frame, topic, wanted, &results, arena, err) ||
        !batch_read_header(results.items->records.bytes, &batch, err))
        return false;
    if (offset < batch.base_offset || offset >= batch_end_offset(&batch))
        return fail(err, ERR_INVALID_REQUEST,
                    "a fetch of offset %" PRId64 " brought the batch at %" PRId64, offset,
                    batch.base_offset);
    return true;
}

bool seek_run(const struct options *options, struct delays *delays, struct error *err)
{
    unsigned short seed[3] = {1, 2, 3};
    struct link link;

    if (options->ends.count == 0)
        return fail(err, ERR_INVALID_CONFIG, "seek needs ends");

    bool ok = link_open(&link, leader_port(options, 0), err);
    while (ok && delays->ns.count < options->max_requests) {
        int64_t offset = (int64_t)(erand48(seed) * (double)options->ends.items[0]);
        int64_t sent_at_ns = read_ns(CLOCK_MONOTONIC);
        struct arena arena = {0};

        ok = seek_once(&link, options->topic, offset, &arena, err);
        VEC_PUSH(delays->ns, read_ns(CLOCK_MONOTONIC) - sent_at_ns);
        arena_free(&arena);
    }
    link_close(&link);
    return ok;
}

#include "tests/bench/load/fetch.h"

#include "common/record/batch.h"

enum {
    VERSION = 12, /* The last that names its topics. */
};

bool fetch_send(struct link *link, struct slice topic, struct fetch_partition_list wanted,
                struct error *err)
{
    struct request_header header = link_header(API_FETCH, VERSION);
    struct fetch_topic named = {.name = topic, .partitions = wanted};
    /* The limits are the Java consumer's defaults. */
    struct fetch_request request = {
        .replica_id = REPLICA_ID_CONSUMER,
        .max_wait_ms = 500,
        .min_bytes = 1,
        .max_bytes = 50 * 1024 * 1024,
        .session_epoch = -1,
        .topics = {&named, 1},
        .rack_id = SLICE_EMPTY,
    };

    return link_send(link, &header, &request, err);
}

bool fetch_decode(struct slice frame, struct slice topic, struct fetch_partition_list wanted,
                  struct fetch_partition_result_list *out, struct arena *arena, struct error *err)
{
    struct request_header header = link_header(API_FETCH, VERSION);
    struct fetch_response *response = frame_decode_response(&header, frame, arena, err);

    if (response == NULL)
        return false;
    if (response->error_code != ERR_NONE)
        return fail(err, ERR_INVALID_REQUEST, "Fetch answered %s",
                    error_name(response->error_code));
    if (response->topics.count != 1 || !slice_equal(response->topics.items->name, topic) ||
        response->topics.items->partitions.count != wanted.count)
        return fail(err, ERR_INVALID_REQUEST, "Fetch did not answer for just what was asked");

    *out = response->topics.items->partitions;
    for (size_t i = 0; i < wanted.count; i++) {
        struct fetch_partition_result *result = &out->items[i];

        if (result->index != wanted.items[i].index || result->error_code != ERR_NONE)
            return fail(err, ERR_INVALID_REQUEST, "Fetch of partition %d answered %s for %d",
                        wanted.items[i].index, error_name(result->error_code), result->index);
        if (!batches_verify(&result->records.bytes, err))
            return false;
    }
    return true;
}

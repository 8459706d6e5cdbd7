#include "tests/bench/load/payload.h"

#include "common/base/clock.h"
#include "common/record/records.h"

static const char *const actions[] = {"view", "search", "add_to_cart", "checkout", "rate", "share"};
static const char *const regions[] = {"eu-west", "eu-north", "us-east", "us-west", "ap-south"};

/* The names repeat, some values come from a few choices, and the ids do not compress at all. */
static void append_event(struct buffer *out, unsigned short *seed)
{
    long action = nrand48(seed) % (long)ARRAY_LEN(actions);
    long region = nrand48(seed) % (long)ARRAY_LEN(regions);
    long trace = nrand48(seed);
    long user = nrand48(seed) % 1000000;
    long item = nrand48(seed) % 50000;
    long took_ms = nrand48(seed) % 900;

    buffer_printf(out,
                  "{\"trace\":\"%08lx\",\"user_id\":%ld,\"action\":\"%s\",\"region\":\"%s\","
                  "\"path\":\"/catalogue/items/%ld\",\"status\":200,\"duration_ms\":%ld}\n",
                  trace, user, actions[action], regions[region], item, took_ms);
}

struct slice payload_batch(size_t record_count, size_t value_bytes, enum compression codec,
                           struct arena *arena)
{
    struct record *records = arena_array(arena, record_count, sizeof *records);
    unsigned short seed[3] = {1, 2, 3};
    struct buffer bytes = {0};

    for (size_t i = 0; i < record_count; i++) {
        while (bytes.len < value_bytes)
            append_event(&bytes, seed);
        records[i] = (struct record){
            .timestamp = clock_wall_ms(),
            .value = arena_copy(arena, (struct slice){bytes.data, value_bytes}),
        };
        bytes.len = 0;
    }
    batch_build(records, record_count, codec, NULL, &bytes);

    struct slice batch = arena_copy(arena, buffer_slice(&bytes));
    buffer_free(&bytes);
    return batch;
}

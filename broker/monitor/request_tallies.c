#include "broker/monitor/request_tallies.h"

#include "common/base/alloc.h"
#include "common/base/metrics.h"
#include "common/protocol/error_fields.h"

const int64_t latency_bounds_us[LATENCY_BOUNDS] = {
    100,   250,    500,    1000,   2500,    5000,    10000,    25000,
    50000, 100000, 250000, 600000, 1000000, 5000000, 30000000,
};

struct api_tallies {
    char apart[64]; /* From what the allocator put before it, which another thread may write. */
    tally elapsed_us;
    tally buckets[LATENCY_BOUNDS + 1];
    tally errors[ERROR_SLOTS];
};

/* A thread's share, which outlives it. An API takes room once the thread has served it. */
struct sheet {
    struct sheet *next;
    struct api_tallies *_Atomic apis[API_NUMBER_COUNT];
};

static struct sheet *_Atomic sheets;
static _Thread_local struct sheet *own;

static const char *const names[API_NUMBER_COUNT] = {
#define API(id, key, name, ...) name,
#include "common/protocol/apis.def"
#undef API
};

static enum api_number number_of(enum api_key api)
{
    switch (api) {
#define API(id, ...) \
    case API_##id:   \
        return API_NUMBER_##id;
#include "common/protocol/apis.def"
#undef API
    }
    invariant_broken(__FILE__, __LINE__, "a request that was decoded has an API");
}

static struct api_tallies *own_tallies(enum api_number number)
{
    if (own == NULL) {
        own = xcalloc(1, sizeof *own);
        own->next = sheets;
        while (!atomic_compare_exchange_weak(&sheets, &own->next, own))
            continue;
    }
    if (own->apis[number] == NULL)
        own->apis[number] = xcalloc(1, sizeof(struct api_tallies));
    return own->apis[number];
}

static void count_error(void *context, int16_t code)
{
    struct api_tallies *tallies = context;

    if (code != ERR_NONE)
        tally_add(&tallies->errors[code > 0 && code + 1 < ERROR_SLOTS ? code + 1 : 0], 1);
}

/* The two that matter for speed are spared the walk through their schemas. */
static void count_errors(struct api_tallies *tallies, enum api_key api, int16_t version,
                         const void *response)
{
    if (api == API_PRODUCE) {
        EACH(topic, ((const struct produce_response *)response)->topics)
            EACH(partition, topic->partitions)
                count_error(tallies, partition->error_code);
    } else if (api == API_FETCH) {
        count_error(tallies, ((const struct fetch_response *)response)->error_code);
        EACH(topic, ((const struct fetch_response *)response)->topics)
            EACH(partition, topic->partitions)
                count_error(tallies, partition->error_code);
    } else {
        error_fields_visit(api_find((int)api)->response(), version, response, count_error, tallies);
    }
}

void request_tallies_add(enum api_key api, int16_t version, const void *response,
                         int64_t elapsed_us)
{
    struct api_tallies *tallies = own_tallies(number_of(api));
    size_t bucket = 0;

    while (bucket < LATENCY_BOUNDS && elapsed_us > latency_bounds_us[bucket])
        bucket++;
    tally_add(&tallies->buckets[bucket], 1);
    tally_add(&tallies->elapsed_us, elapsed_us);
    if (response != NULL)
        count_errors(tallies, api, version, response);
}

void request_tallies_read(enum api_number number, struct request_totals *out)
{
    *out = (struct request_totals){.api = names[number]};
    for (const struct sheet *sheet = sheets; sheet != NULL; sheet = sheet->next) {
        const struct api_tallies *tallies = sheet->apis[number];
        int64_t so_far = 0;

        if (tallies == NULL)
            continue;
        for (size_t i = 0; i < LATENCY_BOUNDS; i++) {
            so_far += tallies->buckets[i];
            out->within[i] += so_far;
        }
        out->requests += so_far + tallies->buckets[LATENCY_BOUNDS];
        out->elapsed_us += tallies->elapsed_us;
        for (size_t i = 0; i < ERROR_SLOTS; i++)
            out->errors[i] += tallies->errors[i];
    }
}

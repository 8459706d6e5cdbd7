/* request_tallies.h - Counts requests by API: how long they took, and the errors in their answers.
 *
 * Thread: any. As with the table of metrics, each adds to tallies of its own.
 */
#pragma once

#include "common/base/error.h"
#include "common/protocol/messages.h"

enum api_number {
#define API(id, ...) API_NUMBER_##id,
#include "common/protocol/apis.def"
#undef API
    API_NUMBER_COUNT
};

enum {
    LATENCY_BOUNDS = 15,
    /* Codes from -1 on. One that is past these is counted as -1, the unknown error. */
    ERROR_SLOTS = 160,
};

extern const int64_t latency_bounds_us[LATENCY_BOUNDS];

/* `response` is NULL if none is sent. */
void request_tallies_add(enum api_key api, int16_t version, const void *response,
                         int64_t elapsed_us);

struct request_totals {
    const char *api;
    int64_t requests;
    int64_t elapsed_us;
    int64_t within[LATENCY_BOUNDS]; /* How many took no longer than each bound. */
    int64_t errors[ERROR_SLOTS];    /* By code plus one. */
};

void request_tallies_read(enum api_number number, struct request_totals *out);

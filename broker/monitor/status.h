/* status.h - A census as the answer to ReportStatus.
 *
 * Thread: any.
 */
#pragma once

#include "broker/monitor/census.h"

/* It borrows from the census, and has no traffic yet. */
struct report_status_response *status_of_census(const struct census *census,
                                                struct string_list detailed_groups,
                                                struct arena *arena);

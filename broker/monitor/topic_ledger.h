/* topic_ledger.h - Adds up each topic's traffic, for a bounded number of topics.
 *
 * A topic keeps its line for as long as the broker stores any of it, so that no sum ever falls.
 *
 * Thread: one at a time. Zeroed, a ledger is empty.
 */
#pragma once

#include "broker/monitor/census.h"

/* The line of the topics that have none. No topic can have this name. */
#define LEDGER_OTHER "(other)"

enum {
    LEDGER_TOPICS_MAX = 500
};

struct topic_ledger {
    struct ledger_line *lines;
    struct traffic other;
    bool has_other;
};

/* Takes in a report of every partition, in order, and returns the lines as they then stand. */
struct census_topic_list topic_ledger_post(struct topic_ledger *ledger,
                                           struct partition_report_list reports,
                                           struct arena *arena);
void topic_ledger_free(struct topic_ledger *ledger);

/* options.h - The generator's NAME=VALUE arguments. Each command reads those that it needs.
 *
 * Thread: any, once parsed.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

struct numbers {
    int64_t *items;
    size_t count;
};

struct options {
    struct numbers ports; /* Of brokers 1, 2 and 3. */
    struct slice trust;   /* A trust store. With one, the ports speak TLS. */
    size_t broker;        /* The id of the one to ask. */
    size_t as_consumer;   /* Ask each partition's leader instead, for what is committed. */

    struct slice topic;
    size_t partitions;
    size_t replicas;
    struct slice configs;  /* Of a new topic: NAME=VALUE pairs between commas. */
    struct numbers ends;   /* Where each partition's log ends now. */
    size_t partitions_per; /* If not 0, `topic` is the prefix of many topics of this size. */

    size_t connections; /* They take the partitions in turn. */
    size_t in_flight;   /* On each connection. */
    size_t batch_records;
    size_t value_bytes;
    size_t codec;
    size_t rate; /* Requests a second. With 0, as many as are answered. */
    size_t transactional;

    /* Sending stops at whichever comes first. */
    size_t max_requests;
    size_t max_ms;

    size_t groups;        /* Of readers, each reading all that is written. */
    struct slice backlog; /* A topic to read from its start meanwhile, which ends the round. */
    struct numbers backlog_ends;

    size_t dead;    /* The id of a broker that does not count as a leader. */
    size_t min_isr; /* The smallest ISR that will do. */
};

bool options_parse(char **args, struct options *out, struct arena *arena, struct error *err);
void options_print_names(void);

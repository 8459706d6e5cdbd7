/* inspect.h - The commands that read a broker's files, and what their parts share. */
#pragma once

#include "broker/cli/invocation.h"
#include "broker/log/checkpoint.h"
#include "broker/log/loss.h"

#include <jansson.h>

/* One run of `rookery check`. */
struct check {
    const char *dir;
    enum last_stop stop;
    bool left_by_kafka;
    struct offset_table high_watermarks;
    struct offset_table recovery_points;
    struct offset_table start_offsets;
    json_t *logs;
    json_t *problems;
};

/* What the next start does about a problem. */
#define REFUSES "the broker refuses to start"
#define REPORTS_LOSS "the broker reports a loss, and copies what the other replicas have"

void check_report(struct check *check, const char *path, const char *problem,
                  const char *next_start);

/* Adds the log in this directory, and its problems. */
void check_log(struct check *check, const char *path, const struct log_identity *identity);

bool run_check(struct invocation *invocation, struct error *err);
bool run_dump_log(struct invocation *invocation, struct error *err);

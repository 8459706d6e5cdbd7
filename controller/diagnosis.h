/* diagnosis.h - What the controller finds wrong with the cluster, for those who show it. */
#pragma once

#include "common/zk/alert_znodes.h"

struct machine;

/* Zeroed, there is none. */
struct diagnosis {
    int32_t epoch;         /* The controller's. */
    int32_t epoch_version; /* Of /controller_epoch, for whoever writes in its name. */
    uint64_t changes;      /* How far the machine had come. */

    struct health health;
    struct alert_list problems;  /* All that stand. */
    struct alert_list incidents; /* What has happened since the last diagnosis, and is over. */
    struct arena arena;
};

/* Replaces `last` and returns true, unless nothing has changed or decisions are still due. */
bool machine_diagnose(struct machine *machine, struct diagnosis *last);

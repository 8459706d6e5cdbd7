/* reviews.h - What the reviews share. Private to this folder. */
#pragma once

#include "broker/preflight/preflight.h"
#include "common/base/slice.h"

#include <sys/types.h>

#define FOUND(preflight, kind, ...) \
    findings_add(&(preflight)->findings, FINDING_##kind, ALWAYS, __VA_ARGS__)
#define FOUND_ON_TAKEOVER(preflight, kind, ...) \
    findings_add(&(preflight)->findings, FINDING_##kind, ON_TAKEOVER, __VA_ARGS__)

/* The options that Kafka's scripts would take from this shell, and those that a process has. */
void review_java_variables(struct preflight *preflight);
void review_java_process(struct preflight *preflight, pid_t pid);

/* Each takes the value of a znode that exists. */
typedef void znode_review(struct preflight *preflight, const char *path, struct slice data);

znode_review review_cluster_id;
znode_review review_controller;
znode_review review_registration;
znode_review review_broker_settings;
znode_review review_topic_settings;
znode_review review_quotas;

/* dev_zookeeper.h - Runs the installed ZooKeeper as one private server, for `rookery dev`. */
#pragma once

#include "broker/cli/child.h"
#include "broker/cli/dev_home.h"

#define DEV_HOST "127.0.0.1"

struct dev_zookeeper {
    const char *java;
    const char *class_path;
    int32_t port;
    struct child child;
};

/* Fills in the first two, or says what to install. */
bool dev_zookeeper_find(struct dev_zookeeper *zookeeper, struct arena *arena, struct error *err);

bool dev_zookeeper_start(struct dev_zookeeper *zookeeper, struct dev_home *home, struct error *err);

/* Waits for an answer for a fraction of a second at most. */
bool dev_zookeeper_serves(const struct dev_zookeeper *zookeeper);

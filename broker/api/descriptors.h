/* descriptors.h - How the process's descriptors are shared out, so that no use starves another. */
#pragma once

#include "common/config/config.h"

struct descriptor_shares {
    size_t total;
    size_t log_files;
    size_t clients;
    size_t brokers; /* For connections that they make once the clients' share is gone. */
};

/* What is in no share is for ZooKeeper, the threads, files in passing and links to other brokers.
 */
struct descriptor_shares descriptors_share(const struct config *config);

#include "broker/api/descriptors.h"

#include <sys/resource.h>

enum {
    BROKERS_MIN = 16,
    BROKERS_MAX = 1024,
    CLIENTS_MIN = 16,
    SUNDRY = 48,
    PER_THREAD = 4,      /* An epoll, a doorbell, and libevent's pipe for signals. */
    PER_LOG_DIR = 16,    /* Its threads, its lock, and what they have open for a moment. */
    THREADS_BESIDES = 2, /* Control and orders. */
};

struct descriptor_shares descriptors_share(const struct config *config)
{
    struct rlimit limit;

    INVARIANT(getrlimit(RLIMIT_NOFILE, &limit) == 0);

    struct descriptor_shares shares = {.total = MIN(limit.rlim_cur, INT32_MAX)};
    shares.log_files = shares.total / 8 * 3;
    shares.brokers = MIN(MAX(shares.total / 16, BROKERS_MIN), BROKERS_MAX);

    size_t outgoing_links = shares.brokers;
    size_t kept = shares.log_files + shares.brokers + outgoing_links + SUNDRY +
                  PER_THREAD * ((size_t)config->network_threads + THREADS_BESIDES) +
                  PER_LOG_DIR * config->log_dirs.count;
    if (config->http_host != NULL)
        kept += HTTP_CONNECTIONS_MAX + PER_THREAD;
    shares.clients = MAX(shares.total, kept + CLIENTS_MIN) - kept;
    return shares;
}

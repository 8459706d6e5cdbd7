/* cluster.h - The brokers of a test: real `rookery serve` processes, with ids from 1.
 *
 * Settings are written as "key=value key=value"; the last mention of a key counts. By default no
 * session expires and no follower is dropped for lag, however busy the machine is.
 *
 * Owns:   the brokers. Those still running when the test ends get SIGTERM and must exit with 0.
 * Thread: the test's.
 */
#pragma once

#include "tests/support/client.h"

/* For a broker whose session the test waits out. */
#define SHORT_SESSION "zookeeper.session.timeout.ms=3000"

/* For a broker whose znodes are to outlast it. */
#define NO_FAST_FAILOVER "fast.failover.enable=false"

enum {
    BROKERS_MAX = 6,
    SHORT_SESSION_MS = 3000,
};

struct cluster_spec {
    int brokers;
    const char *settings;
    const char *settings_of[BROKERS_MAX + 1]; /* By id, on top of `settings`. */
    const char *security;      /* The listener's protocol, if not PLAINTEXT. See security.h. */
    bool proxied;              /* Allows replication_hold. */
    const char *own_zookeeper; /* A chroot, or "" for none, in a server that the test may stop. */
};

/* Starts the brokers and waits until each knows all. The last one is the controller. */
#define CLUSTER(...) cluster_start(&(struct cluster_spec){__VA_ARGS__})
void cluster_start(const struct cluster_spec *spec);

const char *cluster_protocol(void);

/* Of the brokers that are running and not paused. */
const char *cluster_bootstrap_servers(void);

/* As ZooKeeper has them; -1 if there is none. */
int controller_id(void);
int controller_epoch(void);
int64_t broker_epoch(int id);

/* Adds settings for the broker's next start. Any id up to BROKERS_MAX may be started. */
void broker_configure(int id, const char *settings);

/* Writes the file that its next start would read, and returns the path. */
const char *broker_write_settings(int id);

/* Waits until it has registered and heard from the controller. */
void broker_start(int id);
void broker_launch(int id); /* Without the wait. */

/* Expects it to refuse to start, and returns what it said. */
const char *broker_start_refused(int id);

/* SIGTERM, after which it must exit with 0. */
void broker_stop(int id);

/* The same in two halves. */
void broker_begin_stop(int id);
void broker_await_exit(int id);

/* Waits until every other responsive broker would notice its crash. */
void broker_await_watched(int id);

/* SIGKILL. Its znodes stay until another broker evicts it or its session expires. */
void broker_kill(int id);

/* Deletes what is left of a killed broker's ephemeral znodes, as ZooKeeper would in the end. */
void broker_expire(int id);

/* Both at once: a death that the cluster notices with no wait. */
void broker_crash(int id);

void broker_pause(int id);
void broker_resume(int id);
int broker_freeze_thread(int id, const char *name); /* For process_thaw_thread. */
bool broker_is_responsive(int id);                  /* Running, and not paused. */

/* Stops and restarts the fetching of one follower from one broker, which need not lead yet. */
void replication_hold(int leader, int follower);
void replication_release(int leader, int follower);

/* What stands in front of its inter-broker listener, in a proxied cluster. */
struct proxy *broker_proxy(int id);

int broker_pid(int id);
int broker_port(int id);
const char *broker_address(int id);

/* The folder for its files. Its log directory is "data" in there, unless a setting moves it. */
const char *broker_home(int id);
const char *broker_data_dir(int id);

/* All that it has logged, over all its starts. */
const char *broker_log(int id);
void broker_await_log(int id, const char *text);

struct client *broker_connect(int id);

/* One request, on a connection of its own. */
void *broker_call(int id, enum api_key api, int version, const void *request);

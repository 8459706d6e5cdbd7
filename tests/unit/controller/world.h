/* world.h - A controller machine among a model of ZooKeeper and of some brokers.
 *
 * Each test runs in a process of its own, so there is one world. Whatever changes it takes effect
 * on the machine at the next `settle`.
 */
#pragma once

#include "common/protocol/codec.h"
#include "common/zk/topic_znodes.h"
#include "controller/machine.h"

#include <criterion/criterion.h>

enum {
    BROKERS_MAX = 8,
    TIMEOUT_MS = 5000,
};

struct model_broker {
    int64_t epoch;
    bool hung;        /* Holds on to its request. */
    bool unreachable; /* Fails each request. */
    int16_t storage_error;
    int16_t log_error; /* These three answer ListOffsets. */
    int32_t log_epoch;
    int64_t log_end;
    bool java;          /* It erases by name, and refuses a log with another id. */
    struct uuid log_id; /* Of t-0, if it is that. */

    /* What it has been sent under this epoch. */
    bool holding;
    int requests, questions;
    int64_t serial; /* The latest from this controller. */
    enum api_key first_api;
    char state_at_first_request[100]; /* Of t-0, in ZooKeeper. */
    size_t last_metadata_partitions;
    size_t erased;                /* Partitions. */
    int32_t leader, leader_epoch; /* Of t-0, by LeaderAndIsr. */
    bool is_new;                  /* Likewise. */
};

enum write_fault {
    WRITE_WORKS,
    WRITE_LOSES_REPLY,
    WRITE_LOSES_REQUEST,
};

extern struct world {
    struct config config;
    struct model_broker brokers[BROKERS_MAX + 1];
    struct machine *machine; /* NULL while there is no controller. */
    int64_t now_ms;
    enum write_fault next_write;
    const char *read_only_path, *unreadable_path;
    size_t reads, writes, watches, log_lines;
    size_t java_notices; /* Lines that say what a Java broker switches off. */
    struct arena arena;
} world;

#define WORLD_SUITE(name) TestSuite(name, .init = world_start, .fini = world_stop, .timeout = 60)

void world_start(void);
void world_stop(void);
void carry_out(const struct effect *effect); /* One step of what `settle` does. */
void settle(void);
void time_passes(int64_t ms);

void controller_takes_over(void);
void controller_dies(void);

/* Kafka's controller has had a turn, in which it made the changes since controller_dies. */
void controller_follows_kafka(void);

/* Registering replaces any earlier registration. */
void broker_registers(int32_t id, bool lossy);
void java_broker_registers(int32_t id); /* It keeps its log. */
void broker_dies(int32_t id);

void znode_put(const char *path, const char *data);
void znode_remove(const char *path);      /* With its descendants. */
const char *znode_text(const char *path); /* NULL if it is missing. */
int32_t znode_version(const char *path);

#define STATE_PATH "/brokers/topics/t/partitions/0/state"

/* Brokers 1 to 3, a controller, and the topic t with one partition, on `replicas`. */
void given_partition(const char *replicas, int min_isr);

/* That partition's znode, such as "leader 1 epoch 0 isr 1,2 elr 3 lossy 4 recovering". */
const char *state(void);
#define assert_state(expected) cr_assert_str_eq(state(), expected, "the state is: %s", state())

/* The call's response is NULL until it has been answered. */
struct controller_call *submit(enum api_key api, int16_t version, const void *request);
void *answer_to(const struct controller_call *call);

/* What t-0's leader would send to get this ISR, one digit for each member, in version 3. */
struct alter_partition_request *isr_request(const char *members);
const struct alter_partition_partition_result *alter(const struct alter_partition_request *request);

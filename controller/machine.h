/* machine.h - One controller's tenure, as a state machine: events and time in, effects out.
 *
 * It touches no socket, ZooKeeper handle or clock. After any event, take effects until there are
 * none, and again by machine_wake_at_ms. Only one read or write of ZooKeeper is asked for at a
 * time, and one request for each broker.
 *
 * Owns:   its picture of the cluster.
 * Thread: one at a time.
 */
#pragma once

#include "common/zk/znode.h"
#include "controller/controller.h"

struct machine;

struct machine_spec {
    const struct config *config;
    int32_t broker_id;
    int32_t epoch;
    int32_t epoch_version;                   /* Of /controller_epoch. Every write checks it. */
    struct uuid (*random_id)(void *context); /* The only source of chance. */
    void *context;
    void (*log)(const char *level, const char *format, ...) PRINTF_LIKE(2);
};

enum effect_kind {
    EFFECT_READ,       /* Answer with machine_read_done. */
    EFFECT_WRITE,      /* One multi. Answer with machine_write_done. */
    EFFECT_MAKE_PATHS, /* Those of paths_base. Answer with machine_write_done. */
    EFFECT_SEND,       /* Answer with machine_response. */
    EFFECT_HANG_UP,    /* Drop the connection to a broker, and any request on it. */
    EFFECT_ANSWER,     /* The call has its response, and is the caller's again. */
    EFFECT_RESIGN,     /* The tenure is over. Nothing follows; free the machine. */
};

/* What it points to lasts until the next call of the machine. */
struct effect {
    enum effect_kind kind;

    const struct zk_read *reads;
    const struct zk_op *ops;
    size_t count;

    int32_t broker_id;
    const char *host;
    int32_t port;
    enum api_key api;
    int16_t version;
    const void *request;

    struct controller_call *call;
};

struct machine *machine_new(const struct machine_spec *spec);

/* Every call must have been answered. */
void machine_free(struct machine *machine);

/* As zk_listener's `changed`. */
void machine_znode_changed(struct machine *machine, const char *path);
void machine_read_done(struct machine *machine, const struct znode *nodes, int64_t now_ms);
void machine_write_done(struct machine *machine, struct zk_outcome outcome, int64_t now_ms);

/* `response` is NULL if the request failed, and then `problem` says why. */
void machine_response(struct machine *machine, int32_t broker_id, const void *response,
                      const char *problem, int64_t now_ms);
void machine_submit(struct machine *machine, struct controller_call *call, int64_t now_ms);

/* What is left to take is the answers to the calls in progress, and then EFFECT_RESIGN. */
void machine_resign(struct machine *machine);

bool machine_next_effect(struct machine *machine, int64_t now_ms, struct effect *effect);

/* INT64_MAX if only an event can give it more to do. */
int64_t machine_wake_at_ms(const struct machine *machine);

/* How far the brokers have followed, as positions in the machine's sequence of changes. */
struct progress {
    uint64_t decided_seq;
    uint64_t applied_seq; /* By every live broker. */
};

struct progress machine_progress(const struct machine *machine);

/* Gives a call the response that says nothing but `code`. */
void machine_refuse(struct controller_call *call, enum error_code code);

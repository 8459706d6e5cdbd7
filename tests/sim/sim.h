/* sim.h - The scheduler: one clock, one queue of events and one source of chance.
 *
 * Owns:   an arena that lasts for a seed. Models allocate from it and never free.
 * Thread: the only one.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/clock.h"
#include "common/base/uuid.h"

enum {
    HOST_ZOOKEEPER = 0,
    BROKERS_MAX = 5, /* A broker's id, from 1, is its host's. */
    HOST_CLIENTS,
    HOST_COUNT,
};

struct host {
    int32_t id;
    uint32_t life; /* An event dies with the life that it was meant for. */
    bool up;
    bool dark; /* Down, and not even refusing connections. */
    int64_t paused_until_ms;
};

enum tally {
#define TALLY(name, text) TALLY_##name,
#include "tests/sim/tally.def"
#undef TALLY
    TALLY_COUNT,
};

extern struct sim {
    uint64_t seed;
    int64_t now_ms;
    bool tracing;
    bool calm; /* Faults have stopped. */
    struct host hosts[HOST_COUNT];
    struct host *running; /* Whose event this is, or NULL. */
    struct arena arena;
    uint64_t digest; /* Of all that has happened. Two runs of a seed must agree on it. */
    uint64_t steps;
    uint64_t tallies[TALLY_COUNT];
    void (*on_tally)(enum tally what);
} sim;

#define NEW(type, ...) ((type *)arena_memdup(&sim.arena, &(type){__VA_ARGS__}, sizeof(type)))
#define TEXT(...) ((const char *)arena_printf(&sim.arena, __VA_ARGS__).data)

void sim_begin(uint64_t seed, bool tracing);
void sim_end(void);

/* Runs the next event. */
void sim_step(void);

typedef void action(void *context);

/* Waits while the host is paused. With a NULL host, it happens whatever becomes of any. */
void after(struct host *host, int64_t delay_ms, action *run, void *context);

/* A timer that only ever moves to an earlier time. */
struct alarm {
    struct host *host;
    action *run;
    void *context;
    int64_t at_ms; /* 0 unless it is set. */
};

void alarm_by(struct alarm *alarm, int64_t at_ms);

/* C leaves open the order of arguments and initialisers, so draw at most once in an expression, or
 * a seed will mean something else to another compiler. */
int32_t between(int32_t low, int32_t high);
bool one_in(int32_t odds); /* Never, for 0. */
struct uuid sim_random_id(void);

static inline uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static inline uint32_t host_bit(int32_t id)
{
    return 1U << id;
}

void tally(enum tally what);

#define TRACE(...) (sim.tracing ? sim_log("", __VA_ARGS__) : (void)0)

/* Also serves as the machines' log. */
void sim_log(const char *level, const char *format, ...) PRINTF_LIKE(2);

#define REQUIRE(condition, rule, ...) ((condition) ? (void)0 : sim_fail(rule, __VA_ARGS__))

_Noreturn void sim_fail(const char *rule, const char *format, ...) PRINTF_LIKE(2);

#include "tests/sim/sim.h"

#include "common/base/endian.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
    START_MS = 1000, /* The machines take a time of 0 for none. */
    STEPS_MAX = 1000 * 1000,
};

struct event {
    int64_t at_ms;
    uint32_t
        order; /* Of scheduling. It breaks ties, so a pause reorders nothing that was queued. */
    uint32_t life;
    struct host *host;
    action *run;
    void *context;
};

struct sim sim;

static VEC(struct event) heap;
static uint32_t scheduled;
static uint64_t draws;

static bool is_before(const struct event *a, const struct event *b)
{
    return a->at_ms != b->at_ms ? a->at_ms < b->at_ms : a->order < b->order;
}

static void push(struct event event)
{
    size_t at = heap.count;

    VEC_PUSH(heap, event);
    for (; at > 0 && is_before(&event, &heap.items[(at - 1) / 2]); at = (at - 1) / 2)
        heap.items[at] = heap.items[(at - 1) / 2];
    heap.items[at] = event;
}

static struct event pop(void)
{
    INVARIANT(heap.count > 0);
    struct event first = heap.items[0], last = heap.items[--heap.count];
    size_t at = 0;

    for (size_t child = 1; child < heap.count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap.count && is_before(&heap.items[child + 1], &heap.items[child]);
        if (!is_before(&heap.items[child], &last))
            break;
        heap.items[at] = heap.items[child];
    }
    heap.items[at] = last;
    return first;
}

void sim_begin(uint64_t seed, bool tracing)
{
    sim = (struct sim){.seed = seed, .now_ms = START_MS, .tracing = tracing};
    for (int32_t id = 0; id < HOST_COUNT; id++)
        sim.hosts[id] = (struct host){.id = id, .up = id == HOST_ZOOKEEPER || id == HOST_CLIENTS};
    scheduled = 0;
    draws = mix(mix(1, seed), seed);
}

void sim_end(void)
{
    VEC_FREE(heap);
    arena_free(&sim.arena);
}

void after(struct host *host, int64_t delay_ms, action *run, void *context)
{
    INVARIANT(delay_ms >= 0);
    push((struct event){sim.now_ms + delay_ms, scheduled++, host ? host->life : 0, host, run,
                        context});
}

void sim_step(void)
{
    struct event event = pop();

    sim.now_ms = event.at_ms;
    sim.running = event.host;
    if (event.host != NULL && event.host->life != event.life)
        return;
    if (event.host != NULL && event.host->paused_until_ms > sim.now_ms) {
        event.at_ms = event.host->paused_until_ms;
        push(event);
        return;
    }
    REQUIRE(sim.steps++ < STEPS_MAX, "healing", "the cluster spins, and never comes to rest");
    event.run(event.context);
    sim.digest = mix(mix(mix(sim.digest, (uint64_t)event.at_ms), event.order), draws);
}

static void ring(void *context)
{
    struct alarm *alarm = context;

    if (alarm->at_ms == 0 || alarm->at_ms > sim.now_ms)
        return;
    alarm->at_ms = 0;
    alarm->run(alarm->context);
}

void alarm_by(struct alarm *alarm, int64_t at_ms)
{
    at_ms = MAX(at_ms, sim.now_ms);
    if (at_ms == NEVER || (alarm->at_ms != 0 && alarm->at_ms <= at_ms))
        return;
    alarm->at_ms = at_ms;
    after(alarm->host, at_ms - sim.now_ms, ring, alarm);
}

/* SplitMix64. */
static uint64_t draw(void)
{
    uint64_t bits = draws += 0x9e3779b97f4a7c15;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

int32_t between(int32_t low, int32_t high)
{
    return low + (int32_t)((draw() >> 32) * (uint64_t)(high - low + 1) >> 32);
}

bool one_in(int32_t odds)
{
    return odds > 0 && between(1, odds) == 1;
}

struct uuid sim_random_id(void)
{
    struct uuid id;

    store_be64(id.bytes, (int64_t)(draw() >> 2));
    store_be64(id.bytes + 8, (int64_t)draw());
    return id;
}

void tally(enum tally what)
{
    sim.tallies[what]++;
    if (sim.on_tally != NULL)
        sim.on_tally(what);
}

void sim_log(const char *level, const char *format, ...)
{
    va_list args;

    if (!sim.tracing)
        return;
    printf("%7.3f  ", (double)sim.now_ms / 1000);
    if (sim.running == NULL)
        printf("%-9s  ", "*");
    else if (sim.running->id == HOST_ZOOKEEPER || sim.running->id == HOST_CLIENTS)
        printf("%-9s  ", sim.running->id == HOST_CLIENTS ? "clients" : "zookeeper");
    else
        printf("broker %-2d  ", sim.running->id);
    printf("%s%s", level, level[0] != '\0' ? " " : "");
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
}

void sim_fail(const char *rule, const char *format, ...)
{
    va_list args;

    printf("seed %" PRIu64 " breaks %s at %.3f s: ", sim.seed, rule, (double)sim.now_ms / 1000);
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    printf("\nReplay it with: scripts/test sim --trace %" PRIu64 "\n", sim.seed);
    fflush(stdout);
    _exit(EXIT_FAILURE); /* A leak report on the abandoned cluster would bury the message. */
}

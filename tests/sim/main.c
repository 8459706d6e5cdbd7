/* main.c - Runs seeds. docs/simulator.md says what for; `run`, beside this, is the way to call it.
 */
#include "tests/sim/clients.h"
#include "tests/sim/faults.h"
#include "tests/sim/group_ledger.h"
#include "tests/sim/healing.h"
#include "tests/sim/ledger.h"
#include "tests/sim/txn.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    DEFAULT_SEEDS = 1000,
    REPLAY_EVERY = 50, /* Seeds, to check that a replay is exact. */
    HEALING_MAX_MS = 60000,
    HEALING_LOOK_MS = 100,
};

struct options {
    int64_t first, step, count, seconds, trace;
};

static const char *const tally_texts[] = {
#define TALLY(name, text) text,
#include "tests/sim/tally.def"
#undef TALLY
};

/* Made in advance, for a signal handler. */
static char last_words[128];

static void on_fatal_signal(int number)
{
    ssize_t ignored = write(STDERR_FILENO, last_words, strlen(last_words));

    (void)ignored;
    signal(number, SIG_DFL);
    raise(number);
}

static void look_at_healing(void *context)
{
    const char *complaint = healing_complaint();

    *(bool *)context = complaint == NULL;
    REQUIRE(complaint == NULL || sim.now_ms < plan.storm_ms + HEALING_MAX_MS, "healing", "%s",
            complaint);
    after(NULL, HEALING_LOOK_MS, look_at_healing, context);
}

/* Returns only if the seed passes. */
static void run_seed(int64_t seed, bool tracing)
{
    bool healed = false;

    snprintf(last_words, sizeof last_words,
             "seed %" PRId64 " crashed\nReplay it with: scripts/test sim --trace %" PRId64 "\n",
             seed, seed);
    sim_begin((uint64_t)seed, tracing);
    plan_draw();
    network_begin();
    sessions_begin();
    ledger_begin();
    group_ledger_begin();
    txn_ledger_begin();
    brokers_begin();
    clients_begin();
    members_begin();
    txn_producers_begin();
    faults_begin();
    after(NULL, plan.storm_ms + HEALING_LOOK_MS, look_at_healing, &healed);
    while (!healed) {
        sim_step();
        ledger_check();
        txn_ledger_check();
    }
    TRACE("the cluster has healed");
    sim.tracing = false;
    brokers_end();
    txn_leaders_end();
    txn_ledger_end();
    group_ledger_end();
    ledger_end();
    sessions_end();
    sim_end();
}

static void check_replay(int64_t seed)
{
    uint64_t digest = sim.digest;

    run_seed(seed, false);
    REQUIRE(sim.digest == digest, "determinism", "its replay took another course");
}

static bool run_seeds(const struct options *options, bool must_reach_all)
{
    int64_t started_at_ms = clock_monotonic_ms(), passed = 0;
    uint64_t totals[TALLY_COUNT] = {0}, steps = 0;
    bool ok = true;

    for (; options->seconds > 0 ? clock_monotonic_ms() - started_at_ms < options->seconds * 1000
                                : passed < options->count;
         passed++) {
        int64_t seed = options->first + passed * options->step;

        run_seed(seed, false);
        steps += sim.steps;
        for (size_t i = 0; i < TALLY_COUNT; i++)
            totals[i] += sim.tallies[i];
        if (passed % REPLAY_EVERY == 0)
            check_replay(seed);
    }
    for (size_t i = 0; i < TALLY_COUNT; i++) {
        bool missed = must_reach_all && totals[i] == 0;

        printf("%12" PRIu64 "  %s%s\n", totals[i], tally_texts[i],
               missed ? ": the default seeds must reach this" : "");
        ok &= !missed;
    }
    printf("%" PRId64 " seeds from %" PRId64 " kept every rule: %" PRIu64
           " steps in %.1f s of CPU time\n",
           passed, options->first, steps, (double)clock_read_ms(CLOCK_PROCESS_CPUTIME_ID) / 1000);
    return ok;
}

static bool parse_options(int argc, char **argv, struct options *options)
{
    const struct {
        const char *name;
        int64_t *value;
    } table[] = {{"--first", &options->first},
                 {"--step", &options->step},
                 {"--count", &options->count},
                 {"--seconds", &options->seconds},
                 {"--trace", &options->trace}};

    for (int i = 1; i < argc; i += 2) {
        size_t row = 0;

        while (row < ARRAY_LEN(table) && strcmp(argv[i], table[row].name) != 0)
            row++;
        if (row == ARRAY_LEN(table) || !slice_to_int64(slice_of(argv[i + 1]), table[row].value) ||
            *table[row].value < 1 || *table[row].value > INT32_MAX)
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    struct options options = {.first = 1, .step = 1, .count = DEFAULT_SEEDS};

    if (!parse_options(argc, argv, &options)) {
        fprintf(stderr,
                "usage: sim [--first SEED] [--step N] [--count N | --seconds N] | --trace SEED\n"
                "Each number is from 1 to %d.\n",
                INT32_MAX);
        return 2;
    }
    /* Or each seed would give its memory back to the kernel, and the next fault it in again. */
    mallopt(M_TRIM_THRESHOLD, INT32_MAX);
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGABRT, on_fatal_signal);
#ifndef __SANITIZE_ADDRESS__
    signal(SIGSEGV, on_fatal_signal);
#endif
    if (options.trace == 0)
        return run_seeds(&options, argc == 1) ? EXIT_SUCCESS : EXIT_FAILURE;
    run_seed(options.trace, true);
    return EXIT_SUCCESS;
}

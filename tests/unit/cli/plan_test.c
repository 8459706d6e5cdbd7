/* plan_test.c - The planner, against a search of every placement there is. */
#include "broker/cli/ids.h"
#include "broker/cli/plan.h"

#include <criterion/criterion.h>

enum {
    BROKERS_MAX = 5,
    PARTITIONS_MAX = 5,
    FIRST_ID = 10, /* So that ids and places cannot be confused. */
    SEEDS = 1500,
};

static struct arena arena;
static struct error err;
static unsigned random_state;

static size_t below(size_t bound)
{
    return (size_t)rand_r(&random_state) % bound;
}

/* One letter for each broker's rack, and '-' for none. */
static struct plan new_plan(const char *racks, size_t partitions, enum plan_licence licence)
{
    struct plan plan = {
        arena_array(&arena, partitions, sizeof *plan.items),
        partitions,
        {arena_array(&arena, strlen(racks), sizeof(struct metadata_broker)), strlen(racks)},
        licence};

    for (size_t i = 0; i < plan.brokers.count; i++)
        plan.brokers.items[i] = (struct metadata_broker){
            .node_id = FIRST_ID + (int32_t)i,
            .rack = arena_printf(&arena, "%.*s", racks[i] != '-', &racks[i])};
    return plan;
}

static struct plan random_plan(void)
{
    char racks[BROKERS_MAX + 1] = "";
    const char *letters = (const char *[]){"-", "ab", "abc", "aab-"}[below(4)];
    size_t brokers = 1 + below(BROKERS_MAX), crowded = 1 + below(BROKERS_MAX + 1);

    for (size_t i = 0; i < brokers; i++)
        racks[i] = letters[below(strlen(letters))];
    struct plan plan = new_plan(racks, below(PARTITIONS_MAX + 1), below(2) ? PLAN_MOVE : below(2));
    EACH(partition, plan) {
        partition->topic = slice_of(partition - plan.items < 2 ? "__consumer_offsets" : "orders");
        partition->replicas = ids_new(3, &arena);
        for (size_t tries = 1 + below(3); tries > 0; tries--) {
            int32_t id = FIRST_ID + (int32_t)below(crowded);
            if (!ids_have(partition->replicas, id))
                partition->replicas.items[partition->replicas.count++] = id;
        }
        size_t wanted = below(4) == 0 ? 1 + below(3) : partition->replicas.count;
        partition->replica_count = MIN(wanted, brokers);
        partition->pinned = below(8) == 0;
    }
    return plan;
}

/* A bit for each of the plan's brokers that is among the ids. */
static unsigned set_of(const struct plan *plan, struct int32_list ids)
{
    unsigned set = 0;

    for (size_t i = 0; i < plan->brokers.count; i++)
        set |= (unsigned)ids_have(ids, FIRST_ID + (int32_t)i) << i;
    return set;
}

/* Either of the two choices, of replicas and of leaders, as sets of brokers. */
struct puzzle {
    const struct plan *plan;
    bool thrifty;
    unsigned held[PARTITIONS_MAX], allowed[PARTITIONS_MAX], chosen[PARTITIONS_MAX];
};

/* Lower is better. Its three parts are digits of base 1000, in their order of importance. */
static int score(const struct puzzle *puzzle, const unsigned *sets)
{
    const struct metadata_broker_list brokers = puzzle->plan->brokers;
    int crowding = 0, unevenness = 0, moves = 0;

    for (size_t a = 0; a < brokers.count; a++) {
        int load = 0;
        for (size_t i = 0; i < puzzle->plan->count; i++) {
            if (!(sets[i] >> a & 1))
                continue;
            load++;
            moves += !(puzzle->held[i] >> a & 1);
            for (size_t b = 0; b < a; b++)
                crowding += (sets[i] >> b & 1) && brokers.items[a].rack.len > 0 &&
                            slice_equal(brokers.items[a].rack, brokers.items[b].rack);
        }
        unevenness += load * load;
    }
    return puzzle->thrifty ? (moves * 1000 + crowding) * 1000 + unevenness
                           : (crowding * 1000 + unevenness) * 1000 + moves;
}

static int best_score(const struct puzzle *puzzle, unsigned *sets, size_t next)
{
    int best = INT_MAX;

    if (next == puzzle->plan->count)
        return score(puzzle, sets);
    for (sets[next] = 0; sets[next] <= puzzle->allowed[next]; sets[next]++) {
        if ((sets[next] & ~puzzle->allowed[next]) == 0 &&
            __builtin_popcount(sets[next]) == __builtin_popcount(puzzle->chosen[next])) {
            int found = best_score(puzzle, sets, next + 1);
            best = MIN(best, found);
        }
    }
    return best;
}

static void check_is_best(const struct puzzle *puzzle, const char *what, unsigned seed)
{
    int found = score(puzzle, puzzle->chosen),
        best = best_score(puzzle, (unsigned[PARTITIONS_MAX]){0}, 0);

    cr_assert_eq(found, best, "seed %u: the %s score %d, and could score %d", seed, what, found,
                 best);
}

Test(plan, no_placement_is_better_in_racks_evenness_or_moves)
{
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        random_state = seed;
        struct plan plan = random_plan();
        struct puzzle replicas = {&plan, plan.licence < PLAN_MOVE};
        struct puzzle leaders = {&plan, plan.licence < PLAN_REORDER};

        cr_assert(plan_make(&plan, &arena, &err), "seed %u: %s", seed, err.message);
        for (size_t i = 0; i < plan.count; i++) {
            const struct plan_partition *partition = &plan.items[i];
            unsigned target = set_of(&plan, partition->target);

            if (partition->pinned)
                cr_assert(ids_equal(partition->target, partition->replicas), "seed %u", seed);
            else
                cr_assert(partition->target.count == partition->replica_count &&
                              (size_t)__builtin_popcount(target) == partition->replica_count,
                          "seed %u: a broker is repeated, missing or not to be used", seed);
            replicas.held[i] = set_of(&plan, partition->replicas);
            replicas.allowed[i] = partition->pinned ? target : (1u << plan.brokers.count) - 1;
            replicas.chosen[i] = target;
            leaders.held[i] = set_of(&plan, (struct int32_list){partition->replicas.items, 1});
            leaders.allowed[i] = partition->pinned ? leaders.held[i] : target;
            leaders.chosen[i] = set_of(&plan, (struct int32_list){partition->target.items, 1});
        }
        check_is_best(&replicas, "replicas", seed);
        check_is_best(&leaders, "leaders", seed);
        arena_free(&arena);
    }
}

Test(plan, the_outcome_of_a_plan_needs_no_further_change)
{
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        random_state = seed;
        struct plan plan = random_plan();

        cr_assert(plan_make(&plan, &arena, &err));
        EACH(partition, plan)
            partition->replicas = partition->target;
        cr_assert(plan_make(&plan, &arena, &err));
        EACH(partition, plan)
            cr_assert(ids_equal(partition->target, partition->replicas), "seed %u", seed);
        arena_free(&arena);
    }
}

/* Topics of equal size, with three replicas each, laid evenly over the first `used` brokers. */
static struct plan even_plan(const char *racks, size_t used, size_t topics, size_t size)
{
    struct plan plan = new_plan(racks, topics * size, PLAN_MOVE);

    for (size_t i = 0; i < plan.count; i++) {
        struct int32_list replicas = ids_new(3, &arena);

        for (; replicas.count < 3; replicas.count++)
            replicas.items[replicas.count] = FIRST_ID + (int32_t)((i + replicas.count) % used);
        plan.items[i] =
            (struct plan_partition){arena_printf(&arena, "topic-%zu", i / size), replicas, 3};
    }
    return plan;
}

Test(plan, new_brokers_get_their_share_of_each_topic_and_nothing_else_moves)
{
    const size_t topics = 10, size = 90;
    struct plan plan = even_plan("abcabcabc", 6, topics, size);
    int moves = 0, leaders[9] = {0}, shares[10][9] = {0};

    cr_assert(plan_make(&plan, &arena, &err));
    for (size_t i = 0; i < plan.count; i++) {
        unsigned racks = 0;

        EACH(id, plan.items[i].target) {
            moves += !ids_have(plan.items[i].replicas, *id);
            shares[i / size][*id - FIRST_ID]++;
            racks |= 1u << (*id - FIRST_ID) % 3;
        }
        cr_assert_eq(racks, 7);
        leaders[plan.items[i].target.items[0] - FIRST_ID]++;
    }
    cr_assert_eq(moves, 900, "a third of the replicas, and not %d", moves);
    for (size_t broker = 0; broker < 9; broker++) {
        cr_assert_eq(leaders[broker], 100);
        for (size_t topic = 0; topic < topics; topic++)
            cr_assert(abs(shares[topic][broker] - 30) <= 2, "%d of a topic", shares[topic][broker]);
    }
}

Test(plan, too_few_brokers_for_the_replicas_are_refused)
{
    struct plan plan = even_plan("--", 3, 1, 1);

    cr_assert_not(plan_make(&plan, &arena, &err));
    cr_assert_not_null(strstr(err.message, "'topic-0' needs 3 brokers"), "%s", err.message);
}

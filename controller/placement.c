#include "controller/placement.h"

/* Candidates are ranked by a few counts, the first that differs deciding. */
struct rank {
    uint64_t keys[5];
};

struct site {
    const struct placement_broker *broker;
    size_t rack;              /* The number of the first site in it. */
    size_t leaders, replicas; /* Of this topic. */
};

struct plan {
    struct site *sites;
    size_t site_count;
    uint32_t *pairs;   /* [leader][site]: how often the site follows that leader. */
    uint32_t *seconds; /* Likewise, as the one that would take over. */
    uint64_t random;
};

/* SplitMix64. */
static uint64_t next_random(struct plan *plan)
{
    uint64_t z = plan->random += 0x9e3779b97f4a7c15;

    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

static const struct rank worst = {{UINT64_MAX}};

static bool improves(struct rank *best, struct rank rank)
{
    for (size_t i = 0; i < ARRAY_LEN(rank.keys); i++) {
        if (rank.keys[i] == best->keys[i])
            continue;
        if (rank.keys[i] > best->keys[i])
            return false;
        break;
    }
    *best = rank;
    return true;
}

static int32_t choose_leader(struct plan *plan)
{
    struct rank best = worst;
    size_t choice = 0;

    for (size_t i = 0; i < plan->site_count; i++) {
        const struct site *site = &plan->sites[i];
        if (improves(&best, (struct rank){{site->leaders, site->broker->leaders,
                                           site->broker->replicas, next_random(plan)}}))
            choice = i;
    }
    plan->sites[choice].leaders++;
    plan->sites[choice].replicas++;
    return (int32_t)choice;
}

/* How many of the others in the list share the site's rack, or SIZE_MAX if it is one of them. */
static size_t crowding(const struct plan *plan, struct int32_list list, size_t place, size_t site)
{
    size_t in_rack = 0;

    for (size_t i = 0; i < list.count; i++) {
        if (i == place)
            continue;
        if ((size_t)list.items[i] == site)
            return SIZE_MAX;
        in_rack += plan->sites[list.items[i]].rack == plan->sites[site].rack;
    }
    return in_rack;
}

static int32_t choose_follower(struct plan *plan, struct int32_list chosen)
{
    uint32_t *pairs = &plan->pairs[(size_t)chosen.items[0] * plan->site_count];
    struct rank best = worst;
    size_t choice = 0;

    for (size_t i = 0; i < plan->site_count; i++) {
        const struct site *site = &plan->sites[i];
        if (improves(&best, (struct rank){{crowding(plan, chosen, chosen.count, i), site->replicas,
                                           site->broker->replicas, pairs[i], next_random(plan)}}))
            choice = i;
    }
    plan->sites[choice].replicas++;
    pairs[choice]++;
    return (int32_t)choice;
}

/* The last partitions may find that the emptiest site is their leader. Any follower that can make
 * up for that, without crowding a rack, moves. */
static bool level(struct plan *plan, struct int32_list list)
{
    bool moved = false;

    for (size_t place = 1; place < list.count; place++) {
        for (size_t to = 0; to < plan->site_count; to++) {
            size_t from = (size_t)list.items[place];
            if (plan->sites[to].replicas + 1 >= plan->sites[from].replicas ||
                crowding(plan, list, place, to) > crowding(plan, list, place, from))
                continue;
            plan->sites[from].replicas--;
            plan->sites[to].replicas++;
            list.items[place] = (int32_t)to;
            moved = true;
        }
    }
    return moved;
}

/* When a broker dies, its partitions should not all fall to one other. */
static void choose_second(struct plan *plan, struct int32_list chosen)
{
    uint32_t *seconds = &plan->seconds[(size_t)chosen.items[0] * plan->site_count];
    struct rank best = worst;
    size_t choice = 1;

    for (size_t i = 1; i < chosen.count; i++)
        if (improves(&best, (struct rank){{seconds[chosen.items[i]], next_random(plan)}}))
            choice = i;
    int32_t second = chosen.items[choice];
    chosen.items[choice] = chosen.items[1];
    chosen.items[1] = second;
    seconds[second]++;
}

static size_t rack_number(const struct placement_broker *brokers, size_t at)
{
    for (size_t i = 0; i < at && brokers[at].rack != NULL; i++)
        if (brokers[i].rack != NULL && strcmp(brokers[i].rack, brokers[at].rack) == 0)
            return i;
    return at;
}

struct topic_znode placement_assign(const struct placement_broker *brokers, size_t broker_count,
                                    size_t partitions, size_t replication_factor, uint64_t seed,
                                    struct arena *arena)
{
    INVARIANT(replication_factor >= 1 && replication_factor <= broker_count);
    struct arena scratch = {0};
    struct topic_znode topic = {
        .partitions = {arena_array(arena, partitions, sizeof(struct int32_list)), partitions}};
    struct plan plan = {
        .sites = arena_array(&scratch, broker_count, sizeof *plan.sites),
        .site_count = broker_count,
        .pairs = arena_array(&scratch, broker_count * broker_count, sizeof *plan.pairs),
        .seconds = arena_array(&scratch, broker_count * broker_count, sizeof *plan.seconds),
        .random = seed,
    };

    for (size_t i = 0; i < broker_count; i++)
        plan.sites[i] = (struct site){.broker = &brokers[i],
                                      .rack = rack_number(brokers, i),
                                      .leaders = brokers[i].topic_leaders,
                                      .replicas = brokers[i].topic_replicas};

    /* The lists hold the numbers of sites until the end. All leaders are placed first, so that the
     * followers can make up for any unevenness among them. */
    EACH(list, topic.partitions) {
        *list = (struct int32_list){arena_array(arena, replication_factor, sizeof(int32_t)), 1};
        list->items[0] = choose_leader(&plan);
    }
    EACH(list, topic.partitions)
        for (; list->count < replication_factor; list->count++)
            list->items[list->count] = choose_follower(&plan, *list);
    for (bool moved = true; moved;) {
        moved = false;
        EACH(list, topic.partitions)
            moved |= level(&plan, *list);
    }
    EACH(list, topic.partitions) {
        if (list->count > 1)
            choose_second(&plan, *list);
        EACH(replica, *list)
            *replica = brokers[*replica].id;
    }
    arena_free(&scratch);
    return topic;
}

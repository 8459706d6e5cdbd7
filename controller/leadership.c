#include "controller/leadership.h"

int replica_place(struct int32_list replicas, int32_t broker_id)
{
    for (size_t i = 0; i < replicas.count; i++)
        if (replicas.items[i] == broker_id)
            return (int)i;
    return NO_REPLICA;
}

replica_set replica_set_of(struct int32_list replicas, struct int32_list broker_ids)
{
    replica_set set = 0;

    EACH(id, broker_ids)
        set |= replica_bit(replica_place(replicas, *id));
    return set;
}

static int first_of(replica_set set)
{
    return set != 0 ? __builtin_ctzll(set) : NO_REPLICA;
}

struct int32_list replica_set_ids(struct int32_list replicas, replica_set set, struct arena *arena)
{
    struct int32_list ids = {arena_array(arena, (size_t)replica_set_size(set), sizeof(int32_t)), 0};

    for (; set != 0; set &= set - 1)
        ids.items[ids.count++] = replicas.items[first_of(set)];
    return ids;
}

bool leadership_equal(const struct leadership *a, const struct leadership *b)
{
    return a->leader == b->leader && a->leader_epoch == b->leader_epoch &&
           a->leader_broker_epoch == b->leader_broker_epoch && a->recovering == b->recovering &&
           a->min_isr == b->min_isr && a->isr == b->isr && a->elr == b->elr && a->lossy == b->lossy;
}

/* Below the minimum the high watermark stands still, so those who leave miss nothing committed. */
static void set_isr(struct leadership *state, replica_set isr)
{
    state->elr = replica_set_size(isr) < state->min_isr ? (state->elr | state->isr) & ~isr : 0;
    state->isr = isr;
    state->lossy &= ~isr;
}

/* A Java leader is not told the minimum, and a Java broker does not say when it has lost data. */
static void narrow_elr(struct leadership *state, replica_set java)
{
    if (java & replica_bit(state->leader))
        state->elr = 0;
    state->lossy |= state->elr & java;
    state->elr &= ~java;
}

static void elect_alone(struct leadership *state, int leader)
{
    state->leader = leader;
    set_isr(state, replica_bit(leader));
}

/* History starts again from this replica's log, so no other has a claim any more. */
static void elect_uncleanly(struct leadership *state, int leader)
{
    state->leader = leader;
    state->isr = replica_bit(leader);
    state->elr = state->lossy = 0;
    state->recovering = true;
}

static bool is_longer(const struct log_end *a, const struct log_end *b, bool by_epoch)
{
    return by_epoch && a->leader_epoch != b->leader_epoch ? a->leader_epoch > b->leader_epoch
                                                          : a->offset > b->offset;
}

/* NO_REPLICA while some have yet to say where their logs end. */
static int longest_log(replica_set candidates, const struct situation *situation, replica_set *ask)
{
    const struct log_end *ends = situation->log_ends;
    /* A Java broker gives the epoch that it was last told of, which is not that of its log. */
    bool by_epoch = (candidates & situation->java) == 0;
    int best = NO_REPLICA;

    if (replica_set_size(candidates) == 1)
        return first_of(candidates);
    for (; candidates != 0; candidates &= candidates - 1) {
        int at = first_of(candidates);
        if (ends == NULL || ends[at].broker_epoch != situation->broker_epochs[at])
            *ask |= replica_bit(at);
        else if (best == NO_REPLICA || is_longer(&ends[at], &ends[best], by_epoch))
            best = at;
    }
    return *ask == 0 ? best : NO_REPLICA;
}

static const char *elect_among_lossy(struct decision *decision, const struct situation *situation)
{
    struct leadership *next = &decision->next;
    replica_set candidates = next->lossy & situation->live;
    bool all_here = candidates == next->lossy;
    int best = NO_REPLICA;

    if (all_here || situation->unclean_allowed)
        best = longest_log(candidates, situation, &decision->ask);
    if (best == NO_REPLICA)
        return "all its last in-sync replicas may have lost data; waiting to compare their logs";
    /* After a restore or an edit, the logs may have seen higher epochs than the state has. */
    if (situation->log_ends != NULL)
        next->leader_epoch =
            MAX(next->leader_epoch, MIN(situation->log_ends[best].leader_epoch, INT32_MAX / 4));
    if (!all_here) {
        elect_uncleanly(next, best);
        return "unclean election, without waiting for all its last in-sync replicas";
    }
    elect_alone(next, best);
    return "all its last in-sync replicas may have lost data, and this log is the longest";
}

static const char *elect_outside_isr(struct decision *decision, const struct situation *situation)
{
    struct leadership *next = &decision->next;

    next->leader = NO_REPLICA;
    if (next->elr & situation->live) {
        elect_alone(next, first_of(next->elr & situation->live));
        return "no in-sync replica is live, but this one holds every committed record";
    }
    if ((next->isr | next->elr) == 0 && (next->lossy & situation->live))
        return elect_among_lossy(decision, situation);
    if (situation->unclean_allowed && situation->live != 0) {
        replica_set veterans = situation->live & ~situation->adding;

        elect_uncleanly(next, first_of(veterans != 0 ? veterans : situation->live));
        return "unclean election, since no in-sync replica is live; records may be lost";
    }
    set_isr(next, next->isr);
    return "no replica that holds every committed record is live";
}

static const char *elect_within_isr(struct leadership *next, const struct situation *situation)
{
    int leader = next->leader;
    replica_set gone = next->isr & ~situation->live;

    set_isr(next, next->isr & situation->live);
    bool in_sync = (next->isr & replica_bit(leader)) != 0;
    if (situation->preferred_wanted && leader != 0 && first_of(next->isr) == 0) {
        next->leader = 0;
        return "the preferred replica takes over";
    }
    if (in_sync && situation->broker_epochs[leader] == next->leader_broker_epoch) {
        if (gone & situation->leaving)
            return "a follower is shutting down";
        return gone != 0 ? "a follower is gone" : "min.insync.replicas has changed";
    }
    next->leader = first_of(next->isr);
    if (leader == NO_REPLICA)
        return "an in-sync replica is back";
    if (situation->leaving & replica_bit(leader))
        return "the leader is shutting down";
    return in_sync ? "the leader restarted" : "the leader is gone";
}

static struct decision decide(const struct leadership *now, const struct situation *situation)
{
    struct decision decision = {.next = *now};
    struct leadership *next = &decision.next;
    replica_set leavers = (now->isr | now->elr) & situation->lost;
    const char *reason = "new partition";

    /* To store it leaderless and with an empty ISR would leave nobody to elect later. */
    if (now->leader_epoch < 0 && situation->live == 0)
        return decision;
    next->min_isr = situation->min_isr;
    next->isr &= ~leavers;
    next->elr &= ~leavers;
    next->lossy |= leavers;
    narrow_elr(next, situation->java & next->elr);
    if (now->leader_epoch < 0) {
        next->leader = first_of(situation->live);
        next->isr = situation->live;
    } else if (next->isr & situation->live) {
        reason = elect_within_isr(next, situation);
        if (leavers != 0)
            reason = "a replica may have lost data";
    } else {
        reason = elect_outside_isr(&decision, situation);
    }
    narrow_elr(next, situation->java);
    next->leader_broker_epoch =
        next->leader == NO_REPLICA ? -1 : situation->broker_epochs[next->leader];

    /* Every write moves the partition epoch, and only a new leader epoch tells the leader so. */
    if (!leadership_equal(now, next)) {
        next->leader_epoch++;
        decision.reason = reason;
    }
    return decision;
}

static replica_set in_sync_with_room(const struct leadership *now,
                                     const struct situation *situation)
{
    return now->isr & situation->live & ~(situation->leaving | situation->lost | situation->full);
}

replica_set leadership_excused(const struct leadership *now, const struct situation *situation)
{
    return in_sync_with_room(now, situation) & ~situation->damaged ? situation->damaged : 0;
}

replica_set leadership_unfit(const struct leadership *now, const struct situation *situation)
{
    replica_set excused = leadership_excused(now, situation);
    /* Those that are damaged yet stay are no reason to drop a full one that is sound. */
    int writable = replica_set_size(in_sync_with_room(now, situation) & ~situation->damaged);

    return excused | (writable >= MAX(situation->min_isr, 1) ? situation->full : 0);
}

struct decision leadership_decide(const struct leadership *now, const struct situation *situation)
{
    struct situation reckoned = *situation;
    replica_set excused = leadership_excused(now, situation);
    replica_set unfit = leadership_unfit(now, situation);

    /* A broker that is shutting down counts as gone, except where it leads and has no heir. */
    reckoned.live &= ~(situation->leaving | unfit);
    reckoned.lost |= excused;
    if ((now->isr & reckoned.live & ~situation->lost) == 0)
        reckoned.live |= situation->live & replica_bit(now->leader);
    /* As under Kafka's controller, a Java broker is believed when there is no one else. */
    if ((now->isr & situation->live & ~situation->lost) == 0)
        reckoned.lost &= ~(now->isr & situation->java & situation->live);

    struct decision decision = decide(now, &reckoned);
    if (now->isr & unfit)
        decision.reason = now->isr & excused ? "a replica is damaged" : "a replica's disk is full";
    return decision;
}

struct leadership leadership_alter(const struct leadership *now, replica_set isr, bool recovering,
                                   replica_set java)
{
    struct leadership next = *now;

    set_isr(&next, isr);
    narrow_elr(&next, java);
    next.recovering = recovering;
    /* Only the leader's own word shows that it works. After a power cut, the rest of an ISR may be
     * registrations that have yet to expire, of brokers that will return with less than those. */
    if (replica_set_size(isr) >= next.min_isr)
        next.lossy = 0;
    return next;
}

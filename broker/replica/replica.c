#include "broker/replica/replica.h"

enum {
    /* Under steady writes the high watermark always moves on before a follower's next fetch, so
     * one outside the ISR would never reach it. Once it keeps pace, it is waited for this long. */
    JOIN_GRACE_MS = 100,
    PROPOSE_BACKOFF_MS = 200,
};

static const struct replica_effects nothing = {.wake_at_ms = NEVER};

static replica_set bit_of(const struct replica *r, const struct member *member)
{
    return (replica_set)1 << (member - r->members.items);
}

static struct member *find_member(const struct replica *r, int32_t id)
{
    EACH(member, r->members)
        if (member->id == id)
            return member;
    return NULL;
}

static bool contains(struct int32_list ids, int32_t wanted)
{
    EACH(id, ids)
        if (*id == wanted)
            return true;
    return false;
}

static replica_set set_of(const struct replica *r, struct int32_list ids)
{
    replica_set set = 0;

    EACH(member, r->members)
        if (contains(ids, member->id))
            set |= bit_of(r, member);
    return set;
}

struct replica replica_new(int32_t self, int64_t end_offset, int64_t high_watermark)
{
    return (struct replica){.self = self,
                            .leader = NO_BROKER,
                            .leader_epoch = NO_EPOCH,
                            .partition_epoch = NO_EPOCH,
                            .end_offset = end_offset,
                            .high_watermark = high_watermark};
}

void replica_free(struct replica *r)
{
    free(r->members.items);
    r->members = (struct member_list){0};
}

int32_t replica_min_isr(const struct replica *r)
{
    return MAX(MIN(r->min_insync_replicas, r->settled_count),
               MIN(r->ordered_min_isr, (int32_t)r->members.count));
}

bool replica_has_enough_insync(const struct replica *r)
{
    return __builtin_popcountll(r->isr) >= replica_min_isr(r);
}

bool replica_has_committed(const struct replica *r, int64_t end_offset)
{
    return end_offset <= r->high_watermark;
}

static bool advance_high_watermark(struct replica *r)
{
    /* Until the controller answers, either set may be the one that it elects from, so a member of
     * either must hold every acknowledged record. */
    replica_set must_hold = r->isr | r->proposed;
    int64_t lowest = r->settled_offset;

    /* Standing still is what lets a replica that left a too-small ISR be elected later. */
    if (!replica_has_enough_insync(r))
        return false;
    EACH(member, r->members)
        if (member->id != r->self && (must_hold & bit_of(r, member) || member->joining_until_ms))
            lowest = MIN(lowest, member->end_offset);
    if (lowest <= r->high_watermark)
        return false;
    r->high_watermark = lowest;
    return true;
}

static int64_t lags_at_ms(const struct replica *r, const struct member *member)
{
    int64_t at_ms;

    if (member->id == r->self || !(r->isr & bit_of(r, member)) ||
        member->end_offset >= r->end_offset ||
        __builtin_add_overflow(member->caught_up_at_ms + 1, r->lag_max_ms, &at_ms))
        return NEVER;
    return MAX(at_ms, r->propose_after_ms);
}

/* Every event on a leader ends here. */
static struct replica_effects conclude(struct replica *r, bool propose)
{
    struct replica_effects fx = {advance_high_watermark(r), propose, NEVER};

    EACH(member, r->members) {
        if (member->joining_until_ms != 0)
            fx.wake_at_ms = MIN(fx.wake_at_ms, member->joining_until_ms);
        if (r->proposed == 0)
            fx.wake_at_ms = MIN(fx.wake_at_ms, lags_at_ms(r, member));
    }
    return fx;
}

enum error_code replica_check_order(const struct replica *r,
                                    const struct leader_and_isr_partition *order)
{
    if (order->replicas.count > REPLICAS_MAX || order->leader_epoch < 0 ||
        (order->leader == r->self && !contains(order->isr, r->self)))
        return ERR_INVALID_REQUEST;
    if (!contains(order->replicas, r->self))
        return ERR_UNKNOWN_TOPIC_OR_PARTITION;
    if (order->leader_epoch != r->leader_epoch)
        return order->leader_epoch > r->leader_epoch ? ERR_NONE : ERR_STALE_CONTROLLER_EPOCH;

    /* Within an epoch, a stopped replica may follow again but never lead again, and a leader may
     * be told of an ISR that it did not ask for. */
    bool resumes = r->role == ROLE_NONE && order->leader != r->self;
    bool revises = r->role == ROLE_LEADER && order->leader == r->self &&
                   order->partition_epoch > r->partition_epoch;
    return resumes || revises ? ERR_NONE : ERR_STALE_CONTROLLER_EPOCH;
}

static void assign_members(struct replica *r, struct int32_list ids, bool same_epoch,
                           int64_t now_ms)
{
    struct member *members = xcalloc(ids.count, sizeof *members);

    for (size_t i = 0; i < ids.count; i++) {
        const struct member *known = same_epoch ? find_member(r, ids.items[i]) : NULL;
        members[i] = known ? *known
                           : (struct member){.id = ids.items[i],
                                             .broker_epoch = NO_EPOCH,
                                             .end_offset = -1,
                                             .sent_offset = -1,
                                             .caught_up_at_ms = now_ms,
                                             .leader_end_at_fetch = INT64_MAX};
    }
    free(r->members.items);
    r->members = (struct member_list){members, ids.count};
}

struct replica_effects replica_obey(struct replica *r, const struct leader_and_isr_partition *order,
                                    int64_t now_ms)
{
    bool same_epoch = order->leader_epoch == r->leader_epoch;
    bool led_throughout = r->role == ROLE_LEADER && order->leader_epoch - 1 <= r->leader_epoch;

    r->leader_epoch = order->leader_epoch;
    r->partition_epoch = order->partition_epoch;
    if (order->leader != r->self) {
        replica_stop(r);
        r->role = ROLE_FOLLOWER;
        r->leader = order->leader;
        return nothing;
    }

    r->role = ROLE_LEADER;
    r->leader = r->self;
    assign_members(r, order->replicas, same_epoch, now_ms);
    r->isr = set_of(r, order->isr);
    r->ordered_min_isr = order->min_isr;
    r->settled_count =
        (int32_t)order->replicas.count - __builtin_popcountll(set_of(r, order->adding_replicas));
    r->settled_count = MAX(r->settled_count, 1);
    r->proposed = 0;
    r->propose_after_ms = 0;
    if (!led_throughout)
        r->epoch_start_offset = r->end_offset;
    return conclude(r, false);
}

bool replica_is_reinstated(const struct replica *r, const struct leader_and_isr_partition *order)
{
    return r->role == ROLE_NONE && order->leader == r->self &&
           order->leader_epoch == r->leader_epoch && order->partition_epoch >= r->partition_epoch;
}

struct replica_effects replica_reminded(struct replica *r,
                                        const struct leader_and_isr_partition *order)
{
    if (r->role != ROLE_LEADER || order->leader_epoch != r->leader_epoch)
        return nothing;
    r->ordered_min_isr = order->min_isr;
    return conclude(r, false);
}

bool replica_may_stop(const struct replica *r, int32_t leader_epoch)
{
    return leader_epoch == NO_EPOCH || leader_epoch == LEADER_DURING_DELETE ||
           leader_epoch >= r->leader_epoch;
}

void replica_stop(struct replica *r)
{
    replica_free(r);
    r->role = ROLE_NONE;
    r->leader = NO_BROKER;
    r->isr = r->proposed = 0;
}

enum error_code replica_check_leader(const struct replica *r, int32_t leader_epoch)
{
    if (r->role != ROLE_NONE && leader_epoch != NO_EPOCH && leader_epoch != r->leader_epoch)
        return leader_epoch < r->leader_epoch ? ERR_FENCED_LEADER_EPOCH : ERR_UNKNOWN_LEADER_EPOCH;
    return r->role == ROLE_LEADER ? ERR_NONE : ERR_NOT_LEADER_OR_FOLLOWER;
}

struct replica_effects replica_stored(struct replica *r, int64_t end_offset, int64_t settled_offset,
                                      int64_t now_ms)
{
    INVARIANT(end_offset >= r->end_offset && settled_offset <= end_offset);

    /* Fetches do not mention an idle partition, so this is where a follower's lag begins. */
    EACH(member, r->members)
        if (member->end_offset >= r->end_offset)
            member->caught_up_at_ms = now_ms;
    r->end_offset = end_offset;
    r->settled_offset = MAX(r->settled_offset, settled_offset);
    return r->role == ROLE_LEADER ? conclude(r, false) : nothing;
}

struct replica_effects replica_tick(struct replica *r, int64_t now_ms)
{
    replica_set laggards = 0;

    if (r->role != ROLE_LEADER)
        return nothing;
    EACH(member, r->members) {
        if (member->joining_until_ms <= now_ms)
            member->joining_until_ms = 0;
        if (lags_at_ms(r, member) <= now_ms)
            laggards |= bit_of(r, member);
    }

    bool propose = laggards != 0 && r->proposed == 0;
    if (propose)
        r->proposed = r->isr & ~laggards;
    return conclude(r, propose);
}

enum error_code replica_check_follower(const struct replica *r, int32_t id, int64_t broker_epoch)
{
    const struct member *member = find_member(r, id);

    if (member == NULL || id == r->self)
        return ERR_UNKNOWN_LEADER_EPOCH;
    if (broker_epoch != NO_EPOCH && broker_epoch < member->broker_epoch)
        return ERR_NOT_LEADER_OR_FOLLOWER;
    return ERR_NONE;
}

struct replica_effects replica_fetched(struct replica *r, int32_t id, int64_t broker_epoch,
                                       int64_t offset, int64_t now_ms)
{
    struct member *member = find_member(r, id);

    INVARIANT(r->role == ROLE_LEADER && member != NULL && offset <= r->end_offset);
    bool keeps_pace = offset >= member->leader_end_at_fetch;

    if (offset == r->end_offset)
        member->caught_up_at_ms = now_ms;
    else if (keeps_pace)
        member->caught_up_at_ms = MAX(member->caught_up_at_ms, member->fetched_at_ms);
    member->end_offset = offset;
    member->fetched_at_ms = now_ms;
    member->leader_end_at_fetch = r->end_offset;
    member->joining_until_ms = 0;
    /* A refusal of the incarnation that was stopping is no reason to keep the next one waiting. */
    if (member->broker_epoch != NO_EPOCH && broker_epoch > member->broker_epoch)
        r->propose_after_ms = 0;
    /* The proposal speaks of the incarnation that caught up, whichever fetches since. */
    if (!(r->proposed & ~r->isr & bit_of(r, member)))
        member->broker_epoch = broker_epoch;

    bool may_join = !(r->isr & bit_of(r, member)) && r->proposed == 0 &&
                    now_ms >= r->propose_after_ms && offset >= r->epoch_start_offset;
    bool joins = may_join && offset >= r->high_watermark;
    if (joins) {
        r->proposed = r->isr | bit_of(r, member);
        member->caught_up_at_ms = now_ms;
    } else if (may_join && keeps_pace) {
        member->joining_until_ms = now_ms + JOIN_GRACE_MS;
    }
    return conclude(r, joins);
}

bool replica_learn_start(struct replica *r, int32_t id, int64_t offset)
{
    struct member *member = find_member(r, id);

    INVARIANT(member != NULL);
    bool rose = offset > member->start_offset;
    member->start_offset = MAX(offset, 0);
    return rose;
}

uint64_t replica_note_sent(struct replica *r, int32_t id, int64_t offset, int64_t grace_ms,
                           int64_t now_ms)
{
    struct member *member = find_member(r, id);

    INVARIANT(member != NULL);
    if (offset != member->sent_offset) {
        member->sent_offset = offset;
        member->sent_at_ms = now_ms;
        member->repeats = 0;
    } else if (now_ms - member->sent_at_ms >= grace_ms) {
        member->repeats++;
    }
    return member->repeats;
}

bool replica_was_sent(const struct replica *r, int32_t id, int64_t offset)
{
    const struct member *member = find_member(r, id);

    return member != NULL && member->sent_offset == offset;
}

bool replica_in_isr(const struct replica *r, int32_t id)
{
    const struct member *member = find_member(r, id);

    return member != NULL && (r->isr & bit_of(r, member));
}

bool replica_proposal(const struct replica *r, struct alter_partition_partition *out,
                      struct alter_partition_member members[REPLICAS_MAX])
{
    size_t count = 0;

    /* Only a newcomer's epoch needs verifying: had another member restarted with a loss, the
     * controller would have removed it, and the partition epoch would be out of date. */
    EACH(member, r->members)
        if (r->proposed & bit_of(r, member))
            members[count++] = (struct alter_partition_member){
                member->id, r->isr & bit_of(r, member) ? NO_EPOCH : member->broker_epoch};
    out->leader_epoch = r->leader_epoch;
    out->partition_epoch = r->partition_epoch;
    out->new_isr_with_epochs = (struct alter_partition_member_list){members, count};
    return count > 0;
}

struct replica_effects replica_answered(struct replica *r,
                                        const struct alter_partition_partition *asked,
                                        const struct alter_partition_partition_result *answer,
                                        int64_t now_ms)
{
    if (r->proposed == 0 || asked->leader_epoch != r->leader_epoch ||
        asked->partition_epoch != r->partition_epoch)
        return nothing;

    switch (answer->error_code) {
    case ERR_NONE:
        if (answer->leader_epoch != r->leader_epoch || !contains(answer->isr, r->self))
            return nothing;
        r->isr = set_of(r, answer->isr);
        r->partition_epoch = answer->partition_epoch;
        break;
    case ERR_INELIGIBLE_REPLICA:
    case ERR_OPERATION_NOT_ATTEMPTED:
        r->propose_after_ms = now_ms + PROPOSE_BACKOFF_MS;
        break;
    case ERR_FENCED_LEADER_EPOCH:
    case ERR_INVALID_UPDATE_VERSION:
    case ERR_INVALID_REQUEST:
    case ERR_UNKNOWN_TOPIC_ID:
    case ERR_UNKNOWN_TOPIC_OR_PARTITION:
        /* The controller knows more. An earlier try may have gone through, so both sets count
         * until its next order says what is true. */
        return nothing;
    default:
        return conclude(r, true);
    }
    r->proposed = 0;
    return conclude(r, false);
}

bool replica_diverges(struct epoch_end leaders, int32_t last_epoch, int64_t offset)
{
    return leaders.epoch < last_epoch || leaders.end_offset < offset;
}

enum error_code replica_check_position(const struct replica *r, int64_t offset, int32_t last_epoch,
                                       struct epoch_end leaders, struct epoch_end *diverging)
{
    if (last_epoch >= 0 && leaders.end_offset < 0)
        return ERR_OFFSET_OUT_OF_RANGE;
    if (last_epoch >= 0 && replica_diverges(leaders, last_epoch, offset)) {
        *diverging = leaders;
        return ERR_NONE;
    }
    return offset > r->end_offset ? ERR_OFFSET_OUT_OF_RANGE : ERR_NONE;
}

bool replica_follows(const struct replica *r, int32_t leader_epoch)
{
    return r->role == ROLE_FOLLOWER && r->leader_epoch == leader_epoch;
}

bool replica_learn_high_watermark(struct replica *r, int64_t leaders)
{
    int64_t ours = MIN(leaders, r->end_offset);

    if (ours <= r->high_watermark)
        return false;
    r->high_watermark = ours;
    return true;
}

int64_t replica_cut_offset(const struct replica *r, struct epoch_end leaders, struct epoch_end ours)
{
    if (ours.end_offset < 0)
        return MIN(leaders.end_offset, r->end_offset);
    /* We never saw the leader's epoch: drop our later ones, and compare again on the next fetch. */
    if (ours.epoch != leaders.epoch)
        return MIN(ours.end_offset, r->end_offset);
    return MIN(MIN(leaders.end_offset, ours.end_offset), r->end_offset);
}

void replica_was_cut(struct replica *r, int64_t start_offset, int64_t end_offset)
{
    r->end_offset = end_offset;
    r->settled_offset = MIN(r->settled_offset, end_offset);
    r->high_watermark = MAX(MIN(r->high_watermark, end_offset), start_offset);
}

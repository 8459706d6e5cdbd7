/* interests.c - The topics that a group subscribes to, and noticing when one of them changes. */
#include "broker/group/state.h"

enum {
    ASK_AGAIN_MS = 2000, /* A request can be lost, or find no controller. */
    DELETION_GRACE_MS = 10000,
};

/* An interest begins with its topic. */
static int compare_topics(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

static struct interest *find(struct interest_list interests, struct slice topic)
{
    return interests.count == 0 ? NULL
                                : bsearch(&topic, interests.items, interests.count,
                                          sizeof *interests.items, compare_topics);
}

bool interested_in(const struct group *group, struct slice topic)
{
    return group->interests.items == NULL || find(group->interests, topic) != NULL;
}

static int32_t partitions_of(const struct coordinator *c, struct slice name)
{
    const struct cluster_topic *topic = cluster_topic(c->cluster, name);

    return topic ? (int32_t)topic->partitions.count : 0;
}

void interests_update(struct coordinator *c, struct group *group)
{
    bool known = group->members != NULL && slice_is(group->protocol_type, CONSUMER_PROTOCOL_TYPE);
    struct arena scratch = {0}, arena = {0};
    struct interest_list interests = {0};
    VEC(struct slice) topics = {0};

    for (struct member *member = group->members; known && member != NULL;
         member = member->hh.next) {
        struct string_list subscribed =
            consumer_subscribed_topics(member_metadata(member, group->protocol_name), &scratch);

        known = subscribed.items != NULL;
        EACH(topic, subscribed)
            VEC_PUSH(topics, *topic);
    }

    size_t count = 0;
    if (topics.items != NULL)
        qsort(topics.items, topics.count, sizeof *topics.items, compare_topics);
    EACH(topic, topics)
        if (count == 0 || !slice_equal(topics.items[count - 1], *topic))
            topics.items[count++] = *topic;
    topics.count = known ? count : 0;

    if (known)
        interests.items = arena_array(&arena, count, sizeof *interests.items);
    EACH(topic, topics) {
        struct interest *interest = &interests.items[interests.count++];

        *interest = (struct interest){.topic = arena_copy(&arena, *topic),
                                      .partitions = partitions_of(c, *topic)};
        /* A new generation proves nothing: its leader may have assigned from cached metadata. */
        const struct interest *old = find(group->interests, *topic);
        if (old != NULL)
            interest->partitions = old->deleted ? -1 : old->partitions;
    }
    VEC_FREE(topics);
    arena_free(&scratch);
    arena_free(&group->interests_arena);
    group->interests = interests;
    group->interests_arena = arena;
    group->ask_again_at_ms = 0;
}

/* How many partitions the leader took the topic to have, going by the last that it assigned. */
static int32_t assigned_partitions(const struct group *group, struct slice topic)
{
    struct arena scratch = {0};
    int32_t last = -1;

    for (const struct member *member = group->members; member != NULL; member = member->hh.next) {
        struct topic_partitions_list assigned =
            consumer_assigned_partitions(member->assignment, &scratch);

        EACH(share, assigned)
            if (slice_equal(share->name, topic))
                EACH(index, share->partitions)
                    last = MAX(last, *index);
        arena_free(&scratch);
    }
    return MIN(last, INT32_MAX - 1) + 1;
}

void interests_restore(struct coordinator *c, struct group *group)
{
    interests_update(c, group);
    EACH(interest, group->interests) {
        int32_t assigned = assigned_partitions(group, interest->topic);

        if (assigned > 0 && assigned < interest->partitions)
            interest->partitions = assigned;
    }
    interests_review(c, group);
}

static struct slice describe_change(struct coordinator *c, const struct interest *interest,
                                    int32_t partitions)
{
    if (!interest->deleted && interest->partitions > 0 && partitions > interest->partitions)
        return arena_printf(&c->effects_arena, "topic %.*s grew from %d to %d partitions",
                            SLICE_ARGS(interest->topic), interest->partitions, partitions);
    return arena_printf(&c->effects_arena, "topic %.*s %s", SLICE_ARGS(interest->topic),
                        partitions > 0 && !interest->deleted ? "appeared" : "was deleted");
}

static bool is_in_step(const struct group *group, const struct interest *interest,
                       int32_t partitions)
{
    if (interest->deleted)
        return partitions == 0 && assigned_partitions(group, interest->topic) == 0;
    return partitions == interest->partitions ||
           partitions == assigned_partitions(group, interest->topic);
}

/* A deletion leaves nothing unread, and clients can find out for themselves. A trigger at once
 * would cross the rebalance that they then start. */
static bool is_left_to_members(struct coordinator *c, struct group *group,
                               struct interest *interest, int32_t partitions)
{
    if (partitions == 0) {
        interest->deleted = true;
        interest->partitions = 0;
    }
    if (partitions != interest->partitions)
        return false;

    if (interest->grace_ends_at_ms == 0)
        interest->grace_ends_at_ms = c->now.ms + DELETION_GRACE_MS;
    if (interest->grace_ends_at_ms <= c->now.ms)
        return false;
    group_wake_by(c, group, interest->grace_ends_at_ms);
    return true;
}

void interests_review(struct coordinator *c, struct group *group)
{
    if (group->state != STATE_STABLE)
        return;
    if (group->ask_again_at_ms > c->now.ms) {
        group_wake_by(c, group, group->ask_again_at_ms);
        return;
    }
    group->ask_again_at_ms = 0;

    EACH(interest, group->interests) {
        int32_t partitions = partitions_of(c, interest->topic);

        if (is_in_step(group, interest, partitions)) {
            *interest = (struct interest){.topic = interest->topic, .partitions = partitions};
            continue;
        }
        if (is_left_to_members(c, group, interest, partitions))
            continue;
        emit_for(c, GROUP_REQUEST, group->id,
                 (struct rebalance){group->generation, CAUSE_TOPIC,
                                    describe_change(c, interest, partitions)});
        group->ask_again_at_ms = c->now.ms + ASK_AGAIN_MS;
        group_wake_by(c, group, group->ask_again_at_ms);
        return;
    }
}

void interests_lose(struct coordinator *c, struct group *group, struct slice topic)
{
    struct interest *interest = find(group->interests, topic);

    if (interest != NULL) {
        interest->deleted = true;
        interests_review(c, group);
    }
}

/* One rebalance for each change, whatever the leader then makes of it. */
void interests_catch_up(struct coordinator *c, struct group *group)
{
    EACH(interest, group->interests)
        *interest = (struct interest){.topic = interest->topic,
                                      .partitions = partitions_of(c, interest->topic)};
    for (struct member *member = group->members; member != NULL; member = member->hh.next)
        member->stale_metadata = true;
}

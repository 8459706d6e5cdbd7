#include "tests/sim/group_ledger.h"

#include "common/protocol/versioned.h"
#include "tests/sim/ledger.h"

#include <inttypes.h>

enum {
    GROUP_KEY = 2 /* The version of a record's key, where it is not an offset's. */
};

struct acknowledged {
    int32_t leader_epoch;
    int32_t partition;
    int64_t offset;
};

struct generation {
    size_t burials; /* A group that was erased for being empty counts from the start again. */
    int32_t number;
    struct slice owners[SLOT_COUNT];
};

static struct group_ledger {
    int64_t last_offset;
    size_t losses;
    VEC(struct acknowledged) commits;
    VEC(struct generation) generations;
} ledger;

void group_ledger_begin(void)
{
    ledger = (struct group_ledger){0};
}

void group_ledger_end(void)
{
    VEC_FREE(ledger.commits);
    VEC_FREE(ledger.generations);
}

void group_ledger_taken(struct group_request *request)
{
    struct offset_commit_request *commit = request->message;

    if (request->api == API_OFFSET_COMMIT)
        EACH(partition, commit->topics.items->partitions)
            partition->offset = ++ledger.last_offset;
}

static void note_commit(const struct offset_commit_request *commit, int32_t leader_epoch)
{
    tally(TALLY_COMMIT);
    EACH(partition, commit->topics.items->partitions) {
        TRACE("acknowledges offset %" PRId64 " of partition %d", partition->offset,
              partition->index);
        VEC_PUSH(ledger.commits,
                 (struct acknowledged){leader_epoch, partition->index, partition->offset});
    }
}

/* A deposed coordinator that has yet to hear of it answers from what it knows, as Kafka's does. */
static void check_fetch(const struct offset_fetch_group_result *result, int32_t leader_epoch)
{
    EACH(fetched, result->topics.items->partitions)
        EACH(commit, ledger.commits)
            REQUIRE(commit->partition != fetched->index || commit->leader_epoch > leader_epoch ||
                        commit->offset <= fetched->offset,
                    "the rule of commits",
                    "partition %d is back at offset %" PRId64 ", after %" PRId64
                    " was acknowledged",
                    fetched->index, fetched->offset, commit->offset);
}

static size_t count_burials(const cells *log)
{
    size_t burials = 0;

    EACH(cell, *log) {
        for (size_t i = 0; i < cell->entry->record_count; i++) {
            const struct record *record = &cell->entry->records[i];

            burials += record->value.data == NULL && versioned_version(record->key) == GROUP_KEY;
        }
    }
    return burials;
}

static struct generation *find_generation(size_t burials, int32_t number)
{
    EACH(generation, ledger.generations)
        if (generation->burials == burials && generation->number == number)
            return generation;
    tally(TALLY_GENERATION);
    VEC_PUSH(ledger.generations, (struct generation){burials, .number = number});
    return &ledger.generations.items[ledger.generations.count - 1];
}

static void check_share(const struct sync_group_request *sync, struct slice assignment,
                        const cells *log)
{
    struct generation *generation = find_generation(count_burials(log), sync->generation);
    struct topic_partitions_list share = consumer_assigned_partitions(assignment, &sim.arena);

    TRACE("gives %.*s its share of generation %d", SLICE_ARGS(sync->member_id), sync->generation);
    EACH(topic, share) {
        EACH(index, topic->partitions) {
            int slot = slot_of(topic->name, *index);
            struct slice *owner = &generation->owners[slot];

            REQUIRE(owner->data == NULL || slice_equal(*owner, sync->member_id),
                    "the rule of owners", "in generation %d, %s is given to %.*s and to %.*s",
                    generation->number, slots[slot].name, SLICE_ARGS(*owner),
                    SLICE_ARGS(sync->member_id));
            *owner = sync->member_id;
        }
    }
}

void group_ledger_answered(const struct group_request *request, const cells *log)
{
    const struct history *offsets = ledger_current(SLOT_OFFSETS);

    if (ledger.losses != offsets->losses)
        ledger.commits.count = ledger.generations.count = 0;
    ledger.losses = offsets->losses;
    if (request->leader_epoch < offsets->first_epoch)
        return;
    if (request->api == API_OFFSET_COMMIT)
        note_commit(request->message, request->leader_epoch);
    else if (request->api == API_OFFSET_FETCH)
        check_fetch(request->response, request->leader_epoch);
    else if (request->api == API_SYNC_GROUP)
        check_share(request->message,
                    ((const struct sync_group_response *)request->response)->assignment, log);
}

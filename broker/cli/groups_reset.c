/* groups_reset.c - `rookery groups reset-offsets`. Nothing is committed until every partition's new
 * offset is known. */
#include "broker/cli/groups.h"
#include "broker/cli/values.h"

struct reset {
    struct invocation *invocation;
    struct slice group;
    struct partition_set set;
    int64_t *old_offsets; /* One of each for each partition. */
    int64_t *new_offsets;
};

static bool choose_partitions(struct reset *reset, struct error *err)
{
    struct invocation *invocation = reset->invocation;
    const struct offset_fetch_response *committed =
        group_ask_offsets(invocation->client, reset->group, err);

    if (committed == NULL)
        return false;
    if (invocation->given & OPTION(ALL_TOPICS))
        group_offsets_collect(committed, &reset->set);
    EACH(text, invocation->values[OPTION_TOPIC])
        if (!partitions_add_choice(invocation->client, &reset->set,
                                   topic_choice_of(*text, &invocation->arena), err))
            return false;
    if (reset->set.count == 0)
        return fail(err, ERR_INVALID_REQUEST, "it has no offsets, so name a topic with --topic");
    partitions_sort(&reset->set);
    reset->old_offsets = group_offsets_of(committed, &reset->set, &invocation->arena);
    return true;
}

static bool look_up(const struct reset *reset, int64_t timestamp, int64_t **offsets,
                    struct error *err)
{
    return partitions_list_offsets(reset->invocation->client, &reset->set, timestamp, INT_MAX,
                                   &reset->invocation->arena, offsets, err);
}

static bool shift(struct reset *reset, int64_t count, struct error *err)
{
    for (size_t i = 0; i < reset->set.count; i++) {
        struct partition_name name = reset->set.items[i];

        if (reset->old_offsets[i] == OFFSET_NONE)
            return fail(err, ERR_INVALID_REQUEST,
                        "it has no offset to shift in partition %d of topic '%.*s'", name.index,
                        SLICE_ARGS(name.topic));
        if (__builtin_add_overflow(reset->old_offsets[i], count, &reset->new_offsets[i]))
            reset->new_offsets[i] = INT64_MAX;
    }
    return true;
}

/* Where each is to go, without regard to the log's bounds. */
static bool aim(struct reset *reset, struct error *err)
{
    struct invocation *invocation = reset->invocation;

    if (invocation->given & OPTION(TO_DATETIME)) {
        if (!look_up(reset, invocation->numbers[OPTION_TO_DATETIME], &reset->new_offsets, err))
            return false;
        for (size_t i = 0; i < reset->set.count; i++)
            if (reset->new_offsets[i] == OFFSET_NONE)
                reset->new_offsets[i] = INT64_MAX; /* Every record is older. */
        return true;
    }
    reset->new_offsets = arena_array(&invocation->arena, reset->set.count, sizeof(int64_t));
    if (invocation->given & OPTION(SHIFT_BY))
        return shift(reset, invocation->numbers[OPTION_SHIFT_BY], err);

    int64_t offset = invocation->given & OPTION(TO_LATEST) ? INT64_MAX : 0;
    if (invocation->given & OPTION(TO_OFFSET))
        offset = invocation->numbers[OPTION_TO_OFFSET];
    for (size_t i = 0; i < reset->set.count; i++)
        reset->new_offsets[i] = offset;
    return true;
}

static bool plan(struct reset *reset, struct error *err)
{
    int64_t *starts, *ends;

    /* The ends come before the search by time, so that a record which arrives in between, and
     * which that search did not find, is not skipped. */
    if (!choose_partitions(reset, err) || !look_up(reset, TIMESTAMP_EARLIEST, &starts, err) ||
        !look_up(reset, TIMESTAMP_LATEST, &ends, err) || !aim(reset, err))
        return false;
    for (size_t i = 0; i < reset->set.count; i++)
        reset->new_offsets[i] = MAX(starts[i], MIN(reset->new_offsets[i], ends[i]));
    return true;
}

static struct verdict commit_verdict(const void *response)
{
    EACH(topic, ((const struct offset_commit_response *)response)->topics) {
        EACH(partition, topic->partitions) {
            int code = partition->error_code;

            /* What a commit from outside gets, when a member has joined since we looked. */
            if (code == ERR_UNKNOWN_MEMBER_ID || code == ERR_ILLEGAL_GENERATION ||
                code == ERR_REBALANCE_IN_PROGRESS)
                code = ERR_NON_EMPTY_GROUP;
            if (code != ERR_NONE)
                return (struct verdict){.code = code};
        }
    }
    return (struct verdict){0};
}

static bool commit(const struct reset *reset, struct error *err)
{
    const struct partition_set *set = &reset->set;
    struct arena *arena = &reset->invocation->arena;
    struct offset_commit_request *request = MESSAGE_NEW(arena, offset_commit_request);
    struct offset_commit_partition *partitions =
        MESSAGE_LIST(arena, offset_commit_partition, set->count).items;
    struct question question = {.route = TO_COORDINATOR,
                                .group = reset->group,
                                .api = API_OFFSET_COMMIT,
                                .request = request,
                                .verdict = commit_verdict};

    for (size_t i = 0; i < set->count; i++) {
        partitions[i].index = set->items[i].index;
        partitions[i].offset = reset->new_offsets[i];
    }
    request->group_id = reset->group;
    request->topics.items = MESSAGE_LIST(arena, offset_commit_topic, set->count).items;
    request->topics.count = 0;
    for (size_t first = 0, run; first < set->count; first += run) {
        run = partitions_run_length(set, first);
        request->topics.items[request->topics.count++] =
            (struct offset_commit_topic){set->items[first].topic, {&partitions[first], run}};
    }
    return client_ask(reset->invocation->client, &question, err) != NULL;
}

static bool reset_group(struct invocation *invocation, struct slice name, json_t *rows,
                        struct error *err)
{
    const struct described_group *group =
        group_ask_state(invocation->client, name, &(int32_t){0}, err);
    struct reset reset = {.invocation = invocation, .group = name};
    bool execute = invocation->given & OPTION(EXECUTE);

    if (group == NULL)
        return false;
    if (group->members.count > 0)
        return fail(err, ERR_NON_EMPTY_GROUP, "it has members");
    if (slice_is(group->state, GROUP_STATE_ABSENT) && (invocation->given & OPTION(ALL_TOPICS)))
        return fail(err, ERR_GROUP_ID_NOT_FOUND, "it does not exist");

    bool ok = plan(&reset, err) && (!execute || commit(&reset, err));
    for (size_t i = 0; ok && i < reset.set.count; i++)
        json_array_append_new(rows,
                              json_pack("{so so si so so sb}", "group", output_name(name), "topic",
                                        output_name(reset.set.items[i].topic), "partition",
                                        reset.set.items[i].index, "old_offset",
                                        output_count(reset.old_offsets[i]), "new_offset",
                                        output_count(reset.new_offsets[i]), "applied", execute));
    VEC_FREE(reset.set);
    return ok;
}

bool run_groups_reset_offsets(struct invocation *invocation, struct error *err)
{
    json_t *rows = json_array();
    bool ok = groups_each(invocation, reset_group, rows, err);

    output_rows(invocation->given & OPTION(JSON), rows,
                COLUMNS("group", "topic", "partition", "old_offset", "new_offset", "applied"));
    if (ok && !(invocation->given & (OPTION(EXECUTE) | OPTION(JSON))))
        puts("\nThis is a preview. Add --execute to apply it.");
    return ok;
}

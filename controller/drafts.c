/* Builds drafts, and takes the calls that ask for them from admission to their answer. */
#include "controller/drafts.h"

#include "common/base/endian.h"
#include "controller/placement.h"

enum {
    /* Bounds the memory, and the time on the control thread, that one request can take. */
    REQUEST_PARTITIONS_MAX = 100000,
    REQUEST_REPLICAS_MAX = 1000000,
};

bool draft_reserve(struct draft *draft, const struct topic *topic, size_t total,
                   size_t replication_factor, struct budget *budget, struct error *err)
{
    /* A factor over the limit is refused later, with a better sentence. */
    size_t replicas = total * MIN(replication_factor, REPLICAS_MAX);

    if (total > TOPIC_PARTITIONS_MAX)
        return fail(err, ERR_INVALID_PARTITIONS, "Number of partitions must be at most %d.",
                    TOPIC_PARTITIONS_MAX);
    /* Partitions that exist count too, since they are encoded and written again. */
    if (total > budget->partitions || replicas > budget->replicas)
        return fail(err, ERR_POLICY_VIOLATION,
                    "The topics of one request may have at most %d partitions and %d replicas.",
                    REQUEST_PARTITIONS_MAX, REQUEST_REPLICAS_MAX);
    budget->partitions -= total;
    budget->replicas -= replicas;

    draft->znode.partitions.items = arena_array(&draft->arena, total, sizeof(struct int32_list));
    draft->znode.partitions.count = total;
    if (topic != NULL)
        EACH(partition, topic->partitions)
            draft->znode.partitions.items[draft->kept++] = (*partition)->replicas;
    return true;
}

static struct placement_broker describe_broker(const struct broker *broker,
                                               const struct draft *draft)
{
    struct placement_broker out = {.id = broker->id,
                                   .rack = broker->znode.rack,
                                   .leaders = broker->leaders,
                                   .replicas = broker->replicas};

    for (size_t i = 0; i < draft->kept; i++) {
        struct int32_list replicas = draft->znode.partitions.items[i];
        out.topic_leaders += replicas.items[0] == broker->id;
        EACH(id, replicas)
            out.topic_replicas += *id == broker->id;
    }
    return out;
}

bool draft_place(struct machine *machine, struct draft *draft, int32_t replication_factor,
                 struct error *err)
{
    struct placement_broker *brokers =
        arena_array(&draft->arena, HASH_COUNT(machine->brokers), sizeof *brokers);
    size_t live = 0;

    for (const struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next)
        if (broker->live && !broker->leaving)
            brokers[live++] = describe_broker(broker, draft);
    if ((size_t)replication_factor > live)
        return fail(err, ERR_INVALID_REPLICATION_FACTOR,
                    "Replication factor: %d larger than available brokers: %zu.",
                    replication_factor, live);
    if (replication_factor > REPLICAS_MAX)
        return fail(err, ERR_INVALID_REPLICATION_FACTOR, "Replication factor must be at most %d.",
                    REPLICAS_MAX);

    struct uuid chance = machine->spec.random_id(machine->spec.context);
    struct topic_znode added = placement_assign(
        brokers, live, draft->znode.partitions.count - draft->kept, (size_t)replication_factor,
        (uint64_t)load_be64(chance.bytes), &draft->arena);
    for (size_t i = 0; i < added.partitions.count; i++)
        draft->znode.partitions.items[draft->kept + i] = added.partitions.items[i];
    return true;
}

void draft_assign(struct draft *draft, size_t partition, struct int32_list replicas)
{
    draft->znode.partitions.items[partition] = (struct int32_list){
        arena_memdup(&draft->arena, replicas.items, replicas.count * sizeof(int32_t)),
        replicas.count};
}

bool draft_encode(struct draft *draft, struct uuid id, struct error *err)
{
    draft->znode.id = id;
    draft->data = topic_znode_encode(&draft->znode, &draft->arena);
    if (draft->data.len + draft->config_data.len > TOPIC_MAX_BYTES)
        return fail(err, ERR_INVALID_PARTITIONS,
                    "The topic would take %zu bytes in ZooKeeper, and the limit is %d; use fewer "
                    "partitions or replicas.",
                    draft->data.len + draft->config_data.len, TOPIC_MAX_BYTES);
    return true;
}

static void draft_free(struct draft *draft)
{
    arena_free(&draft->arena);
    free(draft);
}

static void count_new_replicas(struct machine *machine, const struct draft *draft, bool add)
{
    for (size_t i = draft->kept; i < draft->znode.partitions.count; i++)
        brokers_count_replicas(machine, draft->znode.partitions.items[i], add);
}

static void fail_topic(struct call *call, size_t index, enum error_code code, const char *message)
{
    call->failed[index] = true;
    call->drafter->set_error(call->outer, index, code, message);
}

void draft_end(struct machine *machine, struct topic *topic, const struct error *err)
{
    struct draft *draft = topic->draft;

    if (draft->call != NULL) {
        draft->call->drafts--;
        if (err != NULL)
            fail_topic(draft->call, draft->index, err->code, err->message);
    }
    count_new_replicas(machine, draft, false);
    topic->draft = NULL;
    draft_free(draft);
}

static bool holds_new_partitions(const struct topic_znode *znode, const struct draft *draft)
{
    if (znode->partitions.count < draft->znode.partitions.count)
        return false;
    for (size_t i = draft->kept; i < draft->znode.partitions.count; i++)
        if (!replica_list_equal(znode->partitions.items[i], draft->znode.partitions.items[i]))
            return false;
    return true;
}

void draft_judge(struct machine *machine, struct topic *topic, const struct topic_znode *stored)
{
    const struct draft *draft = topic->draft;
    struct error err;

    if (draft->kept == 0) {
        error_set(&err, ERR_TOPIC_ALREADY_EXISTS, "Topic '%.*s' already exists.",
                  SLICE_ARGS(topic->name));
        draft_end(machine, topic,
                  stored != NULL && uuid_equal(stored->id, draft->znode.id) ? NULL : &err);
    } else if (stored != NULL && stored->partitions.count > draft->kept) {
        error_set(&err, ERR_INVALID_PARTITIONS,
                  "Topic was given %zu partitions by someone else in the meantime.",
                  stored->partitions.count);
        draft_end(machine, topic, holds_new_partitions(stored, draft) ? NULL : &err);
    }
}

static const struct drafter *drafter_find(enum api_key api)
{
    if (api == API_CREATE_TOPICS)
        return &create_topics_drafter;
    return api == API_CREATE_PARTITIONS ? &create_partitions_drafter : NULL;
}

void drafts_open(struct call *call)
{
    call->drafter = drafter_find(call->outer->api);
    if (call->drafter != NULL)
        call->terms = call->drafter->terms(call->outer);
}

void drafts_refuse(struct controller_call *call, enum error_code code)
{
    const struct drafter *drafter = drafter_find(call->api);

    INVARIANT(drafter != NULL);
    drafter->respond(call);
    for (size_t i = 0; i < drafter->terms(call).topics; i++)
        drafter->set_error(call, i, code, NULL);
}

void drafts_abandon(struct machine *machine, struct call *call, enum error_code code)
{
    for (size_t i = 0; i < call->terms.topics; i++) {
        if (call->failed[i])
            continue;
        struct topic *topic = topic_find(machine, call->drafter->name(call->outer, i));
        if (topic != NULL && topic->draft != NULL && topic->draft->call == call)
            topic->draft->call = NULL;
        fail_topic(call, i, code, NULL);
    }
}

static void admit_topic(struct machine *machine, struct call *call, size_t index,
                        struct budget *budget)
{
    struct draft *draft = xcalloc(1, sizeof *draft);
    struct error err;

    if (!call->drafter->write(machine, call->outer, index, budget, draft, &err))
        fail_topic(call, index, err.code, err.message);
    if (call->failed[index] || call->terms.validate_only) {
        draft_free(draft);
        return;
    }
    draft->call = call;
    draft->index = index;
    call->drafts++;
    /* Counted from now, so that the next topic is placed around this one. */
    count_new_replicas(machine, draft, true);
    struct topic *topic = topic_get(machine, call->drafter->name(call->outer, index));
    topic->draft = draft;
    topic_mark_stale(machine, topic);
}

struct mention {
    struct slice name;
    size_t index;
};

static int compare_mentions(const void *left, const void *right)
{
    const struct mention *a = left, *b = right;

    return slice_compare(a->name, b->name);
}

static void refuse_duplicates(struct call *call)
{
    size_t count = call->terms.topics;
    struct mention *sorted = arena_array(call->outer->arena, count, sizeof *sorted);

    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct mention){call->drafter->name(call->outer, i), i};
    qsort(sorted, count, sizeof *sorted, compare_mentions);
    for (size_t i = 0; i < count; i++)
        if ((i > 0 && slice_equal(sorted[i - 1].name, sorted[i].name)) ||
            (i + 1 < count && slice_equal(sorted[i].name, sorted[i + 1].name)))
            fail_topic(call, sorted[i].index, ERR_INVALID_REQUEST,
                       call->drafter->duplicate_message);
}

static void admit(struct machine *machine, struct call *call)
{
    struct budget budget = {REQUEST_PARTITIONS_MAX, REQUEST_REPLICAS_MAX};

    call->admitted = true;
    call->failed = arena_array(call->outer->arena, call->terms.topics, sizeof *call->failed);
    call->drafter->respond(call->outer);
    refuse_duplicates(call);
    for (size_t i = 0; i < call->terms.topics; i++)
        if (!call->failed[i])
            admit_topic(machine, call, i, &budget);
    if (call->drafts == 0)
        call_answer(machine, call);
}

static bool must_wait(const struct machine *machine, const struct call *call)
{
    for (size_t i = 0; i < call->terms.topics && call->drafter->builds_on_topic; i++) {
        const struct topic *topic = topic_find(machine, call->drafter->name(call->outer, i));
        if (topic != NULL && topic->draft != NULL)
            return true;
    }
    return false;
}

void drafts_admit(struct machine *machine)
{
    struct call *call, *next;

    DL_FOREACH_SAFE(machine->calls, call, next)
        if (call->drafter != NULL && !call->admitted && !must_wait(machine, call))
            admit(machine, call);
}

void drafts_review(struct machine *machine)
{
    uint64_t applied_seq = channels_applied_seq(machine);
    struct call *call, *next;

    DL_FOREACH_SAFE(machine->calls, call, next) {
        if (!call->admitted || call->drafts > 0)
            continue;
        if (call->awaited_seq == 0 && machine_settled(machine))
            call->awaited_seq = machine->seq;
        /* Kafka's way to say that a topic is stored, to one who would not wait for more. */
        if (call->terms.timeout_ms <= 0)
            call_refuse(machine, call, ERR_REQUEST_TIMED_OUT);
        else if (call->awaited_seq != 0 && applied_seq >= call->awaited_seq)
            call_answer(machine, call);
    }
}

/* CreateTopics: checks each topic, and drafts it with its settings. */
#include "common/base/topic_name.h"
#include "common/config/describe.h"
#include "controller/drafts.h"

enum {
    USE_DEFAULT = -1
};

static struct draft_terms terms(const struct controller_call *call)
{
    const struct create_topics_request *request = call->request;

    return (struct draft_terms){request->topics.count, request->timeout_ms, request->validate_only};
}

static struct slice topic_name(const struct controller_call *call, size_t index)
{
    const struct create_topics_request *request = call->request;

    return request->topics.items[index].name;
}

static void set_error(struct controller_call *call, size_t index, enum error_code code,
                      const char *message)
{
    struct create_topics_response *response = call->response;
    struct create_topics_result *result = &response->topics.items[index];

    *result = *MESSAGE_NEW(call->arena, create_topics_result);
    result->name = topic_name(call, index);
    result->error_code = (int16_t)code;
    result->error_message = arena_copy(call->arena, slice_of(message));
    result->configs = MESSAGE_LIST(call->arena, create_topics_config_result, 0);
}

static void respond(struct controller_call *call)
{
    struct create_topics_response *response = MESSAGE_NEW(call->arena, create_topics_response);

    response->topics = MESSAGE_LIST(call->arena, create_topics_result, terms(call).topics);
    for (size_t i = 0; i < response->topics.count; i++) {
        response->topics.items[i].name = topic_name(call, i);
        response->topics.items[i].error_message = (struct slice){0};
    }
    call->response = response;
}

static bool check_name(const struct machine *machine, struct slice name, struct error *err)
{
    if (slice_is(name, "__cluster_metadata"))
        return fail(err, ERR_INVALID_REQUEST,
                    "Creation of internal topic __cluster_metadata is prohibited.");
    if (!topic_name_check(name, err))
        return false;
    if (topic_exists(topic_find(machine, name)))
        return fail(err, ERR_TOPIC_ALREADY_EXISTS, "Topic '%.*s' already exists.",
                    SLICE_ARGS(name));
    const struct topic *other = topic_find_colliding(machine, name);
    if (topic_exists(other))
        return fail(err, ERR_INVALID_TOPIC_EXCEPTION,
                    "Topic '%.*s' collides with existing topics: %.*s", SLICE_ARGS(name),
                    SLICE_ARGS(other->name));
    return true;
}

static bool assign_as_told(const struct create_topics_topic *asked, struct budget *budget,
                           struct draft *draft, struct error *err)
{
    size_t count = asked->assignments.count;
    size_t replication_factor = asked->assignments.items[0].broker_ids.count;

    if (asked->num_partitions != USE_DEFAULT || asked->replication_factor != USE_DEFAULT)
        return fail(err, ERR_INVALID_REQUEST,
                    "Both numPartitions or replicationFactor and replicasAssignments were set. "
                    "Both cannot be used at the same time.");
    if (!draft_reserve(draft, NULL, count, replication_factor, budget, err))
        return false;
    EACH(assignment, asked->assignments) {
        struct int32_list ids = assignment->broker_ids;
        int32_t index = assignment->index;
        if (ids.count != replication_factor)
            return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT,
                        "All partitions should have the same number of replicas");
        if (!replica_list_check(ids, err))
            return false;
        if (index < 0 || (size_t)index >= count ||
            draft->znode.partitions.items[index].items != NULL)
            return fail(err, ERR_INVALID_REPLICA_ASSIGNMENT,
                        "partitions should be a consecutive 0-based integer sequence");
        draft_assign(draft, (size_t)index, ids);
    }
    return true;
}

static bool assign_evenly(struct machine *machine, const struct create_topics_topic *asked,
                          struct budget *budget, struct draft *draft, struct error *err)
{
    const struct config *config = machine->spec.config;
    int32_t partitions =
        asked->num_partitions == USE_DEFAULT ? config->num_partitions : asked->num_partitions;
    int32_t factor = asked->replication_factor == USE_DEFAULT ? config->default_replication_factor
                                                              : asked->replication_factor;

    if (partitions <= 0)
        return fail(err, ERR_INVALID_PARTITIONS, "Number of partitions must be larger than 0.");
    if (factor <= 0)
        return fail(err, ERR_INVALID_REPLICATION_FACTOR,
                    "Replication factor must be larger than 0.");
    /* A factor that is too large is to be refused as that, and not as over the budget. */
    size_t replicas = MIN((size_t)factor, HASH_COUNT(machine->brokers));
    return draft_reserve(draft, NULL, (size_t)partitions, replicas, budget, err) &&
           draft_place(machine, draft, factor, err);
}

static bool apply_configs(const struct machine *machine, const struct create_topics_topic *asked,
                          struct overrides *overrides, struct draft *draft, struct error *err)
{
    EACH(entry, asked->configs) {
        if (entry->value.data == NULL)
            return fail(err, ERR_INVALID_CONFIG, "Null value not supported for topic configs: %.*s",
                        SLICE_ARGS(entry->name));
        if (!dynamic_check(SCOPE_TOPIC, entry->name, entry->value, err))
            return false;
        overrides_set(overrides, entry->name, entry->value);
    }
    struct topic_config config = layers_resolve(&(struct layers){
        .topic = overrides, .cluster = &machine->defaults.overrides, .file = machine->spec.config});
    if (!topic_config_check(&config, err))
        return false;
    draft->config_data = settings_znode_encode(overrides, &draft->arena);
    return true;
}

struct listing {
    VEC(struct create_topics_config_result) configs;
    struct arena *arena;
};

static void list_config(void *context, const struct description *description)
{
    struct listing *listing = context;

    VEC_PUSH(listing->configs, (struct create_topics_config_result){
                                   .name = slice_of(description->name),
                                   .value = arena_copy(listing->arena, description->value),
                                   .config_source = (int8_t)description->source});
}

static struct create_topics_config_result_list describe_configs(const struct machine *machine,
                                                                const struct overrides *overrides,
                                                                struct arena *arena)
{
    struct listing listing = {.arena = arena};

    describe_topic_settings(&(struct layers){.topic = overrides,
                                             .cluster = &machine->defaults.overrides,
                                             .file = machine->spec.config},
                            arena, list_config, &listing);
    struct create_topics_config_result_list list = {
        arena_memdup(arena, listing.configs.items, listing.configs.count * sizeof *list.items),
        listing.configs.count};
    VEC_FREE(listing.configs);
    return list;
}

static bool write_draft(struct machine *machine, struct controller_call *call, size_t index,
                        struct budget *budget, struct draft *draft, struct error *err)
{
    const struct create_topics_request *request = call->request;
    const struct create_topics_topic *asked = &request->topics.items[index];
    struct create_topics_response *response = call->response;
    struct create_topics_result *result = &response->topics.items[index];
    struct overrides overrides = {0};

    bool ok = check_name(machine, asked->name, err) &&
              (asked->assignments.count > 0 ? assign_as_told(asked, budget, draft, err)
                                            : assign_evenly(machine, asked, budget, draft, err)) &&
              apply_configs(machine, asked, &overrides, draft, err) &&
              draft_encode(draft, machine->spec.random_id(machine->spec.context), err);
    if (ok)
        result->configs = describe_configs(machine, &overrides, call->arena);
    overrides_free(&overrides);
    if (!ok)
        return false;
    result->num_partitions = (int32_t)draft->znode.partitions.count;
    result->replication_factor = (int16_t)draft->znode.partitions.items[0].count;
    if (!request->validate_only)
        result->topic_id = draft->znode.id;
    return true;
}

const struct drafter create_topics_drafter = {
    .terms = terms,
    .name = topic_name,
    .respond = respond,
    .set_error = set_error,
    .write = write_draft,
    .duplicate_message = "Found multiple entries for this topic.",
};

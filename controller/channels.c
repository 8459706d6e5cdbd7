/* Works out the next request for each broker, and takes in its response.
 *
 * Nothing is sent until the machine is settled. So a topic appears with all its partitions, and a
 * lossy broker's first request proves that it has left every set that it was in.
 *
 * Nor is anything sent to a new registration before a fenced write has succeeded. A broker that has
 * restarted remembers no epoch, so it would obey a controller that has yet to learn that it is
 * deposed: forget its loss, or cut its log to match that of a former leader. */
#include "controller/state.h"

enum {
    LEADER_AND_ISR_VERSION = 7,
    UPDATE_METADATA_VERSION = 8,
    STOP_REPLICA_VERSION = 4,
    LIST_OFFSETS_VERSION = 9,
    RETRY_MS = 100,
    ASK_AGAIN_MS = 1000,
};

static replica_set bit_of(const struct partition *partition, const struct broker *broker)
{
    return replica_bit(replica_place(partition->replicas, broker->id));
}

static size_t count_live(const struct machine *machine)
{
    size_t count = 0;

    for (const struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next)
        count += broker->live;
    return count;
}

static struct update_metadata_broker_list describe_brokers(struct machine *machine)
{
    struct arena *arena = &machine->request_arena;
    struct update_metadata_broker_list list =
        MESSAGE_LIST(arena, update_metadata_broker, count_live(machine));
    struct update_metadata_broker *out = list.items;

    for (const struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next) {
        if (!broker->live)
            continue;
        out->id = broker->id;
        out->rack = slice_of(broker->znode.rack);
        out->endpoints =
            MESSAGE_LIST(arena, update_metadata_endpoint, broker->znode.endpoints.count);
        for (size_t i = 0; i < out->endpoints.count; i++) {
            const struct broker_endpoint *endpoint = &broker->znode.endpoints.items[i];
            out->endpoints.items[i] = (struct update_metadata_endpoint){
                .port = endpoint->port,
                .host = slice_of(endpoint->host),
                .listener = slice_of(endpoint->listener),
                .security_protocol = endpoint->security_protocol,
            };
        }
        out++;
    }
    return list;
}

static struct update_metadata_partition describe_partition(struct machine *machine,
                                                           const struct partition *partition)
{
    struct arena *arena = &machine->request_arena;
    replica_set all = replica_set_of(partition->replicas, partition->replicas);

    return (struct update_metadata_partition){
        .index = partition->index,
        .controller_epoch = partition->controller_epoch,
        .leader = partition_leader_id(partition, &partition->state),
        .leader_epoch = partition->state.leader_epoch,
        .isr = replica_set_ids(partition->replicas, partition->state.isr, arena),
        .partition_epoch = partition->partition_epoch,
        .replicas = partition->replicas,
        .offline_replicas =
            replica_set_ids(partition->replicas, all & ~partition_live(machine, partition), arena),
    };
}

/* A namesake displaces a deleted topic by its id, and must not be taken for it. */
static bool must_announce(const struct machine *machine, const struct tombstone *tombstone,
                          const struct broker *broker)
{
    return tombstone->seq > broker->channel.metadata_seq &&
           topic_partition(topic_find(machine, tombstone->znode.topic), 0) == NULL;
}

static struct update_metadata_topic describe_deleted(const struct tombstone *tombstone,
                                                     struct arena *arena)
{
    struct update_metadata_topic topic = {
        .name = tombstone->znode.topic,
        .topic_id = tombstone->id,
        .partitions =
            MESSAGE_LIST(arena, update_metadata_partition, (size_t)tombstone->znode.partitions),
    };

    for (int32_t i = 0; i < tombstone->znode.partitions; i++)
        topic.partitions.items[i] = (struct update_metadata_partition){
            .index = i, .leader = LEADER_DURING_DELETE, .leader_epoch = LEADER_DURING_DELETE};
    return topic;
}

/* A full update drops the topics that it does not name, so it names those that cannot be read. */
static void name_unreadable(const struct machine *machine, struct update_metadata_topic_list *list)
{
    for (const struct topic *topic = machine->topics; topic != NULL; topic = topic->by_name.next) {
        const struct partition *first = topic_partition(topic, 0);
        if ((topic->stored || topic->parked) && !topic->deleting &&
            (first == NULL || !first->known))
            list->items[list->count++] = (struct update_metadata_topic){.name = topic->name};
    }
}

static const void *update_metadata(struct machine *machine, const struct broker *broker)
{
    struct arena *arena = &machine->request_arena;
    struct selection changed = select_changed(machine, broker->channel.metadata_seq, NULL, broker);
    struct update_metadata_request *request = MESSAGE_NEW(arena, update_metadata_request);
    /* A Java broker takes a full update only from KRaft, and would forget the ids left out. */
    bool full = broker->channel.metadata_seq == 0 && !broker->znode.java;
    size_t at = 0;

    request->controller_id = machine->spec.broker_id;
    request->controller_epoch = machine->spec.epoch;
    request->broker_epoch = broker->epoch;
    request->serial = ++machine->serial;
    request->live_brokers = describe_brokers(machine);
    request->topics = MESSAGE_LIST(arena, update_metadata_topic,
                                   changed.topic_count + HASH_COUNT(machine->graves.tombstones) +
                                       (full ? HASH_CNT(by_name, machine->topics) : 0));
    request->topics.count = 0;
    if (full) {
        request->type = UPDATE_TYPE_FULL;
        name_unreadable(machine, &request->topics);
    }
    for (const struct tombstone *dead = machine->graves.tombstones; dead; dead = dead->hh.next)
        if (must_announce(machine, dead, broker))
            request->topics.items[request->topics.count++] = describe_deleted(dead, arena);
    while (at < changed.count) {
        struct update_metadata_topic *topic = &request->topics.items[request->topics.count++];
        size_t count = selection_run(&changed, at);
        topic->name = changed.items[at]->topic->name;
        topic->topic_id = changed.items[at]->topic->id;
        topic->partitions = MESSAGE_LIST(arena, update_metadata_partition, count);
        EACH(out, topic->partitions)
            *out = describe_partition(machine, changed.items[at++]);
    }
    return request;
}

/* A parked topic's state may be one that its restarted leader must not take up again. */
static bool has_news_for(const struct partition *partition, const struct broker *broker)
{
    return partition->elected_seq > broker->channel.leaders_seq &&
           partition->state.leader_epoch >= 0 && !partition->topic->parked &&
           (bit_of(partition, broker) & ~partition->failed) != 0;
}

/* Whether nothing is expected of this replica. That lets a broker with an unreadable directory make
 * a log that it cannot find, and one with a damaged log cut it. */
static bool counts_as_new(const struct partition *partition, const struct broker *broker,
                          struct int32_list adding)
{
    const struct leadership *state = &partition->state;
    replica_set bit = bit_of(partition, broker);
    bool just_placed = partition->placed_seq > broker->live_seq;

    if ((state->isr | state->elr) & bit)
        return just_placed && state->leader_epoch == 0 && partition->partition_epoch == 0;
    if (partition->damaged & bit)
        return (partition->excused & bit) != 0;
    return just_placed && replica_place(adding, broker->id) != NO_REPLICA;
}

static struct leader_and_isr_partition describe_leadership(const struct partition *partition,
                                                           const struct broker *broker,
                                                           struct arena *arena)
{
    struct assignment assignment = partition_assignment(partition);
    /* Also those that an abandoned target added: the minimum is capped without them. */
    struct int32_list adding =
        ids_minus(partition->replicas, assignment_origin(&assignment), arena);

    return (struct leader_and_isr_partition){
        .index = partition->index,
        .controller_epoch = partition->controller_epoch,
        .leader = partition_leader_id(partition, &partition->state),
        .leader_epoch = partition->state.leader_epoch,
        .isr = replica_set_ids(partition->replicas, partition->state.isr, arena),
        .partition_epoch = partition->partition_epoch,
        .replicas = partition->replicas,
        .adding_replicas = adding,
        .removing_replicas = assignment_describe(&assignment, arena).removing,
        .is_new = counts_as_new(partition, broker, adding),
        .leader_recovery_state = (int8_t)partition->state.recovering,
        .min_isr = partition->state.min_isr,
    };
}

/* NULL if there is nothing to tell. */
static const void *leader_and_isr(struct machine *machine, const struct broker *broker)
{
    struct arena *arena = &machine->request_arena;
    struct selection changed =
        select_changed(machine, broker->channel.leaders_seq, has_news_for, broker);
    size_t at = 0;

    if (changed.count == 0)
        return NULL;
    struct leader_and_isr_request *request = MESSAGE_NEW(arena, leader_and_isr_request);
    request->controller_id = machine->spec.broker_id;
    request->controller_epoch = machine->spec.epoch;
    request->broker_epoch = broker->epoch;
    request->serial = ++machine->serial;
    request->topics = MESSAGE_LIST(arena, leader_and_isr_topic, changed.topic_count);
    EACH(topic, request->topics) {
        size_t count = selection_run(&changed, at);
        topic->name = changed.items[at]->topic->name;
        topic->topic_id = changed.items[at]->topic->id;
        topic->partitions = MESSAGE_LIST(arena, leader_and_isr_partition, count);
        EACH(out, topic->partitions)
            *out = describe_leadership(changed.items[at++], broker, arena);
    }
    request->live_leaders = MESSAGE_LIST(arena, leader_and_isr_live_leader, count_live(machine));
    struct leader_and_isr_live_leader *out = request->live_leaders.items;
    for (const struct broker *other = machine->brokers; other != NULL; other = other->hh.next)
        if (other->live)
            *out++ = (struct leader_and_isr_live_leader){other->id, slice_of(other->endpoint->host),
                                                         other->endpoint->port};
    return request;
}

static bool waits_for(const struct partition *partition, const struct broker *broker)
{
    return (partition->ask & bit_of(partition, broker)) != 0 && !partition->topic->parked;
}

/* NULL if there is nothing to ask. */
static const void *list_offsets(struct machine *machine, const struct broker *broker)
{
    struct arena *arena = &machine->request_arena;
    struct selection waiting = select_changed(machine, 0, waits_for, broker);
    size_t at = 0;

    if (waiting.count == 0)
        return NULL;
    struct list_offsets_request *request = MESSAGE_NEW(arena, list_offsets_request);
    request->replica_id = REPLICA_ID_INSPECTOR;
    request->topics = MESSAGE_LIST(arena, list_offsets_topic, waiting.topic_count);
    EACH(topic, request->topics) {
        size_t count = selection_run(&waiting, at);
        topic->name = waiting.items[at]->topic->name;
        topic->partitions = MESSAGE_LIST(arena, list_offsets_partition, count);
        EACH(out, topic->partitions) {
            out->index = waiting.items[at++]->index;
            out->timestamp = TIMESTAMP_LATEST;
        }
    }
    return request;
}

/* A settled machine has recorded every loss, except in the topics that it has set aside. */
static bool loss_unrecorded(const struct machine *machine, const struct broker *broker)
{
    if (machine->unpark_at_ms == NEVER || !broker->znode.lossy)
        return false;
    for (const struct topic *topic = machine->topics; topic != NULL; topic = topic->by_name.next) {
        for (size_t i = 0; topic->parked && i < topic->partitions.count; i++) {
            const struct partition *partition = topic->partitions.items[i];
            replica_set bit = bit_of(partition, broker);
            if (bit != 0 && (!partition->known || (partition->lost & bit) != 0))
                return true;
        }
    }
    return false;
}

static bool choose_request(struct machine *machine, struct broker *broker, struct effect *effect)
{
    struct channel *channel = &broker->channel;

    if (channel->ask_again)
        channel->leaders_seq = 0;
    channel->ask_again = false;
    if (channel->erased_seq < machine->seq) {
        *effect = (struct effect){.api = API_STOP_REPLICA,
                                  .version = STOP_REPLICA_VERSION,
                                  .request = erasures_request(machine, broker)};
        if (effect->request != NULL)
            return true;
        channel->erased_seq = machine->seq;
    }
    /* Leaders take office before clients are sent to them, unless the broker first needs the
     * address of a newcomer, or the metadata has already waited its turn. */
    bool metadata_first = channel->metadata_seq < MAX(machine->joined_seq, channel->leaders_seq);
    if (!metadata_first && channel->leaders_seq < machine->seq) {
        *effect = (struct effect){.api = API_LEADER_AND_ISR,
                                  .version = LEADER_AND_ISR_VERSION,
                                  .request = leader_and_isr(machine, broker)};
        if (effect->request != NULL)
            return true;
        channel->leaders_seq = machine->seq;
    }
    if (channel->metadata_seq < machine->seq) {
        *effect = (struct effect){.api = API_UPDATE_METADATA,
                                  .version = UPDATE_METADATA_VERSION,
                                  .request = update_metadata(machine, broker)};
        return true;
    }
    /* By now it knows that those partitions have no leader, so their logs stand still. */
    if (machine->now_ms < channel->ask_at_ms)
        return false;
    *effect = (struct effect){.api = API_LIST_OFFSETS,
                              .version = LIST_OFFSETS_VERSION,
                              .request = list_offsets(machine, broker)};
    channel->ask_at_ms = effect->request != NULL ? machine->now_ms + ASK_AGAIN_MS : NEVER;
    return effect->request != NULL;
}

bool channels_next_effect(struct machine *machine, struct effect *effect)
{
    for (struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next) {
        struct channel *channel = &broker->channel;
        if (broker->hang_up) {
            broker->hang_up = false;
            *effect = (struct effect){.kind = EFFECT_HANG_UP, .broker_id = broker->id};
            return true;
        }
        if (!broker->live || !channel->vouched || channel->busy ||
            machine->now_ms < channel->retry_at_ms || !machine_settled(machine) ||
            loss_unrecorded(machine, broker) || !choose_request(machine, broker, effect))
            continue;
        effect->kind = EFFECT_SEND;
        effect->broker_id = broker->id;
        effect->host = broker->endpoint->host;
        effect->port = broker->endpoint->port;
        channel->busy = true;
        channel->sent_api = effect->api;
        channel->sent_seq = machine->seq;
        return true;
    }
    return false;
}

static bool means_no_log(int code, const struct partition *partition)
{
    /* Kafka asks for the right to describe the topic, which brokers need for nothing else. That
     * must not hold up a topic that a Java broker has just created. */
    if (code == ERR_TOPIC_AUTHORIZATION_FAILED)
        return partition->doubted && !partition->inherited;
    /* Any replica answers an inspector, so the second too means that there is none. */
    return code == ERR_UNKNOWN_TOPIC_OR_PARTITION || code == ERR_NOT_LEADER_OR_FOLLOWER;
}

static void note_log_ends(struct machine *machine, const struct broker *broker,
                          const struct list_offsets_response *response)
{
    EACH(topic_result, response->topics) {
        const struct topic *topic = topic_find(machine, topic_result->name);
        EACH(result, topic_result->partitions) {
            struct partition *partition = topic_partition(topic, result->index);
            if (partition == NULL || !waits_for(partition, broker))
                continue;
            bool no_log = means_no_log(result->error_code, partition);
            if (result->error_code != ERR_NONE && !no_log)
                continue;
            if (partition->log_ends == NULL)
                partition->log_ends = xcalloc(partition->replicas.count, sizeof(struct log_end));
            partition->log_ends[replica_place(partition->replicas, broker->id)] = (struct log_end){
                broker->epoch, no_log ? -1 : result->leader_epoch, no_log ? -1 : result->offset};
            partition_mark_dirty(machine, partition);
        }
    }
}

/* A Java broker reports an offline directory only beside each of its partitions. */
static int erasure_error(const struct stop_replica_response *response)
{
    EACH(result, response->partitions)
        if (response->error_code == ERR_NONE && result->error_code == ERR_KAFKA_STORAGE_ERROR)
            return ERR_KAFKA_STORAGE_ERROR;
    return response->error_code;
}

/* Returns the error that spoilt the whole request, if any. */
static int take_response(struct machine *machine, struct broker *broker, const void *response)
{
    struct channel *channel = &broker->channel;
    int code = ERR_NONE;

    if (channel->sent_api == API_LIST_OFFSETS) {
        note_log_ends(machine, broker, response);
    } else if (channel->sent_api == API_STOP_REPLICA) {
        code = erasure_error(response);
        if (code == ERR_NONE)
            erasures_confirmed(machine, broker);
        /* With a directory offline it has erased what it could, and is told again on its return. */
        if (code == ERR_KAFKA_STORAGE_ERROR) {
            channel->erased_seq = channel->sent_seq;
            code = ERR_NONE;
        }
    } else if (channel->sent_api == API_UPDATE_METADATA) {
        code = ((const struct update_metadata_response *)response)->error_code;
        if (code == ERR_NONE)
            channel->metadata_seq = channel->sent_seq;
    } else {
        code = ((const struct leader_and_isr_response *)response)->error_code;
        if (code == ERR_NONE)
            channel->leaders_seq = channel->sent_seq;
        if (channel->withheld)
            channel->erased_seq = 0;
        disks_take_answers(machine, broker, response);
    }
    return code;
}

void channel_response(struct machine *machine, struct broker *broker, const void *response,
                      const char *problem)
{
    struct channel *channel = &broker->channel;

    channel->busy = false;
    if (response != NULL) {
        int code = take_response(machine, broker, response);
        problem = code != ERR_NONE ? error_name(code) : NULL;
    }
    if (problem != NULL && !channel->failing)
        SAY_WARN(machine, "%s to broker %d failed, and will be repeated: %s",
                 api_find(channel->sent_api)->name, broker->id, problem);
    channel->failing = problem != NULL;
    if (channel->failing)
        channel->retry_at_ms = machine->now_ms + RETRY_MS;
}

bool channels_vouched(const struct machine *machine)
{
    for (const struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next)
        if (broker->live && !broker->channel.vouched)
            return false;
    return true;
}

void channels_vouch(struct machine *machine)
{
    for (struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next)
        broker->channel.vouched = true;
}

uint64_t channels_applied_seq(const struct machine *machine)
{
    uint64_t seq = machine->seq;

    for (const struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next)
        if (broker->live)
            seq = MIN(seq, MIN(broker->channel.metadata_seq, broker->channel.leaders_seq));
    return seq;
}

struct progress machine_progress(const struct machine *machine)
{
    /* Brokers hear nothing while it loads, and everything in their first update. */
    if (!machine->loaded)
        return (struct progress){.decided_seq = MAX(machine->seq, 1)};
    return (struct progress){machine->seq, channels_applied_seq(machine)};
}

int64_t channels_wake_at_ms(const struct machine *machine)
{
    int64_t wake_at_ms = NEVER;

    for (const struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next) {
        const struct channel *channel = &broker->channel;
        if (broker->live && channel->retry_at_ms > machine->now_ms)
            wake_at_ms = MIN(wake_at_ms, channel->retry_at_ms);
        else if (broker->live && channel->ask_at_ms > machine->now_ms)
            wake_at_ms = MIN(wake_at_ms, channel->ask_at_ms);
    }
    return wake_at_ms;
}

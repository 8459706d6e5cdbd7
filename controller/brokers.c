/* Follows /brokers/ids: who is live, under which epoch, and who may have lost data. */
#include "common/zk/paths.h"
#include "controller/state.h"

#include <inttypes.h>

struct broker *broker_live(const struct machine *machine, int32_t id)
{
    struct broker *broker;

    HASH_FIND(hh, machine->brokers, &id, sizeof id, broker);
    return broker != NULL && broker->live ? broker : NULL;
}

struct broker *broker_staying(const struct machine *machine, int32_t id)
{
    struct broker *broker = broker_live(machine, id);

    return broker != NULL && !broker->leaving ? broker : NULL;
}

static struct broker *broker_get(struct machine *machine, int32_t id)
{
    struct broker *broker;

    HASH_FIND(hh, machine->brokers, &id, sizeof id, broker);
    if (broker == NULL) {
        broker = xcalloc(1, sizeof *broker);
        broker->id = id;
        HASH_ADD(hh, machine->brokers, id, sizeof id, broker);
    }
    return broker;
}

void brokers_count_replicas(struct machine *machine, struct int32_list replicas, bool add)
{
    for (size_t i = 0; i < replicas.count; i++) {
        struct broker *broker = broker_get(machine, replicas.items[i]);
        broker->replicas = add ? broker->replicas + 1 : broker->replicas - 1;
        if (i == 0)
            broker->leaders = add ? broker->leaders + 1 : broker->leaders - 1;
    }
}

void brokers_free(struct machine *machine)
{
    struct broker *broker = machine->brokers;

    HASH_CLEAR(hh, machine->brokers);
    while (broker != NULL) {
        struct broker *next = broker->hh.next;
        arena_free(&broker->arena);
        free(broker);
        broker = next;
    }
}

/* Starts a broker's life afresh, or ends it. */
static void set_liveness(struct machine *machine, struct broker *broker, bool live)
{
    broker->hang_up |= broker->live;
    broker->live = live;
    broker->leaving = false;
    broker->channel = (struct channel){.ask_at_ms = NEVER};
    broker->live_seq = ++machine->seq;
    for (struct topic *topic = machine->topics; topic != NULL; topic = topic->by_name.next) {
        EACH(at, topic->partitions) {
            struct partition *partition = *at;
            replica_set bit = replica_bit(replica_place(partition->replicas, broker->id));
            if ((live || broker->znode.java) && partition_narrow(machine, partition))
                partition_mark_dirty(machine, partition);
            if (bit == 0 || !partition->known)
                continue;
            partition->failed &= ~bit;
            partition->usurped &= ~bit;
            partition->full &= ~bit;
            partition->damaged &= ~bit;
            partition->excused &= ~bit;
            if (live && (broker->znode.lossy || broker->znode.java))
                partition->lost |= bit;
            partition_mark_dirty(machine, partition);
            partition_publish(machine, partition, false); /* Its offline replicas have changed. */
        }
    }
}

void broker_leave(struct machine *machine, struct broker *broker)
{
    if (broker->leaving)
        return;
    SAY_INFO(machine, "broker %d is shutting down", broker->id);
    broker->leaving = true;
    EACH_PARTITION(partition, machine)
        if (replica_place((*partition)->replicas, broker->id) != NO_REPLICA)
            partition_mark_dirty(machine, *partition);
}

static void remove_broker(struct machine *machine, struct broker *broker)
{
    if (!broker->live)
        return;
    SAY_INFO(machine, "broker %d is gone", broker->id);
    set_liveness(machine, broker, false);
}

static const struct broker_endpoint *find_endpoint(struct broker_znode *znode, const char *listener,
                                                   struct error *err)
{
    EACH(endpoint, znode->endpoints)
        if (strcmp(endpoint->listener, listener) == 0)
            return endpoint;
    error_set(err, ERR_LISTENER_NOT_FOUND, "it has no endpoint for the inter-broker listener %s",
              listener);
    return NULL;
}

static void read_registration(struct machine *machine, struct broker *broker,
                              const struct znode *node)
{
    bool same_life = broker->live && broker->epoch == node->created_zxid;
    bool was_java = broker->znode.java;
    const struct broker_endpoint *endpoint = NULL;
    struct broker_znode znode;
    struct arena arena = {0};
    struct error err;

    broker->seen_zxid = node->modified_zxid;
    if (broker_znode_decode(node->data, &arena, &znode, &err))
        endpoint = find_endpoint(&znode, machine->spec.config->inter_broker_listener, &err);
    if (endpoint == NULL) {
        edit_reject(machine, EDIT_UNDONE, path_broker(&arena, broker->id),
                    "ignoring " PATH_BROKERS "/%d: %s", broker->id, err.message);
        arena_free(&arena);
        if (!same_life)
            remove_broker(machine, broker);
        return;
    }
    arena_free(&broker->arena);
    broker->arena = arena;
    broker->znode = znode;
    broker->endpoint = endpoint;
    broker->epoch = node->created_zxid;
    if (!same_life) {
        SAY_INFO(machine, "broker %d is %s at %s:%d with epoch %" PRId64 "%s", broker->id,
                 broker->live ? "back" : "live", endpoint->host, endpoint->port, broker->epoch,
                 znode.lossy && broker->replicas > 0 ? ", and may have lost data" : "");
        set_liveness(machine, broker, true);
    }
    if (znode.java && !was_java)
        java_arrives(machine, broker);
    if (znode.stopping)
        broker_leave(machine, broker);
    machine->joined_seq = ++machine->seq;
}

static void on_registrations(struct machine *machine, const struct znode *nodes)
{
    for (struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next) {
        const struct znode *node = broker->listed ? nodes++ : NULL;
        if (node == NULL || node->status == ZK_NO_NODE)
            remove_broker(machine, broker);
        else if (node->status != ZK_OK)
            SAY_WARN(machine, "cannot read " PATH_BROKERS "/%d: %s", broker->id,
                     zk_status_text(node->status));
        else if (node->modified_zxid != broker->seen_zxid)
            read_registration(machine, broker, node);
    }
}

static void on_listing(struct machine *machine, const struct znode *node)
{
    if (!listing_usable(machine, PATH_BROKERS, node)) {
        machine->brokers_stale = true;
        return;
    }
    for (struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next)
        broker->listed = false;
    edit_forgive(machine, PATH_BROKERS);
    EACH(name, node->children) {
        int32_t id;
        if (path_number(*name, &id))
            broker_get(machine, id)->listed = true;
        else
            edit_reject(machine, EDIT_STANDS, PATH_BROKERS,
                        "ignoring " PATH_BROKERS "/%s: that is not a broker id", *name);
    }
    machine->brokers_listed = true;
}

bool plan_broker_reads(struct machine *machine)
{
    if (machine->brokers_listed) {
        machine->brokers_listed = false;
        for (struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next)
            if (broker->listed)
                step_read(machine, path_broker(&machine->step.arena, broker->id), false, true);
        machine->step.read_done = on_registrations;
    } else if (machine->brokers_stale) {
        machine->brokers_stale = false;
        step_read(machine, PATH_BROKERS, true, true);
        machine->step.read_done = on_listing;
    }
    return machine->step.read_done != NULL;
}

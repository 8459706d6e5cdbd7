/* registration.c - Keeps a broker's znode. Stands in for broker/server/registration.c. */
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"
#include "tests/sim/broker.h"
#include "tests/sim/txn.h"

#include <inttypes.h>

struct registration {
    struct broker *broker;
    struct scope *scope;
    const char *path;
    bool registered;
    bool busy;
    bool look_again;
    struct broker_znode encoded; /* What `value` says. */
    struct slice value;
};

static void look(struct registration *registration);

static struct slice current_value(struct registration *registration)
{
    const struct broker *broker = registration->broker;
    struct broker_znode *znode = &registration->encoded;

    if (registration->value.data != NULL && znode->lossy == broker->lossy &&
        znode->stopping == broker->live.stopping)
        return registration->value;
    *znode = (struct broker_znode){
        .endpoints = {NEW(struct broker_endpoint, "PLAINTEXT", "sim", broker->id, 0), 1},
        .lossy = broker->lossy,
        .stopping = broker->live.stopping};
    INVARIANT(broker_znode_encode(znode, 0, &sim.arena, &registration->value, &(struct error){0}));
    return registration->value;
}

static void gain(struct registration *registration, int64_t epoch)
{
    struct broker *broker = registration->broker;

    TRACE("is registered with epoch %" PRId64, epoch);
    tally(TALLY_REGISTRATION);
    registration->registered = true;
    broker->live.epoch = epoch;
    fence_registered(&broker->live.fence, epoch);
    office_open(broker);
}

static void lose(void *context)
{
    struct registration *registration = context;
    struct broker *broker = registration->broker;

    if (!registration->registered)
        return;
    TRACE("finds its registration gone");
    registration->registered = false;
    fence_unregistered(&broker->live.fence);
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (copy_leads(broker->copies[slot]))
            copy_stop(broker->copies[slot]);
    shard_review(broker);
    txn_shard_review(broker);
    office_close(broker);
    look(registration);
}

static void on_written(void *context, struct zk_outcome outcome)
{
    struct registration *registration = context;

    (void)outcome;
    registration->busy = false;
    look(registration);
}

static void on_looked(void *context, const struct znode *self)
{
    struct registration *registration = context;
    struct broker *broker = registration->broker;
    bool ours = self->owner == session_id(broker->live.session);

    if (registration->registered && (!ours || self->created_zxid != broker->live.epoch)) {
        registration->busy = false;
        lose(registration);
        return;
    }
    if (ours && !registration->registered)
        gain(registration, self->created_zxid);

    struct slice value = current_value(registration);
    const struct zk_op set = {ZK_SET, registration->path, value, self->version};
    const struct zk_op replace[] = {{ZK_DELETE, registration->path, {0}, self->version},
                                    {ZK_CREATE_EPHEMERAL, registration->path, value, 0}};
    size_t first = self->status == ZK_OK ? 0 : 1;

    if (!ours) {
        scope_write(registration->scope, replace + first, ARRAY_LEN(replace) - first, on_written);
    } else if (!slice_equal(value, self->data)) {
        scope_write(registration->scope, &set, 1, on_written);
    } else {
        registration->busy = false;
        if (registration->look_again)
            look(registration);
    }
}

static void look(struct registration *registration)
{
    registration->look_again = registration->busy;
    if (registration->busy)
        return;
    registration->busy = true;
    scope_read(registration->scope, &(struct zk_read){registration->path, .watch = true}, 1,
               on_looked);
}

static void on_changed(void *context, const char *path)
{
    struct registration *registration = context;

    if (concerns(path, registration->path))
        look(registration);
}

void registration_begin(struct broker *broker)
{
    struct registration *registration =
        NEW(struct registration, broker, .path = path_broker(&sim.arena, broker->id));

    registration->scope =
        scope_open((struct scope){broker->live.session, registration, on_changed, .expired = lose});
    broker->live.registration = registration;
}

void registration_review(struct broker *broker)
{
    look(broker->live.registration);
}

bool registration_stands(const struct broker *broker)
{
    return broker->host->up && broker->live.registration->registered;
}

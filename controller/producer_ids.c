/* AllocateProducerIds. A block is handed out only when its write is known to have succeeded; after
 * any doubt the znode is read again, and a block may go unused. */
#include "common/zk/paths.h"
#include "controller/state.h"

enum {
    BLOCK_SIZE = 1000
};

static void refuse(struct machine *machine, enum zk_status status)
{
    SAY_WARN(machine, "the controller cannot use " PATH_PRODUCER_IDS ": %s",
             zk_status_text(status));
    call_refuse(machine, machine->step.call, ERR_UNKNOWN_SERVER_ERROR);
}

/* Each block took a write, and a restore starts them at a block for each millisecond on the clock.
 * So this is past them all, whatever the znode holds. */
static int64_t past_every_block(const struct znode *node)
{
    return (node->modified_at_ms + node->version) * BLOCK_SIZE;
}

static void on_read(struct machine *machine, const struct znode *node)
{
    bool written = node->version > 0 || node->data.len > 0;
    int64_t next = 0;
    struct error err;

    if (node->status != ZK_OK && node->status != ZK_NO_NODE) {
        refuse(machine, node->status);
        return;
    }
    if (written && !producer_ids_decode(node->data, &next, &err)) {
        SAY_WARN(machine, "replacing " PATH_PRODUCER_IDS ": %s", err.message);
        next = past_every_block(node);
    }
    machine->producer_ids.known = true;
    machine->producer_ids.stored = node->status == ZK_OK;
    machine->producer_ids.version = node->version;
    machine->producer_ids.next = MAX(machine->producer_ids.next, next);
}

static void on_written(struct machine *machine, struct zk_outcome outcome)
{
    struct call *call = machine->step.call;

    if (outcome.status != ZK_OK) {
        machine->producer_ids.known = false;
        if (outcome.status == ZK_DENIED || outcome.status == ZK_REFUSED)
            refuse(machine, outcome.status);
        return;
    }
    struct allocate_producer_ids_response *response =
        MESSAGE_NEW(call->outer->arena, allocate_producer_ids_response);
    response->producer_id_start = machine->producer_ids.next;
    response->producer_id_len = BLOCK_SIZE;
    call->outer->response = response;
    call_answer(machine, call);
    machine->producer_ids.next += BLOCK_SIZE;
    machine->producer_ids.version = outcome.version;
    machine->producer_ids.stored = true;
}

bool plan_producer_ids(struct machine *machine)
{
    struct step *step = &machine->step;
    struct call *call;

    while ((call = call_first(machine, API_ALLOCATE_PRODUCER_IDS)) != NULL) {
        const struct allocate_producer_ids_request *request = call->outer->request;
        const struct broker *sender = broker_live(machine, request->broker_id);
        if (sender == NULL || sender->epoch != request->broker_epoch) {
            call_refuse(machine, call,
                        sender == NULL ? ERR_BROKER_ID_NOT_REGISTERED : ERR_STALE_BROKER_EPOCH);
            continue;
        }
        step->call = call;
        if (!machine->producer_ids.known) {
            step_read(machine, PATH_PRODUCER_IDS, false, false);
            step->read_done = on_read;
            return true;
        }
        int64_t first = machine->producer_ids.next;
        struct slice data =
            producer_ids_encode(sender->id, first, first + BLOCK_SIZE - 1, &step->arena);
        step_write(machine, NULL,
                   (struct zk_op){machine->producer_ids.stored ? ZK_SET : ZK_CREATE,
                                  PATH_PRODUCER_IDS, data, machine->producer_ids.version});
        step->write_done = on_written;
        return true;
    }
    return false;
}

/* Remembers for the diagnosis what the machine's picture does not show: the edits that it has
 * refused, and its unclean elections. */
#include "common/base/metrics.h"
#include "controller/state.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    COMPLAINTS_MAX = 100, /* Of each kind, in each list. The log has the rest. */
    MESSAGE_MAX_BYTES = 1000,
};

static struct complaint *find(const complaint_list *list, enum alert_kind kind,
                              struct slice subject)
{
    EACH(complaint, *list)
        if (complaint->kind == kind && slice_is(subject, complaint->subject))
            return complaint;
    return NULL;
}

static void put(struct machine *machine, complaint_list *list, enum alert_kind kind,
                struct slice subject, const char *message)
{
    struct complaint *known = find(list, kind, subject);
    size_t alike = 0;

    machine->complaints.changes++;
    if (known != NULL) {
        free(known->message);
        known->message = xstrdup(message);
        return;
    }
    EACH(complaint, *list)
        alike += complaint->kind == kind;
    if (alike < COMPLAINTS_MAX)
        VEC_PUSH(*list, (struct complaint){kind, slice_dup(subject), xstrdup(message)});
}

void edit_reject(struct machine *machine, enum edit_fate fate, const char *path, const char *format,
                 ...)
{
    char message[MESSAGE_MAX_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    SAY_WARN(machine, "%s", message);
    put(machine, fate == EDIT_STANDS ? &machine->complaints.standing : &machine->complaints.past,
        ALERT_REJECTED_EDIT, slice_of(path), message);
}

void edit_forgive(struct machine *machine, const char *path)
{
    complaint_list *list = &machine->complaints.standing;
    struct complaint *complaint = find(list, ALERT_REJECTED_EDIT, slice_of(path));

    if (complaint == NULL)
        return;
    free(complaint->subject);
    free(complaint->message);
    *complaint = list->items[--list->count];
    machine->complaints.changes++;
}

void election_note(struct machine *machine, const struct partition *partition, int32_t leader)
{
    const struct leadership *was = &partition->state, *now = &partition->proposal;
    char message[MESSAGE_MAX_BYTES];

    if (was->leader_epoch < 0 || leader == NO_BROKER ||
        leader == partition_leader_id(partition, was))
        return;
    metric_add(METRIC_LEADER_ELECTIONS, 1);
    /* A leader that had yet to recover may also be followed by one of its own ISR. */
    if (!now->recovering ||
        ((was->isr | was->elr) & replica_bit(replica_place(partition->replicas, leader))) != 0)
        return;
    metric_add(METRIC_UNCLEAN_ELECTIONS, 1);
    snprintf(message, sizeof message,
             "broker %d was elected to lead %.*s-%d though it was not in sync, so committed "
             "records may be lost",
             leader, SLICE_ARGS(partition->topic->name), partition->index);
    put(machine, &machine->complaints.past, ALERT_UNCLEAN_ELECTION, partition->topic->name,
        message);
}

void complaint_list_free(complaint_list *list)
{
    EACH(complaint, *list) {
        free(complaint->subject);
        free(complaint->message);
    }
    VEC_FREE(*list);
}

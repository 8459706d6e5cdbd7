/* Looks over the machine's picture for problems. Nothing here is on the way to a decision. */
#include "controller/diagnosis.h"

#include "common/base/buffer.h"
#include "controller/state.h"

enum {
    NAMED_MAX = 10 /* Partitions, or brokers, in one message. */
};

struct ailment {
    enum alert_kind kind;
    const char *words;
};

static const struct ailment ailments[] = {
    {ALERT_OFFLINE, "no leader"},
    {ALERT_BELOW_MINIMUM, "too few replicas in sync to commit a write"},
    {ALERT_UNDER_REPLICATED, "a replica out of sync"},
};

struct patient {
    const struct topic *topic;
    size_t counts[ARRAY_LEN(ailments)];
};

/* A replica that a move is still adding is not yet owed. */
static struct int32_list owed_replicas(const struct partition *partition)
{
    return partition_moving(partition) ? assignment_origin(partition->moved) : partition->replicas;
}

static bool suffers(const struct partition *partition, enum alert_kind kind)
{
    const struct leadership *state = &partition->state;

    if (!partition->known)
        return false;
    if (state->leader == NO_REPLICA)
        return kind == ALERT_OFFLINE;
    if (kind == ALERT_BELOW_MINIMUM)
        return replica_set_size(state->isr) < state->min_isr;
    return kind == ALERT_UNDER_REPLICATED &&
           (size_t)replica_set_size(state->isr) < owed_replicas(partition).count;
}

static int compare_ids(const void *left, const void *right)
{
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;

    return (a > b) - (a < b);
}

/* The brokers that it waits for: with no leader those that are down, else those out of sync. */
static void add_absentees(const struct machine *machine, const struct partition *partition,
                          struct int32_list *absent)
{
    replica_set present = partition->state.leader == NO_REPLICA ? partition_live(machine, partition)
                                                                : partition->state.isr;

    for (size_t i = 0; i < partition->replicas.count && absent->count < NAMED_MAX; i++) {
        int32_t id = partition->replicas.items[i];

        if (!(present & replica_bit((int)i)) && replica_place(*absent, id) == NO_REPLICA)
            absent->items[absent->count++] = id;
    }
}

static struct slice describe(const struct machine *machine, const struct topic *topic,
                             const struct ailment *ailment, size_t count, struct arena *arena)
{
    int32_t indexes[NAMED_MAX], ids[NAMED_MAX];
    struct int32_list named = {indexes, 0}, absent = {ids, 0};
    struct buffer text = {0};

    EACH(at, topic->partitions) {
        if (!suffers(*at, ailment->kind))
            continue;
        if (named.count < NAMED_MAX)
            indexes[named.count++] = (*at)->index;
        add_absentees(machine, *at, &absent);
    }
    qsort(ids, absent.count, sizeof *ids, compare_ids);
    buffer_printf(&text, "topic %.*s has %s in partition%s %s", SLICE_ARGS(topic->name),
                  ailment->words, count > 1 ? "s" : "", ids_format(named, arena));
    if (count > named.count)
        buffer_printf(&text, " and %zu more", count - named.count);
    if (absent.count > 0)
        buffer_printf(&text, "; waiting for broker%s %s", absent.count > 1 ? "s" : "",
                      ids_format(absent, arena));

    struct slice message = arena_copy(arena, buffer_slice(&text));
    buffer_free(&text);
    return message;
}

static int compare_patients(const void *left, const void *right)
{
    return slice_compare(((const struct patient *)left)->topic->name,
                         ((const struct patient *)right)->topic->name);
}

static void examine_topics(const struct machine *machine, struct health *health,
                           struct alert_pile *pile)
{
    size_t *const totals[ARRAY_LEN(ailments)] = {&health->offline, &health->below_minimum,
                                                 &health->under_replicated};
    VEC(struct patient) patients = {0};

    for (const struct topic *topic = machine->topics; topic != NULL; topic = topic->by_name.next) {
        struct patient patient = {.topic = topic};
        bool ill = false;

        health->topics += topic->partitions.count > 0;
        health->partitions += topic->partitions.count;
        for (size_t i = 0; i < ARRAY_LEN(ailments); i++) {
            EACH(at, topic->partitions)
                patient.counts[i] += suffers(*at, ailments[i].kind);
            *totals[i] += patient.counts[i];
            ill |= patient.counts[i] > 0;
        }
        if (ill)
            VEC_PUSH(patients, patient);
    }
    /* So that every controller shows the same ones, if there are too many. */
    if (patients.count > 0)
        qsort(patients.items, patients.count, sizeof *patients.items, compare_patients);
    EACH(patient, patients)
        for (size_t i = 0; i < ARRAY_LEN(ailments); i++)
            if (patient->counts[i] > 0 && alert_pile_admits(pile, ailments[i].kind))
                alert_pile_add(pile, ailments[i].kind, patient->topic->name,
                               describe(machine, patient->topic, &ailments[i], patient->counts[i],
                                        pile->arena));
    VEC_FREE(patients);
}

static void examine_brokers(const struct machine *machine, struct health *health,
                            struct alert_pile *pile)
{
    struct int32_list *live = &health->brokers;

    live->items = arena_array(pile->arena, HASH_COUNT(machine->brokers), sizeof *live->items);
    for (const struct broker *broker = machine->brokers; broker != NULL; broker = broker->hh.next) {
        if (broker->live)
            live->items[live->count++] = broker->id;
        else if (broker->replicas > 0 && alert_pile_admits(pile, ALERT_BROKER_LOST))
            alert_pile_add(pile, ALERT_BROKER_LOST, arena_printf(pile->arena, "%d", broker->id),
                           arena_printf(pile->arena, "broker %d is down, and has %zu replica%s",
                                        broker->id, broker->replicas,
                                        broker->replicas > 1 ? "s" : ""));
    }
    qsort(live->items, live->count, sizeof *live->items, compare_ids);
}

static void pile_up(const complaint_list *complaints, struct alert_pile *pile)
{
    EACH(complaint, *complaints)
        if (alert_pile_admits(pile, complaint->kind))
            alert_pile_add(pile, complaint->kind, slice_of(complaint->subject),
                           slice_of(complaint->message));
}

bool machine_diagnose(struct machine *machine, struct diagnosis *last)
{
    uint64_t changes = machine->seq + machine->complaints.changes;

    if (!machine_settled(machine) ||
        (last->epoch == machine->spec.epoch && last->changes == changes))
        return false;
    arena_free(&last->arena);
    *last = (struct diagnosis){.epoch = machine->spec.epoch,
                               .epoch_version = machine->spec.epoch_version,
                               .changes = changes,
                               .health.controller_id = machine->spec.broker_id};

    struct alert_pile problems = {.by = ALERT_BY_CONTROLLER, .arena = &last->arena};
    struct alert_pile incidents = problems;
    examine_brokers(machine, &last->health, &problems);
    examine_topics(machine, &last->health, &problems);
    pile_up(&machine->complaints.standing, &problems);
    pile_up(&machine->complaints.past, &incidents);
    complaint_list_free(&machine->complaints.past);
    last->problems = alert_pile_finish(&problems);
    last->incidents = alert_pile_finish(&incidents);
    return true;
}

#include "controller/assignment.h"

struct int32_list ids_copy(struct int32_list ids, struct arena *arena)
{
    return ids_minus(ids, (struct int32_list){0}, arena);
}

static void append_missing(struct int32_list *out, struct int32_list from, struct int32_list except)
{
    EACH(id, from)
        if (replica_place(except, *id) == NO_REPLICA)
            out->items[out->count++] = *id;
}

struct int32_list ids_minus(struct int32_list ids, struct int32_list others, struct arena *arena)
{
    struct int32_list out = {arena_array(arena, ids.count, sizeof(int32_t)), 0};

    append_missing(&out, ids, others);
    return out;
}

struct int32_list ids_union(struct int32_list ids, struct int32_list others, struct arena *arena)
{
    struct int32_list out = {arena_array(arena, ids.count + others.count, sizeof(int32_t)), 0};

    append_missing(&out, ids, (struct int32_list){0});
    append_missing(&out, others, ids);
    return out;
}

const char *ids_format(struct int32_list ids, struct arena *arena)
{
    struct slice text = SLICE_EMPTY;

    EACH(id, ids)
        text = arena_printf(arena, "%.*s%s%d", SLICE_ARGS(text), text.len > 0 ? "," : "", *id);
    return (const char *)text.data;
}

bool ids_remove(struct int32_list *ids, int32_t id)
{
    int place = replica_place(*ids, id);

    if (place == NO_REPLICA)
        return false;
    memmove(&ids->items[place], &ids->items[place + 1], (--ids->count - (size_t)place) * sizeof id);
    return true;
}

replica_set replica_set_move(replica_set set, struct int32_list from, struct int32_list to)
{
    replica_set moved = 0;

    for (size_t i = 0; i < from.count; i++)
        if (set & replica_bit((int)i))
            moved |= replica_bit(replica_place(to, from.items[i]));
    return moved;
}

struct leadership leadership_move(const struct leadership *state, struct int32_list from,
                                  struct int32_list to)
{
    struct leadership moved = *state;

    if (state->leader != NO_REPLICA)
        moved.leader = replica_place(to, from.items[state->leader]);
    moved.isr = replica_set_move(state->isr, from, to);
    moved.elr = replica_set_move(state->elr, from, to);
    moved.lossy = replica_set_move(state->lossy, from, to);
    return moved;
}

struct int32_list assignment_origin(const struct assignment *assignment)
{
    return assignment_moving(assignment) ? assignment->origin : assignment->replicas;
}

struct replica_move assignment_describe(const struct assignment *assignment, struct arena *arena)
{
    if (!assignment_moving(assignment))
        return (struct replica_move){0};
    return (struct replica_move){ids_minus(assignment->target, assignment->origin, arena),
                                 ids_minus(assignment->replicas, assignment->target, arena)};
}

struct assignment assignment_from(struct int32_list replicas, struct replica_move move,
                                  struct arena *arena)
{
    struct assignment moving = {.replicas = replicas,
                                .origin = ids_minus(replicas, move.adding, arena),
                                .target = ids_minus(replicas, move.removing, arena)};
    bool moves = moving.origin.count < replicas.count || moving.target.count < replicas.count;

    return moves && moving.origin.count > 0 && moving.target.count > 0
               ? moving
               : (struct assignment){.replicas = replicas};
}

struct assignment *assignment_copy(const struct assignment *assignment, struct arena *arena)
{
    struct assignment *copy = arena_alloc(arena, sizeof *copy);

    *copy = (struct assignment){
        .replicas = ids_copy(assignment->replicas, arena),
        .origin = ids_copy(assignment->origin, arena),
        .target = ids_copy(assignment->target, arena),
        .retired = ids_copy(assignment->retired, arena),
        .passed_over = ids_copy(assignment->passed_over, arena),
    };
    return copy;
}

static bool may_complete(const struct assignment *now, struct int32_list target,
                         const struct leadership *state, replica_set staying,
                         int min_insync_replicas)
{
    replica_set in_target = replica_set_of(now->replicas, target);
    replica_set in_origin = replica_set_of(now->replicas, assignment_origin(now));
    replica_set kept = state->isr & in_target;

    if (state->leader_epoch < 0)
        return true; /* It has never had a leader, so there is no data. */
    if (replica_set_size(in_target) < (int)target.count || (in_target & ~in_origin & ~kept) != 0)
        return false;
    if (state->leader == NO_REPLICA)
        return (state->isr | state->elr | state->lossy) ==
               ((state->isr | state->elr | state->lossy) & in_target);
    if ((kept & (staying | replica_bit(state->leader))) == 0)
        return false;

    /* A replica that both lists share need not be in sync, or a dead one would block every move.
     * But no fewer copies are left than there were, and writes that work go on working. */
    replica_set holders = state->isr | state->elr;
    int copies = MIN((int)target.count, replica_set_size(holders & in_origin));
    int minimum = MIN(min_insync_replicas, (int)target.count);
    if (replica_set_size(state->isr) < state->min_isr)
        minimum = MIN(minimum, replica_set_size(state->isr));
    return replica_set_size(holders & in_target) >= copies && replica_set_size(kept) >= minimum;
}

struct assignment assignment_advance(const struct assignment *now, struct int32_list target,
                                     const struct leadership *state, replica_set staying,
                                     int min_insync_replicas, struct arena *arena)
{
    struct assignment next = {.replicas = target, .passed_over = now->passed_over};

    if (!may_complete(now, target, state, staying, min_insync_replicas)) {
        /* What an abandoned target added goes at once, unless it has come to hold what counts. */
        replica_set needed = state->isr | state->elr | state->lossy;
        next.origin = assignment_origin(now);
        next.target = target;
        next.replicas = ids_union(ids_union(target, next.origin, arena),
                                  replica_set_ids(now->replicas, needed, arena), arena);
    }
    next.retired = ids_minus(ids_union(now->retired, now->replicas, arena), next.replicas, arena);
    return next;
}

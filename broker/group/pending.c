/* pending.c - The offsets of transactions that have yet to end.
 *
 * Of two records for one partition, the later in the log wins, whichever marker comes first. That
 * is the one that compaction keeps, so a successor loads the same.
 */
#include "broker/group/state.h"

struct pending *pending_new(struct group *group, int64_t producer_id)
{
    struct pending *pending = xmalloc(sizeof *pending);

    *pending = (struct pending){.group = group, .producer_id = producer_id};
    DL_APPEND(group->pendings, pending);
    return pending;
}

void pending_discard(struct pending *pending)
{
    if (pending == NULL)
        return;
    DL_DELETE(pending->group->pendings, pending);
    offsets_free(&pending->offsets);
    free(pending);
}

void pending_store(struct coordinator *c, struct group *group, int64_t producer_id,
                   struct slice topic, int32_t partition, const struct offset_record *value)
{
    struct pending *pending = group->pendings;

    while (pending != NULL && !(pending->logged && pending->producer_id == producer_id))
        pending = pending->next;
    if (pending == NULL) {
        pending = pending_new(group, producer_id);
        pending->logged = true;
        DL_APPEND2(c->pendings, pending, logged_prev, logged_next);
    }
    offset_put(&pending->offsets, topic, partition, value, ++group->offset_serial);
}

bool pending_covers(const struct group *group, struct slice topic, int32_t partition)
{
    for (const struct pending *each = group->pendings; each != NULL; each = each->next)
        if (offset_find(each->offsets, topic, partition) != NULL)
            return true;
    return false;
}

void pending_end(struct coordinator *c, struct pending *pending, bool commit)
{
    struct group *group = pending->group;

    INVARIANT(pending->logged);
    for (const struct offset *each = pending->offsets; commit && each; each = each->hh.next) {
        const struct offset *stored = offset_find(group->offsets, each->topic, each->partition);

        if (stored == NULL || stored->serial < each->serial)
            offset_put(&group->offsets, each->topic, each->partition, &each->value, each->serial);
    }
    DL_DELETE2(c->pendings, pending, logged_prev, logged_next);
    pending_discard(pending);
}

struct group *pending_end_next(struct coordinator *c, const struct marker *marker)
{
    struct pending *pending = c->pendings;

    while (pending != NULL && pending->producer_id != marker->producer_id)
        pending = pending->logged_next;
    if (pending == NULL)
        return NULL;

    struct group *group = pending->group;
    pending_end(c, pending, marker->commit);
    return group;
}

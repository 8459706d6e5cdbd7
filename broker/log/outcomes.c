#include "broker/log/outcomes.h"

#include "common/base/containers.h"

/* A producer with transactional batches since its last marker. */
struct unmarked {
    int64_t producer_id;
    UT_hash_handle hh;
};

static int compare_aborts(const void *left, const void *right)
{
    const struct abort *a = left, *b = right;

    if (a->producer_id != b->producer_id)
        return a->producer_id < b->producer_id ? -1 : 1;
    return (a->marker_offset > b->marker_offset) - (a->marker_offset < b->marker_offset);
}

struct outcomes outcomes_new(abort_list aborts)
{
    if (aborts.count > 0)
        qsort(aborts.items, aborts.count, sizeof *aborts.items, compare_aborts);
    return (struct outcomes){.aborts = aborts};
}

void outcomes_free(struct outcomes *outcomes)
{
    struct unmarked *each = outcomes->unmarked;

    HASH_CLEAR(hh, outcomes->unmarked);
    while (each != NULL) {
        struct unmarked *next = each->hh.next;

        free(each);
        each = next;
    }
    VEC_FREE(outcomes->aborts);
}

const struct abort *outcomes_find_abort(const struct outcomes *outcomes, const struct batch *batch)
{
    struct abort key = {.producer_id = batch->producer_id, .marker_offset = batch->base_offset};
    size_t low = 0;
    size_t high = outcomes->aborts.count;

    if (!(batch->attributes & BATCH_TRANSACTIONAL))
        return NULL;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_aborts(&outcomes->aborts.items[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == outcomes->aborts.count)
        return NULL;

    const struct abort *next = &outcomes->aborts.items[low];
    return next->producer_id == batch->producer_id && next->first_offset < batch_end_offset(batch)
               ? next
               : NULL;
}

static struct unmarked *find_unmarked(const struct outcomes *outcomes, int64_t producer_id)
{
    struct unmarked *found;

    HASH_FIND(hh, outcomes->unmarked, &producer_id, sizeof producer_id, found);
    return found;
}

void outcomes_pass_records(struct outcomes *outcomes, const struct batch *batch)
{
    if (!(batch->attributes & BATCH_TRANSACTIONAL) || find_unmarked(outcomes, batch->producer_id))
        return;

    struct unmarked *added = xcalloc(1, sizeof *added);
    added->producer_id = batch->producer_id;
    HASH_ADD(hh, outcomes->unmarked, producer_id, sizeof added->producer_id, added);
}

bool outcomes_pass_marker(struct outcomes *outcomes, const struct batch *batch)
{
    struct unmarked *found = find_unmarked(outcomes, batch->producer_id);

    if (found == NULL)
        return false;
    HASH_DEL(outcomes->unmarked, found);
    free(found);
    return true;
}

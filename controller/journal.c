/* Orders the partitions by their last change, so that what a broker has yet to hear is quick to
 * find. */
#include "controller/state.h"

void partition_publish(struct machine *machine, struct partition *partition, bool elected)
{
    if (partition->changed_seq != 0)
        DL_DELETE(machine->journal, partition);
    DL_APPEND(machine->journal, partition);
    partition->changed_seq = ++machine->seq;
    if (elected)
        partition->elected_seq = machine->seq;
}

static int compare_partitions(const void *left, const void *right)
{
    const struct partition *a = *(struct partition *const *)left;
    const struct partition *b = *(struct partition *const *)right;

    if (a->topic != b->topic)
        return strcmp((const char *)a->topic->name.data, (const char *)b->topic->name.data);
    return a->index - b->index;
}

size_t selection_run(const struct selection *selection, size_t first)
{
    size_t end = first + 1;

    while (end < selection->count && selection->items[end]->topic == selection->items[first]->topic)
        end++;
    return end - first;
}

struct selection select_changed(struct machine *machine, uint64_t after_seq, selector *wanted,
                                const struct broker *broker)
{
    struct partition *first = NULL;
    struct selection selection = {0};
    size_t changed = 0;

    for (; first != machine->journal; changed++) {
        struct partition *earlier = (first != NULL ? first : machine->journal)->prev;
        if (earlier->changed_seq <= after_seq)
            break;
        first = earlier;
    }
    selection.items = arena_array(&machine->request_arena, changed, sizeof(struct partition *));
    for (struct partition *at = first; at != NULL; at = at->next)
        if (wanted == NULL || wanted(at, broker))
            selection.items[selection.count++] = at;
    qsort(selection.items, selection.count, sizeof(struct partition *), compare_partitions);
    for (size_t i = 0; i < selection.count; i += selection_run(&selection, i))
        selection.topic_count++;
    return selection;
}

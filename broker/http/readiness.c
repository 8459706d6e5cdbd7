#include "broker/http/readiness.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

static const char *const phase_reasons[] = {
    [PHASE_CONNECTING] = "starting: waiting for ZooKeeper",
    [PHASE_LOADING] = "starting: loading the logs",
    [PHASE_REGISTERING] = "starting: registering in ZooKeeper",
    [PHASE_SERVING] = "serving",
    [PHASE_STOPPING] = "stopping",
};

static PRINTF_LIKE(2) struct verdict say(bool yes, const char *format, ...)
{
    struct verdict verdict = {.yes = yes};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(verdict.reason, sizeof verdict.reason, format, arguments);
    va_end(arguments);
    return verdict;
}

struct verdict readiness_live(const struct readiness *readiness)
{
    if (readiness->stalled)
        return say(false, "a thread is stuck; the log names it");
    /* GCC 12 does not load a subscript atomically by itself. */
    return say(true, "%s", phase_reasons[atomic_load(&readiness->phase)]);
}

/* What keeps our replica, if there is one, from doing its part; or NULL. */
static const char *shortfall(const struct readiness *readiness, const struct cluster_topic *topic,
                             int32_t index)
{
    const struct cluster_partition *state = cluster_partition(topic, index);
    int32_t self = readiness->node->id;

    if (state == NULL || !cluster_ids_contain(state->replicas, self))
        return NULL;
    if (cluster_ids_contain(state->offline_replicas, self))
        return "is offline here";
    /* Its leader may be a broker that is not started until this one is ready. */
    if (state->leader == NO_BROKER)
        return NULL;
    if (!cluster_ids_contain(state->isr, self))
        return "is catching up";
    if (state->leader != self)
        return NULL;

    struct partition *partition = replicas_find(readiness->replicas, topic->name, index);
    bool leads = partition != NULL && partition_tenure(partition) != 0;
    partition_release(partition);
    return leads ? NULL : "has yet to take the lead";
}

static struct verdict judge(const struct readiness *readiness, const struct cluster *cluster,
                            int64_t epoch)
{
    struct verdict first = {0};
    size_t count = 0;

    /* An older snapshot may show us in ISRs that we have left since. */
    if (cluster->broker_epoch < epoch || cluster_broker(cluster, readiness->node->id) == NULL)
        return say(false, "waiting to hear from the controller");
    EACH(entry, cluster->topics) {
        const struct cluster_topic *topic = *entry;

        for (int32_t i = 0; i < (int32_t)topic->partitions.count; i++) {
            const char *trouble = shortfall(readiness, topic, i);

            if (trouble != NULL && count++ == 0)
                first = say(false, "%.*s-%d %s", SLICE_ARGS(topic->name), i, trouble);
        }
    }
    if (count > 0)
        return say(false, "%zu %s not in sync: %s", count,
                   count == 1 ? "replica is" : "replicas are", first.reason);
    return say(true, "ready");
}

struct verdict readiness_ready(struct readiness *readiness)
{
    enum phase phase = readiness->phase;

    if (phase != PHASE_SERVING)
        return say(false, "%s", phase_reasons[phase]);
    if (readiness->stalled)
        return readiness_live(readiness);
    if (!readiness->registered)
        return say(false, "its registration in ZooKeeper is lost");

    /* Otherwise a reassignment would take every broker out of service at once. */
    int64_t epoch = readiness->node->epoch;
    if (readiness->caught_up_epoch == epoch)
        return say(true, "ready");

    struct cluster *cluster = node_cluster(readiness->node);
    struct verdict verdict = judge(readiness, cluster, epoch);
    cluster_release(cluster);
    if (verdict.yes)
        readiness->caught_up_epoch = epoch;
    return verdict;
}

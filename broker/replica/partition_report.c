#include "broker/replica/partition_report.h"

#include "broker/metadata/alerts.h"
#include "broker/replica/partition_private.h"
#include "common/base/metrics.h"

#include <inttypes.h>

void partition_count_sent(struct partition *p, int32_t replica_id, size_t bytes)
{
    if (replica_id >= 0) {
        metric_add(METRIC_REPLICATION_BYTES_OUT, (int64_t)bytes);
        return;
    }
    metric_add(METRIC_BYTES_OUT, (int64_t)bytes);
    atomic_fetch_add_explicit(&p->bytes_out, (int64_t)bytes, memory_order_relaxed);
}

void partition_count_appended(struct partition *p, size_t bytes, int32_t records)
{
    metric_add(METRIC_BYTES_IN, (int64_t)bytes);
    metric_add(METRIC_RECORDS_IN, records);
    p->bytes_in += (int64_t)bytes;
    p->records_in += records;
}

void partition_count_isr_change(const struct partition *p, replica_set before)
{
    int change = __builtin_popcountll(p->replica.isr) - __builtin_popcountll(before);

    /* Only a leader has an ISR. */
    if (before != 0 && p->replica.isr != 0 && change != 0)
        metric_add(change < 0 ? METRIC_ISR_SHRINKS : METRIC_ISR_EXPANSIONS, abs(change));
}

void partition_show_damage(const struct partition *p)
{
    const struct node *node = p->store->node;
    char *name = xasprintf(PARTITION_FORMAT, PARTITION_ARGS(p));

    if (p->damaged && p->log != NULL)
        alerts_raise(node->alerts, ALERT_LOG_DAMAGED, slice_of(name),
                     "the log of %s on broker %d is damaged, and has yet to be mended from "
                     "another replica",
                     name, node->id);
    else
        alerts_clear(node->alerts, ALERT_LOG_DAMAGED, slice_of(name));
    free(name);
}

static void show_stuck(struct partition *p, const struct open_transaction *stuck)
{
    const struct node *node = p->store->node;
    char *name = xasprintf(PARTITION_FORMAT, PARTITION_ARGS(p));

    p->stuck_offset = stuck != NULL ? stuck->first_offset : -1;
    if (stuck != NULL)
        alerts_raise(node->alerts, ALERT_STUCK_TRANSACTION, slice_of(name),
                     "a transaction of producer %" PRId64 " has been open for over %d ms, and "
                     "keeps read_committed consumers of %s at offset %" PRId64,
                     stuck->producer_id, node->config->stuck_transaction_ms, name,
                     stuck->first_offset);
    else
        alerts_clear(node->alerts, ALERT_STUCK_TRANSACTION, slice_of(name));
    free(name);
}

int64_t partition_review_transactions(struct partition *p, int64_t now_ms)
{
    const struct open_transaction *oldest =
        p->replica.role == ROLE_LEADER ? log_oldest_transaction(p->log) : NULL;
    int64_t due_at_ms = NEVER;

    if (oldest != NULL) {
        int64_t wall_ms = clock_wall_ms();
        int64_t open_ms = wall_ms - MIN(MAX(oldest->opened_at_ms, 0), wall_ms);

        due_at_ms = now_ms + p->store->node->config->stuck_transaction_ms - open_ms;
    }

    const struct open_transaction *stuck = due_at_ms <= now_ms ? oldest : NULL;
    if (p->stuck_offset != (stuck != NULL ? stuck->first_offset : -1))
        show_stuck(p, stuck);
    return stuck != NULL ? NEVER : due_at_ms;
}

static void report_leadership(const struct partition *p, struct arena *arena,
                              struct partition_report *out)
{
    const struct replica *replica = &p->replica;
    const struct open_transaction *oldest = log_oldest_transaction(p->log);

    out->leads = true;
    out->leader_epoch = replica->leader_epoch;
    out->start_offset = log_start_offset(p->log);
    out->end_offset = replica->end_offset;
    out->high_watermark = replica->high_watermark;
    out->stable_offset = log_stable_offset(p->log, replica->high_watermark);
    out->transaction_opened_at_ms = oldest != NULL ? oldest->opened_at_ms : NEVER;
    out->min_isr = replica_min_isr(replica);
    out->under_replicated = __builtin_popcountll(replica->isr) < replica->settled_count;
    out->below_minimum = !replica_has_enough_insync(replica);
    out->replicas.items = arena_array(arena, replica->members.count, sizeof *out->replicas.items);
    EACH(member, replica->members)
        out->replicas.items[out->replicas.count++] = (struct reported_replica){
            member->id, replica_in_isr(replica, member->id),
            member->id == replica->self ? replica->end_offset : member->end_offset};
}

bool partition_report(struct partition *p, struct arena *arena, struct partition_report *out)
{
    partition_lock(p);
    bool exists = p->log != NULL;
    if (exists) {
        *out = (struct partition_report){
            .topic = p->topic,
            .index = p->index,
            /* Waiting for a cut would silence the metrics just when a disk hangs. */
            .size_bytes = p->cutting ? 0 : log_size_bytes(p->log),
            .traffic = {p->bytes_in, p->records_in, atomic_exchange(&p->bytes_out, 0)},
        };
        p->bytes_in = p->records_in = 0;
        if (p->replica.role == ROLE_LEADER && !p->store->failed)
            report_leadership(p, arena, out);
    }
    partition_unlock(p);
    return exists;
}

int partition_report_order(const void *left, const void *right)
{
    const struct partition_report *a = left, *b = right;
    int order = slice_compare(a->topic, b->topic);

    return order != 0 ? order : (a->index > b->index) - (a->index < b->index);
}

/* txn_ledger.c - A reader of committed transactions on each partition of the kept topic, and the
 * rules for what they find. They go by the product's last stable offset and list of aborts. */
#include "broker/log/producers.h"
#include "tests/sim/ledger.h"
#include "tests/sim/txn.h"

#define RULE_WHOLE "the rule of whole transactions"
#define RULE_ABORTS "the rule of aborts"
#define RULE_FENCING "the rule of fencing"

enum {
    KEPT_SLOTS = ((1 << KEPT_PARTITIONS) - 1) << SLOT_KEPT
};

struct reader_state {
    struct producers producers;
    abort_list aborts;
    size_t noted; /* How much of the committed log those two have taken in. */
    size_t position;
};

struct issued {
    int64_t producer_id;
    int16_t epoch;
};

static struct txn_ledger {
    struct reader_state readers[KEPT_PARTITIONS];
    struct attempt *attempts; /* Newest first. */
    VEC(struct issued) issued;
    bool excused; /* Committed records may have been lost, of transactions or of their state. */
} ledger;

void txn_ledger_begin(void)
{
    ledger = (struct txn_ledger){0};
}

void txn_ledger_end(void)
{
    for (int i = 0; i < KEPT_PARTITIONS; i++) {
        producers_clear(&ledger.readers[i].producers);
        VEC_FREE(ledger.readers[i].aborts);
    }
    VEC_FREE(ledger.issued);
}

static void check(const struct attempt *attempt)
{
    if (ledger.excused)
        return;
    REQUIRE(attempt->seen == 0 || attempt->commit_asked, RULE_ABORTS,
            "transaction %d is read, though its producer never asked to commit it",
            attempt->number);
    REQUIRE(!attempt->fenced || (attempt->seen == 0 && !attempt->commit_acknowledged), RULE_FENCING,
            "transaction %d is committed, though its producer had been replaced", attempt->number);
    REQUIRE(attempt->skipped == 0 || attempt->seen == 0, RULE_WHOLE,
            "of transaction %d, some is read and some is skipped", attempt->number);
    REQUIRE(attempt->skipped == 0 || !attempt->commit_acknowledged, RULE_WHOLE,
            "transaction %d is skipped, though its commit was acknowledged", attempt->number);
}

static bool is_aborted(const struct reader_state *reader, const struct batch *batch)
{
    EACH(entry, reader->aborts)
        if (entry->producer_id == batch->producer_id && entry->first_offset <= batch->base_offset &&
            batch->base_offset < entry->marker_offset)
            return true;
    return false;
}

static void read_on(struct reader_state *reader, const struct history *history)
{
    const cells *log = &history->committed;

    if (reader->noted == log->count)
        return;
    for (; reader->noted < log->count; reader->noted++)
        if (log->items[reader->noted].entry->batch != NULL)
            producers_note(&reader->producers, log->items[reader->noted].entry->batch, sim.now_ms,
                           &reader->aborts);

    size_t stable_offset = (size_t)producers_stable_offset(&reader->producers, (int64_t)log->count);
    for (; reader->position < stable_offset; reader->position++) {
        const struct entry *entry = log->items[reader->position].entry;

        if (entry->attempt == NULL)
            continue;
        bool aborted = is_aborted(reader, entry->batch);
        TRACE("%s: offset %zu, of transaction %d, is %s", slots[history->slot].name,
              reader->position, entry->attempt->number, aborted ? "skipped" : "read");
        tally(aborted ? TALLY_TXN_SKIPPED : TALLY_TXN_READ);
        *(aborted ? &entry->attempt->skipped : &entry->attempt->seen) |= 1U << history->slot;
        check(entry->attempt);
    }
}

void txn_ledger_check(void)
{
    for (int slot = SLOT_TRANSACTIONS; slot < SLOT_DOOMED; slot++) {
        const struct history *history = ledger_current(slot);

        ledger.excused |= history != NULL && history->first_epoch > 0;
    }
    for (int i = 0; i < KEPT_PARTITIONS && !ledger.excused; i++)
        if (ledger_current(SLOT_KEPT + i) != NULL)
            read_on(&ledger.readers[i], ledger_current(SLOT_KEPT + i));
}

struct attempt *txn_ledger_attempt(int64_t producer_id, int16_t producer_epoch)
{
    ledger.attempts = NEW(struct attempt, ledger.attempts ? ledger.attempts->number + 1 : 1,
                          producer_id, producer_epoch, .next = ledger.attempts);
    TRACE("transaction %d is of producer %lld in epoch %d", ledger.attempts->number,
          (long long)producer_id, producer_epoch);
    return ledger.attempts;
}

void txn_ledger_initiated(int64_t producer_id, int16_t producer_epoch)
{
    VEC_PUSH(ledger.issued, (struct issued){producer_id, producer_epoch});
}

void txn_ledger_committing(struct attempt *attempt)
{
    if (attempt->commit_asked)
        return;
    TRACE("transaction %d asks to commit", attempt->number);
    attempt->commit_asked = true;
    EACH(issued, ledger.issued)
        attempt->fenced |=
            issued->producer_id == attempt->producer_id && issued->epoch > attempt->producer_epoch;
}

void txn_ledger_committed(struct attempt *attempt)
{
    tally(TALLY_TXN_COMMIT);
    attempt->commit_acknowledged = true;
    check(attempt);
}

const char *txn_ledger_complaint(void)
{
    if (ledger.excused)
        return NULL;
    for (const struct attempt *attempt = ledger.attempts; attempt != NULL; attempt = attempt->next)
        if ((attempt->commit_acknowledged || attempt->seen != 0) &&
            attempt->seen != (attempt->written & KEPT_SLOTS))
            return TEXT("transaction %d is committed, but not all of it can be read",
                        attempt->number);
    for (int i = 0; i < KEPT_PARTITIONS; i++)
        if (ledger.readers[i].position < ledger.readers[i].noted)
            return TEXT("%s is held back at offset %zu", slots[SLOT_KEPT + i].name,
                        ledger.readers[i].position);
    return NULL;
}

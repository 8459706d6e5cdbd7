#include "broker/monitor/topic_ledger.h"

#include "common/base/containers.h"

enum {
    /* Idle topics get only this many, which leaves lines for those that are used later. */
    IDLE_TOPICS_MAX = LEDGER_TOPICS_MAX / 2
};

struct ledger_line {
    struct traffic traffic;
    bool stored;
    UT_hash_handle hh;
    uint8_t name[];
};

typedef VEC(struct census_topic) topic_sums;

static void add(struct traffic *sum, const struct traffic *more)
{
    sum->bytes_in += more->bytes_in;
    sum->records_in += more->records_in;
    sum->bytes_out += more->bytes_out;
}

static struct ledger_line *find(const struct topic_ledger *ledger, struct slice name)
{
    struct ledger_line *line;

    HASH_FIND(hh, ledger->lines, name.data, (unsigned)name.len, line);
    return line;
}

static void open_line(struct topic_ledger *ledger, struct slice name, size_t lines_max)
{
    if (HASH_COUNT(ledger->lines) >= lines_max || find(ledger, name) != NULL)
        return;
    struct ledger_line *line = xcalloc(1, sizeof *line + name.len);
    memcpy(line->name, name.data, name.len);
    HASH_ADD_KEYPTR(hh, ledger->lines, line->name, (unsigned)name.len, line);
}

static void close_line(struct topic_ledger *ledger, struct ledger_line *line)
{
    HASH_DEL(ledger->lines, line);
    free(line);
}

static topic_sums sum_by_topic(struct partition_report_list reports)
{
    topic_sums sums = {0};

    EACH(report, reports) {
        if (sums.count == 0 || !slice_equal(sums.items[sums.count - 1].name, report->topic))
            VEC_PUSH(sums, (struct census_topic){.name = report->topic});
        add(&sums.items[sums.count - 1].traffic, &report->traffic);
        sums.items[sums.count - 1].size_bytes += report->size_bytes;
    }
    return sums;
}

static void review_lines(struct topic_ledger *ledger, const topic_sums *sums)
{
    struct ledger_line *line, *next;

    EACH(sum, *sums)
        if ((line = find(ledger, sum->name)) != NULL)
            line->stored = true;
    HASH_ITER(hh, ledger->lines, line, next) {
        if (line->stored)
            line->stored = false;
        else
            close_line(ledger, line);
    }
    EACH(sum, *sums)
        if (sum->traffic.bytes_in > 0 || sum->traffic.bytes_out > 0)
            open_line(ledger, sum->name, LEDGER_TOPICS_MAX);
    EACH(sum, *sums)
        open_line(ledger, sum->name, IDLE_TOPICS_MAX);
}

struct census_topic_list topic_ledger_post(struct topic_ledger *ledger,
                                           struct partition_report_list reports,
                                           struct arena *arena)
{
    topic_sums sums = sum_by_topic(reports);
    int64_t other_size_bytes = 0;

    review_lines(ledger, &sums);
    struct census_topic_list shown = {
        arena_array(arena, HASH_COUNT(ledger->lines) + 1, sizeof *shown.items), 0};
    EACH(sum, sums) {
        struct ledger_line *line = find(ledger, sum->name);

        if (line != NULL) {
            add(&line->traffic, &sum->traffic);
            shown.items[shown.count++] =
                (struct census_topic){arena_copy(arena, sum->name), line->traffic, sum->size_bytes};
        } else {
            add(&ledger->other, &sum->traffic);
            other_size_bytes += sum->size_bytes;
            ledger->has_other = true;
        }
    }
    if (ledger->has_other)
        shown.items[shown.count++] =
            (struct census_topic){slice_of(LEDGER_OTHER), ledger->other, other_size_bytes};
    VEC_FREE(sums);
    return shown;
}

void topic_ledger_free(struct topic_ledger *ledger)
{
    while (ledger->lines != NULL)
        close_line(ledger, ledger->lines);
}

/* moves_progress.c - Follows moves to their end. Each round looks at the cluster afresh, so it does
 * not matter which controller took them. */
#include "broker/cli/moves.h"
#include "common/base/clock.h"

#include <poll.h>
#include <stdio.h>

enum {
    PAUSE_FIRST_MS = 50,
    PAUSE_MAX_MS = 1000,
    MIB = 1024 * 1024,
};

struct round {
    struct client *client;
    struct arena arena;
    struct survey survey;
    struct partition_set copying;
    size_t unfinished;
    int32_t awaited; /* A broker that is down and that some move needs, or NO_BROKER. */
};

/* Notes how the move stands. Returns whether the controller should be asked for it now. */
static bool review(struct round *round, struct move *move, const struct move **stray)
{
    const struct surveyed_partition *now =
        survey_partition(&round->survey, move->partition->name, &(struct error){0});

    if (now == NULL)
        return false; /* Its topic has been deleted. */
    bool on_course = ids_equal(now->target, move->target);
    move->started |= on_course;
    if (on_course && !now->moving)
        return false;

    int32_t down = survey_first_down(&round->survey, move->target);
    round->unfinished++;
    round->awaited = MAX(round->awaited, down);
    if (now->moving)
        VEC_PUSH(round->copying, now->name);
    if (move->started && !on_course)
        *stray = move;
    return !move->started && down == NO_BROKER;
}

static bool advance(struct round *round, struct move_list moves, struct error *err)
{
    struct move_list due = {arena_array(&round->arena, moves.count, sizeof(struct move)), 0};
    size_t *places = arena_array(&round->arena, moves.count, sizeof *places);
    const struct move *stray = NULL;

    if (!survey_take(round->client, MOVES_REQUIRED, &round->arena, &round->survey, err))
        return false;
    for (size_t i = 0; i < moves.count; i++) {
        if (!review(round, &moves.items[i], &stray))
            continue;
        places[due.count] = i;
        due.items[due.count++] = moves.items[i];
    }
    bool ok = moves_start(round->client, due, &round->arena, err);
    for (size_t i = 0; i < due.count; i++)
        moves.items[places[i]] = due.items[i];

    /* Both are worth another try: the broker that was asked may be behind the controller. */
    if (!ok && err->code == ERR_INVALID_REPLICA_ASSIGNMENT)
        err->code = ERR_REPLICA_NOT_AVAILABLE;
    if (ok && stray != NULL)
        return fail(err, ERR_REPLICA_NOT_AVAILABLE,
                    "someone cancelled or changed the move of partition %d of topic '%.*s'",
                    stray->partition->name.index, SLICE_ARGS(stray->partition->name.topic));
    return ok;
}

/* Adds the size of each replica on the broker to `balances`, once for each new replica that must
 * match it if it leads, and takes it off if it is itself a new one. */
static bool weigh_replicas(struct round *round, int32_t id, const void *request, int64_t *balances)
{
    struct question question = {
        .route = TO_BROKER, .broker_id = id, .api = API_DESCRIBE_LOG_DIRS, .request = request};
    struct error err;
    const struct describe_log_dirs_response *response =
        client_ask_once(round->client, &question, &err);

    if (response == NULL)
        return false;
    EACH(dir, response->results) {
        EACH(topic, dir->topics) {
            EACH(replica, topic->partitions) {
                size_t at = partitions_find(&round->copying, topic->name, replica->index);
                if (at == SIZE_MAX)
                    continue;
                const struct surveyed_partition *partition =
                    survey_partition(&round->survey, round->copying.items[at], &err);
                int64_t size = MIN(MAX(replica->size, 0), (int64_t)1 << 48);

                if (partition->leader == id)
                    balances[at] += size * (int64_t)partition->adding.count;
                if (ids_have(partition->adding, id))
                    balances[at] -= size;
            }
        }
    }
    return true;
}

/* Negative if a broker would not say. */
static double bytes_to_copy(struct round *round)
{
    struct describe_log_dirs_request request = {
        partitions_by_topic(&round->copying, &round->arena)};
    int64_t *balances = arena_array(&round->arena, round->copying.count, sizeof *balances);
    double total = 0;

    EACH(broker, round->survey.brokers)
        if (!weigh_replicas(round, broker->node_id, &request, balances))
            return -1;
    for (size_t i = 0; i < round->copying.count; i++)
        total += (double)MAX(balances[i], 0);
    return total;
}

struct report {
    char text[160];
    int64_t due_at_ms;
};

/* At most a line a second, and none that says nothing new. */
static void report(struct round *round, size_t total, struct report *last)
{
    struct arena *arena = &round->arena;
    struct slice line =
        arena_printf(arena, "%zu of %zu partitions moved", total - round->unfinished, total);

    if (round->unfinished > 0 && clock_monotonic_ms() < last->due_at_ms)
        return;
    double bytes = round->copying.count > 0 ? bytes_to_copy(round) : -1;
    if (bytes >= 0)
        line = arena_printf(arena, "%.*s, %.1f MiB to copy", SLICE_ARGS(line), bytes / MIB);
    if (round->awaited != NO_BROKER)
        line = arena_printf(arena, "%.*s; waiting for broker %d, which is down", SLICE_ARGS(line),
                            round->awaited);
    if (!slice_is(line, last->text))
        fprintf(stderr, "%.*s\n", SLICE_ARGS(line));
    snprintf(last->text, sizeof last->text, "%.*s", SLICE_ARGS(line));
    last->due_at_ms = clock_monotonic_ms() + PAUSE_MAX_MS;
}

bool moves_see_through(struct client *client, struct move_list moves, struct error *err)
{
    struct report last = {0};
    int pause_ms = PAUSE_FIRST_MS;

    for (;;) {
        struct round round = {.client = client, .awaited = NO_BROKER};

        client_begin_round(client);
        bool ok = advance(&round, moves, err);
        if (ok)
            report(&round, moves.count, &last);
        VEC_FREE(round.copying);
        arena_free(&round.arena);

        if (!ok && !client_retry(client, err))
            return false;
        if (!ok)
            continue;
        if (round.unfinished > 0)
            poll(NULL, 0, pause_ms);
        pause_ms = MIN(2 * pause_ms, PAUSE_MAX_MS);
        client_renew_timeout(client);
        if (round.unfinished == 0)
            return true;
    }
}

/* A census is taken in three stages: visits to the threads that own the groups and the controller,
 * a walk over the partitions from here, and the questions to other leaders. Offsets are thus read
 * before high watermarks, so that a lag is never understated. */
#include "broker/monitor/monitor.h"

#include "broker/group/groups.h"
#include "broker/metadata/alerts.h"
#include "broker/monitor/herald.h"
#include "broker/monitor/lag.h"
#include "broker/monitor/topic_ledger.h"
#include "common/base/clock.h"
#include "common/base/containers.h"

enum {
    CENSUS_GAP_MS = 250,
    VISITS_WAIT_MS = 3000,
};

struct monitor {
    struct monitor_spec spec;
    struct loop *loop;
    struct herald *herald; /* The control thread's. */
    int64_t started_at_ms;

    pthread_mutex_t mutex;        /* Guards these two. */
    struct census_order *waiting; /* For the next census. */
    struct census_order *served;  /* By the one under way. */

    /* The rest is the monitor thread's. */
    struct task consider;
    struct timer timer; /* For the next census or, during the visits, for giving up on them. */
    int64_t next_at_ms;
    struct census *census; /* NULL unless one is under way. */
    uint64_t round;        /* A visit from another round has been given up on. */
    size_t visits_out;
    group_reports reports;
    struct topic_ledger ledger;
    struct lag_meter *lag;
    bool stopped;
};

/* It owns what it has gathered, since it may come back too late to be wanted. */
struct visit {
    struct task task;
    struct monitor *monitor;
    uint64_t round;
    struct loop *loop;
    void (*look)(struct task *task);

    struct standing standing; /* From the control thread. */

    size_t worker;
    struct groups_cursor cursor;
    group_reports reports;
    struct arena arena;
};

/* On the monitor thread ----------------------------------------------------------------------- */

static void deliver(void *context)
{
    struct monitor *monitor = context;
    struct census *census = monitor->census;
    struct census_order *order, *next;

    census->alerts = alerts_current(monitor->spec.node->alerts, &census->arena);
    pthread_mutex_lock(&monitor->mutex);
    DL_FOREACH_SAFE(monitor->served, order, next) {
        order->census = census_retain(census);
        loop_post(order->loop, &order->task);
    }
    monitor->served = NULL;
    pthread_mutex_unlock(&monitor->mutex);
    census_release(census);
    monitor->census = NULL;
    loop_post(monitor->loop, &monitor->consider);
}

static void count_partitions(struct monitor *monitor, struct census *census)
{
    partition_list partitions = replicas_list(monitor->spec.replicas);
    struct partition_report_list all = {
        arena_array(&census->arena, partitions.count, sizeof *all.items), 0};
    struct slice topic = {0};

    EACH(partition, partitions)
        all.count += partition_report(*partition, &census->arena, &all.items[all.count]);
    qsort(all.items, all.count, sizeof *all.items, partition_report_order);
    census->stored_partitions = all.count;
    census->topics = topic_ledger_post(&monitor->ledger, all, &census->arena);

    census->led.items = all.items;
    EACH(report, all) {
        if (!report->leads)
            continue;
        if (!slice_equal(topic, report->topic))
            topic = arena_copy(&census->arena, report->topic);
        report->topic = topic;
        census->led.items[census->led.count++] = *report;
    }
    partition_list_free(&partitions);
}

static void count_dirs(const struct replicas *replicas, struct census *census)
{
    size_t opened = replicas_dir_count(replicas), unread = replicas_unread_count(replicas);

    census->dirs = (struct census_dir_list){
        arena_array(&census->arena, opened + unread, sizeof(struct census_dir)), opened + unread};
    for (size_t i = 0; i < opened + unread; i++) {
        struct census_dir *dir = &census->dirs.items[i];
        const char *path = i < opened ? log_dir_path(replicas_dir(replicas, i))
                                      : replicas_unread_path(replicas, i - opened);

        dir->path = (const char *)arena_copy(&census->arena, slice_of(path)).data;
        dir->online = i < opened && !replicas_dir_failed(replicas, i);
        dir->full = dir->online && replicas_dir_full(replicas, i);
        if (!dir->online ||
            !log_dir_space(replicas_dir(replicas, i), &dir->size_bytes, &dir->free_bytes))
            dir->size_bytes = dir->free_bytes = -1;
    }
}

static int compare_groups(const void *left, const void *right)
{
    return slice_compare(((const struct census_group *)left)->report->id,
                         ((const struct census_group *)right)->report->id);
}

static void end_visits(struct monitor *monitor)
{
    struct census *census = monitor->census;
    struct census_group_list *groups = &census->groups;

    timer_stop(&monitor->timer);
    monitor->round++;
    census->groups_whole &= monitor->visits_out == 0;
    groups->items = arena_array(&census->arena, monitor->reports.count, sizeof *groups->items);
    EACH(report, monitor->reports)
        groups->items[groups->count++].report = *report;
    VEC_FREE(monitor->reports);
    qsort(groups->items, groups->count, sizeof *groups->items, compare_groups);

    census->cluster = node_cluster(monitor->spec.node);
    count_partitions(monitor, census);
    count_dirs(monitor->spec.replicas, census);
    lag_meter_measure(monitor->lag, census);
}

static void send_visit(struct visit *visit)
{
    visit->task.run = visit->look;
    loop_post(visit->loop, &visit->task);
}

static void take_findings(struct monitor *monitor, struct visit *visit)
{
    struct census *census = monitor->census;

    if (visit->loop == monitor->spec.node->control) {
        census->zookeeper_connected = visit->standing.zookeeper_connected;
        census->is_controller = visit->standing.is_controller;
        census->offline_partitions = visit->standing.offline_partitions;
        return;
    }
    census->groups_whole &= !visit->cursor.met_loading;
    EACH(report, visit->reports)
        VEC_PUSH(monitor->reports, *report);
    VEC_PUSH(census->group_arenas, visit->arena);
    visit->arena = (struct arena){0};
}

/* Coming back between shards is what lets a worker look at its sockets. */
static void on_return(struct task *task)
{
    struct visit *visit = CONTAINER_OF(task, struct visit, task);
    struct monitor *monitor = visit->monitor;
    bool wanted = visit->round == monitor->round;

    if (wanted && visit->cursor.more) {
        send_visit(visit);
        return;
    }
    if (wanted)
        take_findings(monitor, visit);
    VEC_FREE(visit->reports);
    arena_free(&visit->arena);
    free(visit);
    if (wanted && --monitor->visits_out == 0)
        end_visits(monitor);
}

/* On the thread that is visited --------------------------------------------------------------- */

static void go_back(struct visit *visit)
{
    visit->task.run = on_return;
    loop_post(visit->monitor->loop, &visit->task);
}

static void look_at_groups(struct task *task)
{
    struct visit *visit = CONTAINER_OF(task, struct visit, task);

    groups_report(visit->monitor->spec.groups, visit->worker, &visit->cursor, &visit->arena,
                  &visit->reports);
    go_back(visit);
}

static void look_at_standing(struct task *task)
{
    struct visit *visit = CONTAINER_OF(task, struct visit, task);

    visit->standing = herald_look(visit->monitor->herald);
    go_back(visit);
}

/* On the monitor thread again ----------------------------------------------------------------- */

static void start_visit(struct monitor *monitor, struct visit visit)
{
    visit.monitor = monitor;
    visit.round = monitor->round;
    monitor->visits_out++;
    send_visit(xmemdup(&visit, sizeof visit));
}

static void begin(struct monitor *monitor)
{
    const struct node *node = monitor->spec.node;
    struct census *census = monitor->census = census_new();

    census->broker_id = node->id;
    census->cluster_id = (const char *)arena_copy(&census->arena, slice_of(node->cluster_id)).data;
    census->taken_at_ms = clock_wall_ms();
    census->started_at_ms = monitor->started_at_ms;
    census->groups_whole = true;
    monitor->next_at_ms = clock_monotonic_ms() + CENSUS_GAP_MS;
    monitor->visits_out = 0;
    timer_start(&monitor->timer, VISITS_WAIT_MS);
    start_visit(monitor, (struct visit){.loop = node->control, .look = look_at_standing});
    for (size_t i = 0; i < node->workers.count; i++)
        start_visit(
            monitor,
            (struct visit){.loop = node->workers.items[i], .look = look_at_groups, .worker = i});
}

static void consider(struct task *task)
{
    struct monitor *monitor = CONTAINER_OF(task, struct monitor, consider);
    int64_t wait_ms = monitor->next_at_ms - clock_monotonic_ms();

    if (monitor->stopped || monitor->census != NULL)
        return;
    pthread_mutex_lock(&monitor->mutex);
    bool wanted = monitor->waiting != NULL;
    if (wait_ms <= 0) {
        monitor->served = monitor->waiting;
        monitor->waiting = NULL;
    }
    pthread_mutex_unlock(&monitor->mutex);
    if (wanted && wait_ms <= 0)
        begin(monitor);
    else if (wanted)
        timer_start(&monitor->timer, wait_ms);
}

static void on_timer(struct timer *timer)
{
    struct monitor *monitor = CONTAINER_OF(timer, struct monitor, timer);

    if (monitor->census != NULL)
        end_visits(monitor);
    else
        consider(&monitor->consider);
}

static void halt(void *argument)
{
    struct monitor *monitor = argument;

    monitor->stopped = true;
    monitor->round++;
    timer_stop(&monitor->timer);
    lag_meter_free(monitor->lag);
    VEC_FREE(monitor->reports);
    census_release(monitor->census);
    topic_ledger_free(&monitor->ledger);
}

/* On other threads ---------------------------------------------------------------------------- */

void monitor_order_census(struct monitor *monitor, struct census_order *order)
{
    order->census = NULL;
    pthread_mutex_lock(&monitor->mutex);
    DL_APPEND(monitor->waiting, order);
    pthread_mutex_unlock(&monitor->mutex);
    loop_post(monitor->loop, &monitor->consider);
}

static void withdraw(struct census_order **list, struct census_order *order)
{
    for (const struct census_order *at = *list; at != NULL; at = at->next) {
        if (at == order) {
            DL_DELETE(*list, order);
            return;
        }
    }
}

void monitor_cancel(struct monitor *monitor, struct census_order *order)
{
    pthread_mutex_lock(&monitor->mutex);
    withdraw(&monitor->waiting, order);
    withdraw(&monitor->served, order);
    pthread_mutex_unlock(&monitor->mutex);
    loop_cancel(order->loop, &order->task);
    census_release(order->census);
    order->census = NULL;
}

static void start_herald(void *argument)
{
    struct monitor *monitor = argument;

    monitor->herald = herald_new(&monitor->spec);
}

static void stop_herald(void *argument)
{
    herald_free(((struct monitor *)argument)->herald);
}

struct monitor *monitor_start(const struct monitor_spec *spec)
{
    struct monitor *monitor = xmalloc(sizeof *monitor);

    *monitor = (struct monitor){.spec = *spec,
                                .loop = loop_new("monitor", LOOP_BLOCKING),
                                .started_at_ms = clock_wall_ms(),
                                .mutex = PTHREAD_MUTEX_INITIALIZER,
                                .consider.run = consider};
    timer_init(&monitor->timer, monitor->loop, on_timer);
    monitor->lag = lag_meter_new(spec->node, monitor->loop, deliver, monitor);
    loop_call(spec->node->control, start_herald, monitor);
    return monitor;
}

static void do_nothing(void *unused)
{
    (void)unused;
}

void monitor_stop(struct monitor *monitor)
{
    if (monitor == NULL)
        return;
    loop_call(monitor->loop, halt, monitor);
    /* Mailboxes keep order, so after these calls every visit is on its way back. */
    EACH(worker, monitor->spec.node->workers)
        loop_call(*worker, do_nothing, NULL);
    loop_call(monitor->spec.node->control, stop_herald, monitor);
    loop_free(monitor->loop);
    free(monitor);
}

/* Carries calls over to the control thread, and is the shell around the view's machine. */
#include "broker/group/liaison.h"

#include "broker/group/requests.h"
#include "broker/group/view.h"
#include "common/base/clock.h"
#include "common/base/logging.h"
#include "common/zk/cluster_znodes.h"
#include "common/zk/paths.h"

#include <stdatomic.h>

enum look {
    LOOK_CLUSTER_ID,
    LOOK_CONTROLLER,
    LOOK_COUNT,
};

struct liaison {
    struct node *node;
    struct liaison_events events;
    void *context;
    atomic_bool expects_triggers;

    /* The rest is the control thread's. */
    struct zk *zk;
    struct zk_scope *scope;
    bool at_home;   /* Connected, and to this cluster's ZooKeeper. Nothing is written otherwise. */
    bool stands_in; /* For a controller of Kafka's, which answers no request. */
    struct requests *requests;
    struct view *view;
    struct task turn;
    struct timer wake;
};

struct errand {
    struct task task;
    struct liaison *liaison;
    void (*run)(struct liaison *liaison, struct errand *errand);
    struct slice group;
    struct rebalance request; /* A refusal uses the reason alone. */
    struct group_report *report;
    struct arena arena;
};

static void take_turn_soon(struct liaison *liaison)
{
    loop_post(liaison->node->control, &liaison->turn);
}

static void on_view_read(void *context, const struct znode *nodes)
{
    struct liaison *liaison = context;

    view_read_done(liaison->view, nodes);
    take_turn_soon(liaison);
}

static void on_view_written(void *context, struct zk_outcome outcome)
{
    struct liaison *liaison = context;

    view_write_done(liaison->view, outcome);
    take_turn_soon(liaison);
}

/* The view has one batch under way at most, and that is all that a request can queue behind. */
static void take_turn(struct task *task)
{
    static const char *const parent[] = {PATH_CONSUMERS};
    struct liaison *liaison = CONTAINER_OF(task, struct liaison, turn);
    int64_t now_ms = clock_monotonic_ms();
    struct view_effect effect;

    timer_stop(&liaison->wake);
    if (!liaison_at_home(liaison))
        return;
    if (!view_next_effect(liaison->view, now_ms, &effect)) {
        int64_t wake_at_ms = view_wake_at_ms(liaison->view);
        if (wake_at_ms != INT64_MAX)
            timer_start(&liaison->wake, MAX(wake_at_ms - now_ms, 1));
    } else if (effect.kind == VIEW_READ) {
        zk_read(liaison->scope, effect.reads, effect.count, on_view_read);
    } else if (effect.kind == VIEW_WRITE) {
        zk_write(liaison->scope, effect.ops, effect.count, on_view_written);
    } else {
        zk_make_paths(liaison->scope, parent, ARRAY_LEN(parent), on_view_written);
    }
}

static void on_wake(struct timer *timer)
{
    take_turn_soon(CONTAINER_OF(timer, struct liaison, wake));
}

static bool names_our_cluster(const struct liaison *liaison, const struct znode *node)
{
    struct arena arena = {0};
    struct error err;
    const char *id = cluster_id_decode(node->data, &arena, &err);
    bool ours = id != NULL && strcmp(id, liaison->node->cluster_id) == 0;

    arena_free(&arena);
    return ours;
}

static void note_controller(struct liaison *liaison, const struct znode *node)
{
    bool offers_triggers = controller_znode_offers_triggers(node->data);
    bool is_kafkas = !offers_triggers && node->owner != 0;

    if (is_kafkas && !liaison->stands_in)
        LOG_INFO("Kafka's controller writes no triggers, so this broker's groups rebalance "
                 "without them");
    liaison->stands_in = is_kafkas;
    liaison->expects_triggers = liaison->at_home && (offers_triggers || is_kafkas);
}

/* The main session is the one to complain of a ZooKeeper that is another cluster's. */
static void on_looked(void *context, const struct znode *nodes)
{
    struct liaison *liaison = context;

    if (!liaison->at_home && zk_trouble(liaison->zk) == NULL &&
        names_our_cluster(liaison, &nodes[LOOK_CLUSTER_ID])) {
        liaison->at_home = true;
        requests_resume(liaison->requests);
        view_reconnected(liaison->view);
        take_turn_soon(liaison);
    }
    note_controller(liaison, &nodes[LOOK_CONTROLLER]);
}

static void look(struct liaison *liaison)
{
    static const struct zk_read looks[LOOK_COUNT] = {
        [LOOK_CLUSTER_ID] = {.path = PATH_CLUSTER_ID, .watch = true},
        [LOOK_CONTROLLER] = {.path = PATH_CONTROLLER, .watch = true},
    };

    zk_read(liaison->scope, looks, LOOK_COUNT, on_looked);
}

static void on_changed(void *context, const char *path)
{
    if (path == NULL || strcmp(path, PATH_CONTROLLER) == 0 || strcmp(path, PATH_CLUSTER_ID) == 0)
        look(context);
}

static void on_disconnected(void *context)
{
    struct liaison *liaison = context;

    liaison->at_home = false;
    liaison->expects_triggers = false;
    requests_pause(liaison->requests);
}

static void start(void *argument)
{
    static const struct zk_listener listener = {.changed = on_changed,
                                                .disconnected = on_disconnected};
    struct liaison *liaison = argument;
    const struct node *node = liaison->node;
    struct error err;

    liaison->zk = zk_new(node->control, node->config->zookeeper_connect,
                         node->config->zookeeper_session_timeout_ms, &err);
    INVARIANT(liaison->zk != NULL); /* The main session was given the same address. */
    zk_log_in(liaison->zk, node->config->zookeeper_logins, node->config->zookeeper_set_acl);
    zk_make_secondary(liaison->zk);
    liaison->scope = zk_scope_new(liaison->zk, &listener, liaison);
    liaison->requests = requests_new(liaison->zk, &liaison->events, liaison->context);
    liaison->view = view_new(&(struct view_spec){.broker_id = node->id, .log = logging_write});
    timer_init(&liaison->wake, node->control, on_wake);
    look(liaison);
}

struct liaison *liaison_new(struct node *node, const struct liaison_events *events, void *context)
{
    struct liaison *liaison = xmalloc(sizeof *liaison);

    *liaison = (struct liaison){
        .node = node, .events = *events, .context = context, .turn.run = take_turn};
    loop_call(node->control, start, liaison);
    return liaison;
}

static void fall_silent(void *argument)
{
    struct liaison *liaison = argument;

    on_disconnected(liaison);
    zk_scope_free(liaison->scope);
}

/* The mailbox keeps order, so every errand has been run, even one that the last event caused. */
static void stop(void *argument)
{
    struct liaison *liaison = argument;

    requests_free(liaison->requests);
    zk_free(liaison->zk);
    view_free(liaison->view);
    loop_cancel(liaison->node->control, &liaison->turn);
    timer_stop(&liaison->wake);
}

void liaison_free(struct liaison *liaison)
{
    if (liaison == NULL)
        return;
    loop_call(liaison->node->control, fall_silent, liaison);
    loop_call(liaison->node->control, stop, liaison);
    free(liaison);
}

bool liaison_expects_triggers(const struct liaison *liaison)
{
    return liaison->expects_triggers;
}

struct zk *liaison_session(const struct liaison *liaison)
{
    return liaison->zk;
}

bool liaison_at_home(const struct liaison *liaison)
{
    return liaison->at_home && zk_trouble(liaison->zk) == NULL;
}

static void run_errand(struct task *task)
{
    struct errand *errand = CONTAINER_OF(task, struct errand, task);

    errand->run(errand->liaison, errand);
    take_turn_soon(errand->liaison);
    arena_free(&errand->arena);
}

static void send_errand(struct liaison *liaison, struct errand draft)
{
    struct errand *errand = arena_alloc(&draft.arena, sizeof *errand);

    draft.task.run = run_errand;
    draft.liaison = liaison;
    draft.group = arena_copy(&draft.arena, draft.group);
    draft.request.reason = arena_copy(&draft.arena, draft.request.reason);
    *errand = draft;
    loop_post(liaison->node->control, &errand->task);
}

static void run_request(struct liaison *liaison, struct errand *errand)
{
    if (!liaison->stands_in) {
        requests_post(liaison->requests, errand->group, &errand->request);
        return;
    }
    if (errand->request.cause == CAUSE_OPERATOR)
        requests_clear_asks(liaison->requests, errand->group);
    liaison->events.triggered(liaison->context, errand->group, &errand->request);
}

void liaison_request(struct liaison *liaison, struct slice group, const struct rebalance *request)
{
    send_errand(liaison, (struct errand){.run = run_request, .group = group, .request = *request});
}

static void run_decline(struct liaison *liaison, struct errand *errand)
{
    requests_decline(liaison->requests, errand->group, (const char *)errand->request.reason.data);
}

void liaison_decline(struct liaison *liaison, struct slice group, const char *why)
{
    send_errand(liaison, (struct errand){
                             .run = run_decline, .group = group, .request.reason = slice_of(why)});
}

static void run_show(struct liaison *liaison, struct errand *errand)
{
    requests_follow(liaison->requests, errand->report->id, errand->report->members.count > 0);
    view_show(liaison->view, errand->report);
}

void liaison_show(struct liaison *liaison, struct group_report *report)
{
    send_errand(liaison, (struct errand){.run = run_show, .report = report});
}

static void run_release(struct liaison *liaison, struct errand *errand)
{
    requests_unfollow(liaison->requests, errand->group, false);
    view_release(liaison->view, errand->group);
}

void liaison_release(struct liaison *liaison, struct slice group)
{
    send_errand(liaison, (struct errand){.run = run_release, .group = group});
}

static void run_erase(struct liaison *liaison, struct errand *errand)
{
    requests_unfollow(liaison->requests, errand->group, true);
    view_erase(liaison->view, errand->group);
}

void liaison_erase(struct liaison *liaison, struct slice group)
{
    send_errand(liaison, (struct errand){.run = run_erase, .group = group});
}

#include "broker/replica/notifier.h"

#include "common/base/logging.h"
#include "common/zk/disk_znodes.h"
#include "common/zk/session.h"

enum {
    /* Each notice makes the controller send the state of every replica that is here. */
    PAUSE_MS = 100,
    REFUSED_PAUSE_MS = 5000,
};

struct notifier {
    struct node *node;
    struct task post;
    struct timer pause;
    struct zk_scope *scope; /* NULL unless a notice is being written. */
    bool due;
};

static void hang_up(void *context)
{
    struct notifier *notifier = context;

    zk_scope_free(notifier->scope);
    notifier->scope = NULL;
}

static void on_written(void *context, struct zk_outcome outcome)
{
    struct notifier *notifier = context;
    bool refused = outcome.status != ZK_OK && outcome.status != ZK_LOST;

    if (refused)
        LOG_WARN("cannot tell the controller about a log directory, and will keep trying: "
                 "writing under " PATH_LOG_DIR_EVENTS ": %s",
                 zk_status_text(outcome.status));
    notifier->due |= outcome.status != ZK_OK; /* A second notice does no harm. */
    hang_up(notifier);
    timer_start(&notifier->pause, refused ? REFUSED_PAUSE_MS : PAUSE_MS);
}

static void on_parent_made(void *context, struct zk_outcome outcome)
{
    struct notifier *notifier = context;
    struct arena arena = {0};
    struct zk_op create = {.kind = ZK_CREATE_SEQUENTIAL,
                           .path = PATH_LOG_DIR_EVENT_PREFIX,
                           .data = log_dir_event_encode(notifier->node->id, &arena)};

    (void)outcome; /* If it is still missing, the write will say so. */
    notifier->due = false;
    zk_write(notifier->scope, &create, 1, on_written);
    arena_free(&arena);
}

static void step(struct notifier *notifier)
{
    static const struct zk_listener listener = {.closing = hang_up};

    if (!notifier->due || notifier->scope != NULL || timer_pending(&notifier->pause) ||
        notifier->node->zk == NULL)
        return;
    notifier->scope = zk_scope_new(notifier->node->zk, &listener, notifier);
    /* This also waits for a connection. */
    zk_make_paths(notifier->scope, (const char *[]){PATH_LOG_DIR_EVENTS}, 1, on_parent_made);
}

static void on_post(struct task *task)
{
    struct notifier *notifier = CONTAINER_OF(task, struct notifier, post);

    notifier->due = true;
    step(notifier);
}

static void end_pause(struct timer *timer)
{
    step(CONTAINER_OF(timer, struct notifier, pause));
}

struct notifier *notifier_new(struct node *node)
{
    struct notifier *notifier = xmalloc(sizeof *notifier);

    *notifier = (struct notifier){.node = node, .post.run = on_post};
    timer_init(&notifier->pause, node->control, end_pause);
    return notifier;
}

static void destroy(void *argument)
{
    struct notifier *notifier = argument;

    hang_up(notifier);
    timer_stop(&notifier->pause);
    free(notifier);
}

void notifier_free(struct notifier *notifier)
{
    loop_call(notifier->node->control, destroy, notifier);
}

void notifier_post(struct notifier *notifier)
{
    loop_post(notifier->node->control, &notifier->post);
}

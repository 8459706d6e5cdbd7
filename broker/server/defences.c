#include "broker/server/defences.h"

#include "common/base/logging.h"
#include "common/zk/protection.h"

static void on_acls_loaded(struct acl_waiter *waiter)
{
    struct defences *defences = CONTAINER_OF(waiter, struct defences, acls);

    defences->ready(defences);
}

static void load_acls(struct defences *defences)
{
    struct node *node = defences->node;
    struct error err;

    if (!node->config->authorizer) {
        if (node->config->super_users != NULL)
            LOG_WARN("super.users has no effect: without authorizer.class.name, anyone may do "
                     "anything");
        defences->ready(defences);
    } else if (!acl_options_check(&(struct acl_options){.super_users = node->config->super_users},
                                  &err)) {
        node->halt(node, &err);
    } else {
        node->authorizer = authorizer_new(node);
        defences->acls.done = on_acls_loaded;
        authorizer_await(node->authorizer, &defences->acls);
    }
}

static void on_protected(void *context, const struct protection_report *report,
                         const struct error *err)
{
    struct defences *defences = context;

    if (defences->node->zk == NULL)
        return; /* Stopping. */
    if (err != NULL) {
        defences->node->halt(defences->node, err);
        return;
    }
    if (report->changed > 0)
        LOG_INFO("protected %zu znodes, as zookeeper.set.acl asks", report->changed);
    if (report->tree_left_open)
        LOG_WARN("anyone can still change the znodes that were made without zookeeper.set.acl; "
                 "once every broker has it, run `rookery metadata secure`");
    else if (report->root_left_open)
        LOG_WARN("anyone can create and delete znodes at the top of ZooKeeper's tree, such as "
                 "/controller; use a chroot, or run `rookery metadata secure`");
    load_acls(defences);
}

void defences_raise(struct defences *defences)
{
    if (defences->node->config->zookeeper_set_acl)
        protection_apply(defences->node->zk, PROTECT_WHAT_IS_SAFE, on_protected, NULL, defences);
    else
        load_acls(defences);
}

/* liaison.h - Everything that this broker's coordinators have to do with ZooKeeper.
 *
 * Owns:   the second session, so that none of this ever queues ahead of a failover.
 * Thread: control. The calls below may come from any other; they copy what they are given, never
 *         wait, and take effect in the order in which one thread made them.
 */
#pragma once

#include "broker/group/report.h"
#include "broker/metadata/node.h"
#include "common/zk/group_znodes.h"

struct liaison;

/* On the control thread. What they are given lasts for the call. */
struct liaison_events {
    /* A group that was reported or requested for has this trigger. It may be old, or a repeat. */
    void (*triggered)(void *context, struct slice group, const struct rebalance *trigger);

    /* /admin/rebalance_groups names this group, whoever coordinates it. That is repeated about once
     * a second until someone calls liaison_request with CAUSE_OPERATOR, or liaison_decline. */
    void (*asked)(void *context, struct slice group);
};

/* These two are for a thread that may block. No event follows liaison_free. */
struct liaison *liaison_new(struct node *node, const struct liaison_events *events, void *context);
void liaison_free(struct liaison *liaison);

/* Whether a request is likely to be answered: ZooKeeper is there, and so is a controller. */
bool liaison_expects_triggers(const struct liaison *liaison);

/* Asks the controller for a trigger, in place of any request for the group that is still unsent.
 * While the controller is Kafka's, the request itself comes back as the trigger. */
void liaison_request(struct liaison *liaison, struct slice group, const struct rebalance *request);

/* Removes an operator's znode, and logs why there will be no rebalance. */
void liaison_decline(struct liaison *liaison, struct slice group, const char *why);

/* Takes over the report. From now on the group's view is this broker's to keep. */
void liaison_show(struct liaison *liaison, struct group_report *report);

/* The group has moved to another coordinator: leave its view as it is. */
void liaison_release(struct liaison *liaison, struct slice group);

/* The group no longer exists: remove its view, if it has one. It may never have been shown here. */
void liaison_erase(struct liaison *liaison, struct slice group);

/* On the control thread, for other views that share the session. They write only while it is at
 * home: connected, and to this cluster's ZooKeeper. */
struct zk *liaison_session(const struct liaison *liaison);
bool liaison_at_home(const struct liaison *liaison);

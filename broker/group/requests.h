/* requests.h - A broker's side of agreeing on rebalances: requests out, triggers and asks in.
 *
 * Owns:   what is still to be sent, and a watch on the trigger of each group that has had members.
 * Thread: control.
 */
#pragma once

#include "broker/group/liaison.h"
#include "common/zk/session.h"

struct requests;

/* It begins paused. */
struct requests *requests_new(struct zk *zk, const struct liaison_events *events, void *context);
void requests_free(struct requests *requests);

/* While paused it only takes notes. On resuming, it assumes that every watch is spent. */
void requests_pause(struct requests *requests);
void requests_resume(struct requests *requests);

/* As liaison_request and liaison_decline. */
void requests_post(struct requests *requests, struct slice group, const struct rebalance *request);
void requests_decline(struct requests *requests, struct slice group, const char *why);

/* Removes the operators' asks for the group, which is being rebalanced without a request. */
void requests_clear_asks(struct requests *requests, struct slice group);

/* The group is this broker's. Its trigger is reported once, and with `watch` also as it changes. */
void requests_follow(struct requests *requests, struct slice group, bool watch);

/* With `withdraw`, a request that is still open is taken back: its trigger would leave a znode. */
void requests_unfollow(struct requests *requests, struct slice group, bool withdraw);

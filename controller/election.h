/* election.h - A broker's standing candidacy for /controller.
 *
 * Thread: control.
 */
#pragma once

#include "common/zk/eviction.h"
#include "common/zk/session.h"

struct election;

/* The two alternate. Neither may stop the election. */
struct election_events {
    void (*elected)(void *context, int32_t epoch, int32_t epoch_version);
    void (*deposed)(void *context);
};

/* The broker must be registered. */
struct election *election_start(struct zk *zk, int32_t broker_id,
                                const struct election_events *events, void *context);

/* While in office: makes the scope's writes fail once the tenure is over, even if a recreated
 * /controller_epoch has come to have the version that they check. */
void election_fence(const struct election *election, struct zk_scope *scope);

/* If that broker is the controller, tries once to take its place and evict it, in one write. */
void election_take_over(struct election *election, const struct sighting *victim);

/* Whether a Java broker held /controller at the last look. */
bool election_lost_to_java(const struct election *election);

/* The tenure has turned out to be over. `deposed` is not called for it. */
void election_stand_again(struct election *election);

/* Frees it, and sees to it that the session is not left holding /controller. */
void election_stop(struct election *election);

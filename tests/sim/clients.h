/* clients.h - Those who use the cluster: producers, the members of a group, and an operator. */
#pragma once

#include "tests/sim/broker.h"

static struct host *const clients = &sim.hosts[HOST_CLIENTS];

/* clients.c ----------------------------------------------------------------------------------- */

/* Starts the producers, and creates the topics. */
void clients_begin(void);

/* As some broker's metadata has it, which may be stale. NULL if that names none. */
struct host *find_leader(int slot);

void operator_reassigns(void);
void operator_deletes(void);
void operator_elects(void);

/* members.c ----------------------------------------------------------------------------------- */

void members_begin(void);

/* One leaves or dies, and another takes its place. */
void members_lose_one(void);

/* Whether all are in one generation, own all of the topic, and have been served since the storm. */
bool members_stable(void);

/* vigil.h - Decides whether one other broker has crashed, from what becomes of a connection to it.
 *
 * It goes round: read the registration, connect, hold the connection until it ends, pause. The only
 * evidence is a refusal from a broker that had answered under the same registration.
 *
 * Thread: one at a time. It touches no socket, ZooKeeper handle or clock.
 */
#pragma once

#include "common/zk/eviction.h"

enum vigil_line {
    VIGIL_DOWN,
    VIGIL_PROBING,
    VIGIL_HOLDING,
};

/* Start it zeroed. */
struct vigil {
    enum vigil_line line;
    struct sighting probed; /* As read before the last probe began. */
    bool answered;          /* Ever, under that registration. */
    int64_t answered_at_ms;
    int32_t failures; /* Since a connection last lasted. */
};

/* To be carried out in this order. */
struct vigil_effects {
    bool hang_up;
    bool probe; /* Connect and ask, then call vigil_answered or vigil_ended. */
    int64_t probe_timeout_ms;
    bool crashed; /* The registration in `probed` is to be removed. */
    bool read;    /* After the pause, for vigil_read. */
    int64_t pause_ms;
};

/* NULL if there is no registration, or one that may not be removed. */
struct vigil_effects vigil_read(struct vigil *vigil, const struct sighting *sighting);

/* Returns whether this is the first answer under the registration. */
bool vigil_answered(struct vigil *vigil, int64_t now_ms);

/* The probe has failed, or the connection has broken. */
struct vigil_effects vigil_ended(struct vigil *vigil, bool refused, int64_t now_ms);

/* outbox.h - Bytes and file spans that wait for a socket, in order.
 *
 * Owns:   the spans that it has adopted.
 * Thread: one at a time. Zeroed, an outbox is empty.
 */
#pragma once

#include "common/base/file_span.h"
#include "common/protocol/codec.h"

struct outbox {
    struct encoded queued; /* Encode onto its end, then call outbox_adopt_spans. */
    size_t bytes_sent;
    size_t splices_sent;
    size_t splices_adopted;
};

enum outbox_state {
    OUTBOX_EMPTY,
    OUTBOX_BLOCKED,
    OUTBOX_BROKEN,
};

/* Takes over the struct file_span behind each new splice, leaving the original empty. */
void outbox_adopt_spans(struct outbox *outbox);

/* Whether it should drain before more is added. */
bool outbox_full(const struct outbox *outbox);

/* Writes what the socket will take. */
enum outbox_state outbox_write(struct outbox *outbox, int socket, struct error *err);

void outbox_free(struct outbox *outbox);

/* outbox.h - Bytes and file spans that wait for a socket, in order.
 *
 * Owns:   the spans that it has adopted.
 * Thread: one at a time. Zeroed, an outbox is empty.
 */
#pragma once

#include "common/base/file_span.h"
#include "common/protocol/codec.h"

struct tls_stream;

struct outbox {
    struct encoded queued; /* Encode onto its end, then call outbox_adopt_spans. */
    size_t bytes_sent;
    size_t splices_sent;
    size_t splices_adopted;
    uint64_t written_bytes; /* Ever. */
    size_t sealed_bytes;    /* That its TLS stream has yet to send. */

    /* Its part of a backlog: these bytes, and the unsent splices before that index. */
    struct backlog *backlog; /* NULL if it has none. */
    size_t counted_bytes;
    size_t splices_counted;
};

/* What outboxes hold together, but for small output that is written at once. For any thread. */
struct backlog {
    size_t max_bytes;
    size_t max_descriptors;
    _Atomic size_t bytes;
    _Atomic size_t descriptors; /* That spans keep open. Those of one file share one. */
    _Atomic uint32_t *spans;    /* By descriptor, modulo `slots`. */
    size_t slots;
};

/* `descriptor_limit` is the process's. */
void backlog_init(struct backlog *backlog, size_t max_bytes, size_t max_descriptors,
                  size_t descriptor_limit);
void backlog_free(struct backlog *backlog);

static inline bool backlog_lacks_memory(const struct backlog *backlog)
{
    return backlog->bytes > backlog->max_bytes;
}

static inline bool backlog_lacks_descriptors(const struct backlog *backlog)
{
    return backlog->descriptors > backlog->max_descriptors;
}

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

/* The same through TLS, for which spans have to be read. */
enum outbox_state outbox_write_tls(struct outbox *outbox, struct tls_stream *stream,
                                   struct error *err);

/* Brings its part of the backlog up to date. The shared counts are touched only if it changed. */
void outbox_count(struct outbox *outbox, struct backlog *backlog);
void outbox_uncount(struct outbox *outbox);

static inline bool outbox_counts_spans(const struct outbox *outbox)
{
    return outbox->splices_counted > outbox->splices_sent;
}

void outbox_free(struct outbox *outbox);

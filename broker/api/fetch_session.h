/* fetch_session.h - The partitions that a reader follows, and which of them need looking at.
 *
 * Each entry watches its partition, so a fetch costs by what changed, not by what is followed. A
 * session belongs to its connection, which makes a cache, its eviction and its lock unnecessary:
 * a client that reconnects is told to start another, as it would be after an eviction. When
 * consumers have all the sessions that they may, further ones are left to send full fetches.
 *
 * Thread: the connection's worker.
 */
#pragma once

#include "broker/api/redirect.h"
#include "common/base/containers.h"

struct fetch_entry {
    struct fetch_session *session;
    struct topic_ref topic;
    struct fetch_partition wanted;
    struct partition *partition; /* A reference, or NULL. */
    struct watch watch;
    int64_t sent_high_watermark;
    int64_t sent_log_start_offset;
    bool behind;                     /* The last records sent were not the last there were. */
    enum error_code disk_error;      /* To be reported once. */
    struct fetch_entry *prev, *next; /* `prev` is NULL unless it is dirty. */
    UT_hash_handle hh;
    uint8_t key[];
};

struct fetch_session {
    int32_t id; /* 0 for one that lasts a single request. */
    int32_t next_epoch;
    bool by_topic_id;
    int8_t isolation_level;
    struct loop *worker;
    struct service *counted_in; /* NULL unless it takes one of the slots. */
    int64_t counted_partitions;
    int64_t set_aside_at_ms; /* When it last forgot an entry that was behind; 0 if never. */
    int64_t acl_version;     /* Under which its entries were let have their partitions. */
    struct fetch_entry *entries;
    struct fetch_entry *dirty; /* In the order in which they are served. */
    size_t dirty_count;
    struct task *on_dirty; /* Posted when an entry's partition changes; NULL if nobody waits. */
};

/* Opens, resumes or closes a session as the request says, and applies its lists. Gives NULL with
 * the reason in `code`. The caller frees a session whose id is 0. */
struct fetch_session *fetch_session_enter(struct request *request, enum error_code *code);

/* Takes NULL. */
void fetch_session_free(struct fetch_session *session);

/* Soiling puts a clean entry at the back of the line. */
void fetch_entry_soil(struct fetch_entry *entry);
void fetch_entry_clean(struct fetch_entry *entry);

/* Lets go of the partition, so that it is looked up afresh. */
void fetch_entry_detach(struct fetch_entry *entry);

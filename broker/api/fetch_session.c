#include "broker/api/fetch_session.h"

#include "common/base/clock.h"
#include "common/base/logging_rare.h"

#include <stdatomic.h>

enum {
    TOPIC_IDS_SINCE = 13,
    EPOCH_OPENING = 0,
    EPOCH_SESSIONLESS = -1,
    ENTRIES_MAX = 250000, /* As many as one request can list, so starting afresh always works. */
};

void fetch_entry_soil(struct fetch_entry *entry)
{
    if (entry->prev == NULL) {
        DL_APPEND(entry->session->dirty, entry);
        entry->session->dirty_count++;
    }
}

void fetch_entry_clean(struct fetch_entry *entry)
{
    if (entry->prev != NULL) {
        DL_DELETE(entry->session->dirty, entry);
        entry->session->dirty_count--;
        entry->prev = NULL;
    }
}

void fetch_entry_detach(struct fetch_entry *entry)
{
    if (entry->partition != NULL)
        partition_unwatch(entry->partition, &entry->watch);
    partition_release(entry->partition);
    entry->partition = NULL;
}

static void on_changed(struct task *task)
{
    struct fetch_entry *entry = CONTAINER_OF(task, struct fetch_entry, watch.task);
    struct fetch_session *session = entry->session;

    fetch_entry_soil(entry);
    /* Posted, not called, so that the changes already in the mailbox share one response. */
    if (session->on_dirty != NULL)
        loop_post(session->worker, session->on_dirty);
}

static void remove_entry(struct fetch_session *session, struct fetch_entry *entry)
{
    fetch_entry_detach(entry);
    fetch_entry_clean(entry);
    HASH_DEL(session->entries, entry);
    free(entry);
}

/* The key is the partition's number, then the topic's name or id. */
static struct fetch_entry *find_entry(const struct fetch_session *session, struct topic_ref topic,
                                      int32_t index, struct buffer *key)
{
    struct fetch_entry *entry;

    key->len = 0;
    buffer_append(key, &index, sizeof index);
    if (session->by_topic_id)
        buffer_append(key, &topic.id, sizeof topic.id);
    else
        buffer_append(key, topic.name.data, topic.name.len);
    HASH_FIND(hh, session->entries, key->data, (unsigned)key->len, entry);
    return entry;
}

static struct fetch_entry *add_entry(struct fetch_session *session, struct topic_ref topic,
                                     const struct buffer *key)
{
    struct fetch_entry *entry = xcalloc(1, sizeof *entry + key->len);

    memcpy(entry->key, key->data, key->len);
    entry->session = session;
    entry->topic = topic;
    if (!session->by_topic_id)
        entry->topic.name.data = entry->key + sizeof(int32_t);
    entry->watch = (struct watch){.task.run = on_changed, .loop = session->worker};
    entry->sent_high_watermark = -1;
    HASH_ADD_KEYPTR(hh, session->entries, entry->key, (unsigned)key->len, entry);
    return entry;
}

static void apply(struct fetch_session *session, const struct fetch_request *in)
{
    struct buffer key = {0};

    if (session->isolation_level != in->isolation_level)
        for (struct fetch_entry *entry = session->entries; entry != NULL; entry = entry->hh.next)
            fetch_entry_soil(entry);
    session->isolation_level = in->isolation_level;
    EACH(topic, in->topics) {
        struct topic_ref ref = {topic->name, topic->topic_id};

        EACH(wanted, topic->partitions) {
            struct fetch_entry *entry = find_entry(session, ref, wanted->index, &key);

            if (entry == NULL)
                entry = add_entry(session, ref, &key);
            /* A follower discards what it was told under the old epoch. */
            if (entry->wanted.current_leader_epoch != wanted->current_leader_epoch)
                entry->sent_high_watermark = -1;
            entry->wanted = *wanted;
            fetch_entry_soil(entry);
        }
    }
    EACH(topic, in->forgotten_topics) {
        EACH(index, topic->partitions) {
            struct fetch_entry *entry =
                find_entry(session, (struct topic_ref){topic->name, topic->topic_id}, *index, &key);
            if (entry == NULL || in->session_epoch <= EPOCH_OPENING)
                continue;
            if (entry->behind)
                session->set_aside_at_ms = clock_monotonic_ms();
            remove_entry(session, entry);
        }
    }
    buffer_free(&key);
}

static int32_t new_id(void)
{
    static _Atomic uint32_t opened;

    /* The clock keeps ids apart across a restart, which makes logs easier to follow. */
    return (int32_t)(((uint32_t)clock_wall_ms() + opened++) % INT32_MAX) + 1;
}

static enum error_code check_resumable(const struct fetch_session *session,
                                       const struct fetch_request *in, bool by_topic_id)
{
    if (session == NULL || session->id != in->session_id ||
        HASH_COUNT(session->entries) > ENTRIES_MAX)
        return ERR_FETCH_SESSION_ID_NOT_FOUND;
    if (session->next_epoch != in->session_epoch)
        return ERR_INVALID_FETCH_SESSION_EPOCH;
    return session->by_topic_id == by_topic_id ? ERR_NONE : ERR_FETCH_SESSION_TOPIC_ID_ERROR;
}

static void leave_slot(struct fetch_session *session)
{
    if (session->counted_in != NULL) {
        session->counted_in->fetch_sessions--;
        session->counted_in->fetch_session_partitions -= session->counted_partitions;
    }
    session->counted_in = NULL;
}

static bool take_slot(struct fetch_session *session, struct service *service)
{
    int32_t slots = service->node->config->fetch_session_slots;

    session->counted_in = service;
    if (++service->fetch_sessions <= slots)
        return true;
    if (slots > 0)
        LOG_WARN_RARELY("consumers have the %d fetch sessions that "
                        "max.incremental.fetch.session.cache.slots allows; the others send full "
                        "fetches",
                        slots);
    return false;
}

static bool count_partitions(struct fetch_session *session)
{
    struct service *service = session->counted_in;
    int32_t max = service->node->config->fetch_session_partitions;
    int64_t more = (int64_t)HASH_COUNT(session->entries) - session->counted_partitions;

    if (more == 0)
        return true;
    session->counted_partitions += more;
    if (atomic_fetch_add(&service->fetch_session_partitions, more) + more <= max || more < 0)
        return true;
    LOG_WARN_RARELY("a fetch session would exceed the %d partitions that "
                    "max.incremental.fetch.session.cache.partitions allows; its consumer sends "
                    "full fetches",
                    max);
    return false;
}

/* Whether the session may outlast this request. */
static bool may_keep(struct fetch_session *session, const struct request *request, bool opening)
{
    if (request_from_broker(request))
        return true;
    return (!opening || take_slot(session, request->service)) && count_partitions(session);
}

struct fetch_session *fetch_session_enter(struct request *request, enum error_code *code)
{
    const struct fetch_request *in = request->message;
    struct fetch_session **kept = &request_memory(request)->session;
    struct fetch_session *session = *kept;
    bool by_topic_id = request->header.api_version >= TOPIC_IDS_SINCE;
    bool opening = in->session_epoch == EPOCH_OPENING;

    if (opening || in->session_epoch == EPOCH_SESSIONLESS) {
        if (session != NULL && (opening || session->id == in->session_id)) {
            fetch_session_free(session);
            *kept = NULL;
        }
        session = xmalloc(sizeof *session);
        *session = (struct fetch_session){
            .id = opening ? new_id() : 0, .by_topic_id = by_topic_id, .worker = request->worker};
        if (opening)
            *kept = session;
    } else if ((*code = check_resumable(session, in, by_topic_id)) != ERR_NONE) {
        return NULL;
    }
    session->next_epoch = session->next_epoch % INT32_MAX + 1;
    apply(session, in);
    if (session->id == 0 || may_keep(session, request, opening))
        return session;

    *kept = NULL;
    if (opening) {
        leave_slot(session);
        session->id = 0;
        return session;
    }
    fetch_session_free(session);
    *code = ERR_FETCH_SESSION_ID_NOT_FOUND;
    return NULL;
}

void fetch_session_free(struct fetch_session *session)
{
    if (session == NULL)
        return;
    leave_slot(session);
    while (session->entries != NULL)
        remove_entry(session, session->entries);
    free(session);
}

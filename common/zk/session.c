/* The session's queue of jobs. The library's completions only record what they are told; users are
 * called from a task of the loop, where no call into the library is under way. */
#include "common/zk/session.h"

#include "common/base/arena.h"
#include "common/base/containers.h"
#include "common/zk/ensemble.h"
#include "common/zk/link.h"
#include "common/zk/paths.h"

/* Enough to keep the server busy, and few enough that it does not throttle other clients. */
enum {
    CALLS_IN_FLIGHT_MAX = 256
};

enum job_kind {
    JOB_READ,
    JOB_WRITE,
    JOB_MAKE_PATHS,
    JOB_PROTECT,
};

struct target {
    const char *path;
    size_t number; /* Of the caller's path that needs it. */
};

/* One request of a user. It takes `count` calls of the library, which are answered in order. */
struct job {
    struct zk *zk;
    struct zk_scope *scope; /* NULL once nobody wants the answer. */
    enum job_kind kind;
    size_t count, sent, answered;

    struct zk_read *reads;
    struct znode *nodes;
    zk_read_done *read_done;
    bool fresh;

    zoo_op_t *ops;
    zoo_op_result_t *results;
    size_t op_count;
    size_t guards; /* How many of the ops, at the front, are the scope's and not the caller's. */
    struct Stat last_set;
    struct target *paths;
    struct zk_outcome outcome;
    zk_write_done *write_done;

    struct arena arena; /* Holds the job too. */
    struct job *prev, *next;
};

struct zk_scope {
    struct zk *zk;
    const struct zk_listener *listener;
    void *context;
    char *guard;
    struct zk_scope *prev, *next;
};

enum notice_kind {
    NOTICE_CHANGED,
    NOTICE_DISCONNECTED,
    NOTICE_EXPIRED,
};

struct notice {
    enum notice_kind kind;
    char *path;
    struct notice *prev, *next;
};

struct zk {
    struct zk_link link;
    const char *chroot; /* Applied here, so that its own ancestors can be reached. */
    bool ever_connected;
    bool protects;
    size_t calls_in_flight;
    struct job *queue;
    struct job *finished;
    struct notice *notices;
    struct zk_scope *scopes;
    struct zk_scope *next_to_notify;
    struct task delivery;
};

static void job_free(struct job *job)
{
    arena_free(&job->arena);
}

static void deliver_soon(struct job *job)
{
    DL_APPEND(job->zk->finished, job);
    loop_post(job->zk->link.loop, &job->zk->delivery);
}

static void finish(struct job *job)
{
    DL_DELETE(job->zk->queue, job);
    deliver_soon(job);
}

static enum zk_status status_of(int code)
{
    switch (code) {
    case ZOK:
        return ZK_OK;
    case ZNONODE:
        return ZK_NO_NODE;
    case ZNODEEXISTS:
        return ZK_NODE_EXISTS;
    case ZBADVERSION:
        return ZK_BAD_VERSION;
    case ZNOTEMPTY:
        return ZK_NOT_EMPTY;
    case ZNOAUTH:
    case ZINVALIDACL:
        return ZK_DENIED;
    case ZCONNECTIONLOSS:
    case ZOPERATIONTIMEOUT:
    case ZINVALIDSTATE:
    case ZSESSIONEXPIRED:
    case ZSESSIONMOVED:
    case ZSESSIONCLOSEDREQUIRESASLAUTH:
    case ZAUTHFAILED:
    case ZTHROTTLEDOP:
    case ZCLOSING:
        return ZK_LOST;
    default:
        return ZK_REFUSED;
    }
}

/* Once one call has been lost, the answers after it are not matched to anything. */
static bool is_answer(struct zk *zk, int code)
{
    if (status_of(code) == ZK_LOST)
        zk->link.broken = true;
    return !zk->link.broken;
}

static void count_answer(struct job *job)
{
    job->zk->calls_in_flight--;
    if (++job->answered == job->count)
        finish(job);
}

static struct znode *record_node(struct job *job, int code, const struct Stat *stat)
{
    struct znode *node = &job->nodes[job->answered];

    *node = (struct znode){.status = status_of(code)};
    if (code == ZOK) {
        node->child_count = stat->numChildren;
        node->version = stat->version;
        node->created_zxid = stat->czxid;
        node->modified_zxid = stat->mzxid;
        node->modified_at_ms = stat->mtime;
        node->owner = stat->ephemeralOwner;
    }
    return node;
}

static void on_data(int code, const char *data, int len, const struct Stat *stat,
                    const void *context)
{
    struct job *job = (struct job *)context;

    if (!is_answer(job->zk, code))
        return;
    struct znode *node = record_node(job, code, stat);
    if (code == ZOK && data != NULL && len >= 0)
        node->data = arena_copy(&job->arena, (struct slice){(const uint8_t *)data, (size_t)len});
    count_answer(job);
}

static void on_children(int code, const struct String_vector *names, const struct Stat *stat,
                        const void *context)
{
    struct job *job = (struct job *)context;

    if (!is_answer(job->zk, code))
        return;
    struct znode *node = record_node(job, code, stat);
    if (code == ZOK && names->count > 0) {
        node->children.count = (size_t)names->count;
        node->children.items = arena_array(&job->arena, node->children.count, sizeof(char *));
        for (size_t i = 0; i < node->children.count; i++)
            node->children.items[i] =
                arena_memdup(&job->arena, names->data[i], strlen(names->data[i]) + 1);
    }
    count_answer(job);
}

static void on_access(int code, struct ACL_vector *acls, struct Stat *stat, const void *context)
{
    struct job *job = (struct job *)context;

    if (!is_answer(job->zk, code))
        return;
    struct znode *node = record_node(job, code, stat);
    for (int32_t i = 0; code == ZOK && i < acls->count; i++) {
        if (strcmp(acls->data[i].id.scheme, "world") == 0) {
            node->anyone_reads |= (acls->data[i].perms & ZOO_PERM_READ) != 0;
            node->anyone_writes |= (acls->data[i].perms & ~ZOO_PERM_READ) != 0;
        }
    }
    count_answer(job);
}

static void on_watch_set(int code, const struct Stat *stat, const void *context)
{
    (void)stat;
    is_answer((struct zk *)context, code);
}

static void on_synced(int code, const char *path, const void *context)
{
    (void)path;
    is_answer((struct zk *)context, code);
}

static void on_multi(int code, const void *context)
{
    struct job *job = (struct job *)context;

    if (!is_answer(job->zk, code))
        return;
    job->outcome = (struct zk_outcome){.status = status_of(code), .version = job->last_set.version};
    for (size_t i = job->op_count; code != ZOK && i-- > 0;)
        if (job->results[i].err == code)
            job->outcome.failed_op = i - MIN(i, job->guards);
    count_answer(job);
}

static void on_path_made(int code, const char *path, const void *context)
{
    struct job *job = (struct job *)context;

    (void)path;
    if (!is_answer(job->zk, code))
        return;
    /* An ancestor that we may not create is no obstacle if it exists, as its child then shows. */
    size_t number = job->paths[job->answered].number;
    bool is_ancestor =
        job->answered + 1 < job->count && job->paths[job->answered + 1].number == number;
    if (code != ZOK && code != ZNODEEXISTS && !is_ancestor && job->outcome.status == ZK_OK)
        job->outcome = (struct zk_outcome){.status = status_of(code), .failed_op = number};
    count_answer(job);
}

static void on_protected(int code, const void *context)
{
    struct job *job = (struct job *)context;

    if (!is_answer(job->zk, code))
        return;
    if (code != ZOK && code != ZNONODE && job->outcome.status == ZK_OK)
        job->outcome = (struct zk_outcome){.status = status_of(code), .failed_op = job->answered};
    count_answer(job);
}

/* `path` includes the chroot, or is on the way to it. "auth" stands for all of the logins, and
 * for a proxy's certificate if it shows one. Naming their digests instead would lock us out of a
 * server that hashes them with anything but SHA-1. */
static struct ACL_vector *permissions_for(const struct zk *zk, const char *path)
{
    enum {
        READ = 0x01,
        ALL = 0x1f,
    };
    static char auth[] = "auth", nobody[] = "", world[] = "world", anyone[] = "anyone";
    static struct ACL acls[] = {{ALL, {auth, nobody}}, {READ, {world, anyone}}};
    static struct ACL_vector private = {1, acls}, readable = {2, acls};
    size_t chroot_len = strlen(zk->chroot);

    if (!zk->protects)
        return &ZOO_OPEN_ACL_UNSAFE;
    return strlen(path) > chroot_len && path_is_private(path + chroot_len) ? &private : &readable;
}

static int send_read(struct job *job, zhandle_t *handle)
{
    const struct zk_read *read = &job->reads[job->sent];

    int code =
        job->fresh && job->sent == 0 ? zoo_async(handle, read->path, on_synced, job->zk) : ZOK;

    /* Only `exists` leaves a watch on a znode that is missing. */
    if (code == ZOK && read->watch)
        code = zoo_aexists(handle, read->path, 1, on_watch_set, job->zk);
    if (code != ZOK)
        return code;
    if (read->access)
        return zoo_aget_acl(handle, read->path, on_access, job);
    if (read->children)
        return zoo_aget_children2(handle, read->path, read->watch, on_children, job);
    return zoo_aget(handle, read->path, 0, on_data, job);
}

static int send_call(struct job *job, zhandle_t *handle)
{
    if (job->kind == JOB_READ)
        return send_read(job, handle);
    if (job->kind == JOB_WRITE)
        return zoo_amulti(handle, (int)job->op_count, job->ops, job->results, on_multi, job);

    const char *path = job->paths[job->sent].path;
    struct ACL_vector *permissions = permissions_for(job->zk, path);
    if (job->kind == JOB_PROTECT)
        return zoo_aset_acl(handle, path, ZK_ANY_VERSION, permissions, on_protected, job);
    return zoo_acreate(handle, path, NULL, -1, permissions, ZOO_PERSISTENT, on_path_made, job);
}

static void on_writable(void *owner, zhandle_t *handle)
{
    struct zk *zk = owner;
    struct job *job;

    DL_FOREACH(zk->queue, job) {
        while (job->sent < job->count) {
            if (zk->calls_in_flight == CALLS_IN_FLIGHT_MAX || !zk_link_usable(&zk->link))
                return;
            if (send_call(job, handle) != ZOK)
                zk->link.broken = true;
            job->sent++;
            zk->calls_in_flight++;
        }
    }
}

static void post_notice(struct zk *zk, enum notice_kind kind, const char *path)
{
    struct notice *notice = xmalloc(sizeof *notice);

    *notice = (struct notice){.kind = kind, .path = path ? xstrdup(path) : NULL};
    DL_APPEND(zk->notices, notice);
    loop_post(zk->link.loop, &zk->delivery);
}

/* Unsent writes fail too, or they would overtake the lost ones that they were meant to follow. */
static void interrupt_jobs(struct zk *zk)
{
    struct job *job, *next;

    zk->calls_in_flight = 0;
    DL_FOREACH_SAFE(zk->queue, job, next) {
        job->sent = job->answered = 0;
        job->outcome = (struct zk_outcome){.status = job->kind == JOB_WRITE ? ZK_LOST : ZK_OK};
        if (job->kind == JOB_WRITE || job->scope == NULL)
            finish(job);
    }
}

static void on_disconnected(void *owner)
{
    post_notice(owner, NOTICE_DISCONNECTED, NULL);
    interrupt_jobs(owner);
}

static void on_expired(void *owner)
{
    post_notice(owner, NOTICE_EXPIRED, NULL);
    interrupt_jobs(owner);
}

static void on_connected(void *owner)
{
    struct zk *zk = owner;

    if (zk->ever_connected)
        post_notice(zk, NOTICE_CHANGED, NULL);
    zk->ever_connected = true;
}

static void on_changed(void *owner, const char *path)
{
    struct zk *zk = owner;
    size_t chroot_len = strlen(zk->chroot);

    if (strncmp(path, zk->chroot, chroot_len) == 0)
        post_notice(zk, NOTICE_CHANGED, path + chroot_len);
}

static void notify(struct zk *zk, const struct notice *notice)
{
    for (struct zk_scope *scope = zk->scopes; scope != NULL; scope = zk->next_to_notify) {
        zk->next_to_notify = scope->next;
        if (notice->kind == NOTICE_EXPIRED && scope->listener->expired != NULL)
            scope->listener->expired(scope->context);
        else if (notice->kind == NOTICE_DISCONNECTED && scope->listener->disconnected != NULL)
            scope->listener->disconnected(scope->context);
        else if (notice->kind == NOTICE_CHANGED && scope->listener->changed != NULL)
            scope->listener->changed(scope->context, notice->path);
    }
}

static void deliver(struct task *task)
{
    struct zk *zk = CONTAINER_OF(task, struct zk, delivery);

    while (zk->notices != NULL) {
        struct notice *notice = zk->notices;
        DL_DELETE(zk->notices, notice);
        notify(zk, notice);
        free(notice->path);
        free(notice);
    }
    while (zk->finished != NULL) {
        struct job *job = zk->finished;
        DL_DELETE(zk->finished, job);
        if (job->scope != NULL && job->kind == JOB_READ)
            job->read_done(job->scope->context, job->nodes);
        else if (job->scope != NULL)
            job->write_done(job->scope->context, job->outcome);
        job_free(job);
    }
}

struct zk *zk_new(struct loop *loop, const char *connect, int32_t session_timeout_ms,
                  struct error *err)
{
    static const struct zk_link_events events = {.connected = on_connected,
                                                 .disconnected = on_disconnected,
                                                 .expired = on_expired,
                                                 .changed = on_changed,
                                                 .writable = on_writable};
    struct zk *zk = xcalloc(1, sizeof *zk);

    if (!zk_link_open(&zk->link, loop, connect, session_timeout_ms, &events, zk, err)) {
        free(zk);
        return NULL;
    }
    zk->chroot = ensemble_chroot(zk->link.ensemble);
    zk->delivery.run = deliver;
    return zk;
}

void zk_log_in(struct zk *zk, struct logins logins, bool protects)
{
    INVARIANT(zk->link.handle == NULL && (logins.count > 0 || !protects));
    zk->link.logins = logins;
    zk->protects = protects;
}

void zk_make_secondary(struct zk *zk)
{
    zk->link.secondary = true;
}

void zk_free(struct zk *zk)
{
    if (zk == NULL)
        return;
    while (zk->scopes != NULL) {
        INVARIANT(zk->scopes->listener->closing != NULL);
        zk->scopes->listener->closing(zk->scopes->context);
    }
    zk_link_close(&zk->link);
    interrupt_jobs(zk);
    deliver(&zk->delivery); /* With no scope left, this only frees. */
    loop_cancel(zk->link.loop, &zk->delivery);
    free(zk);
}

struct loop *zk_loop(const struct zk *zk)
{
    return zk->link.loop;
}

bool zk_has_chroot(const struct zk *zk)
{
    return zk->chroot[0] != '\0';
}

int64_t zk_session_id(const struct zk *zk)
{
    return zk->link.session.client_id;
}

int32_t zk_session_timeout_ms(const struct zk *zk)
{
    return zk->link.timeout_ms;
}

const char *zk_trouble(const struct zk *zk)
{
    return zk->link.connected ? NULL : zk->link.trouble;
}

struct zk_scope *zk_scope_new(struct zk *zk, const struct zk_listener *listener, void *context)
{
    struct zk_scope *scope = xmalloc(sizeof *scope);

    *scope = (struct zk_scope){.zk = zk, .listener = listener, .context = context};
    DL_APPEND(zk->scopes, scope);
    return scope;
}

void zk_scope_free(struct zk_scope *scope)
{
    if (scope == NULL)
        return;
    struct zk *zk = scope->zk;
    struct job *job, *next;

    DL_FOREACH_SAFE(zk->queue, job, next) {
        if (job->scope != scope)
            continue;
        job->scope = NULL;
        job->count = job->sent;
        if (job->answered == job->count)
            finish(job);
    }
    DL_FOREACH(zk->finished, job)
        if (job->scope == scope)
            job->scope = NULL;
    if (zk->next_to_notify == scope)
        zk->next_to_notify = scope->next;
    DL_DELETE(zk->scopes, scope);
    free(scope->guard);
    free(scope);
}

void zk_scope_guard(struct zk_scope *scope, const char *path)
{
    free(scope->guard);
    scope->guard = xstrdup(path);
}

static struct job *job_new(struct zk_scope *scope, enum job_kind kind)
{
    struct arena arena = {0};
    struct job *job = arena_alloc(&arena, sizeof *job);

    *job = (struct job){.zk = scope->zk, .scope = scope, .kind = kind, .arena = arena};
    return job;
}

static const char *full_path(struct job *job, const char *path)
{
    if (strcmp(path, "/") == 0)
        return zk_has_chroot(job->zk) ? job->zk->chroot : "/";
    INVARIANT(path[0] == '/' && path[strlen(path) - 1] != '/');
    return (const char *)arena_printf(&job->arena, "%s%s", job->zk->chroot, path).data;
}

static void enqueue(struct job *job, size_t calls)
{
    job->count = calls;
    if (calls == 0) {
        deliver_soon(job);
        return;
    }
    DL_APPEND(job->zk->queue, job);
    zk_link_wake(&job->zk->link);
}

static void submit_read(struct zk_scope *scope, const struct zk_read *reads, size_t count,
                        bool fresh, zk_read_done *done)
{
    struct job *job = job_new(scope, JOB_READ);

    job->read_done = done;
    job->fresh = fresh;
    job->reads = arena_memdup(&job->arena, reads, count * sizeof *reads);
    job->nodes = arena_array(&job->arena, count, sizeof *job->nodes);
    for (size_t i = 0; i < count; i++)
        job->reads[i].path = full_path(job, reads[i].path);
    enqueue(job, count);
}

void zk_read(struct zk_scope *scope, const struct zk_read *reads, size_t count, zk_read_done *done)
{
    submit_read(scope, reads, count, false, done);
}

void zk_read_fresh(struct zk_scope *scope, const struct zk_read *reads, size_t count,
                   zk_read_done *done)
{
    submit_read(scope, reads, count, true, done);
}

/* Returns at least what it takes on the wire. */
static size_t translate_op(struct job *job, const struct zk_op *op, zoo_op_t *out)
{
    const char *path = full_path(job, op->path);
    const char *data = (const char *)arena_copy(&job->arena, op->data).data;
    int len = data != NULL ? (int)op->data.len : -1;

    switch (op->kind) {
    case ZK_CREATE:
    case ZK_CREATE_EPHEMERAL:
        zoo_create_op_init(out, path, data, len, permissions_for(job->zk, path),
                           op->kind == ZK_CREATE ? ZOO_PERSISTENT : ZOO_EPHEMERAL, NULL, 0);
        break;
    case ZK_CREATE_SEQUENTIAL:
        zoo_create_op_init(out, path, data, len, permissions_for(job->zk, path),
                           ZOO_PERSISTENT_SEQUENTIAL, NULL, 0);
        break;
    case ZK_SET:
        zoo_set_op_init(out, path, data, len, op->version, &job->last_set);
        break;
    case ZK_DELETE:
        zoo_delete_op_init(out, path, op->version);
        break;
    case ZK_CHECK:
        zoo_check_op_init(out, path, op->version);
        break;
    }
    return strlen(job->zk->chroot) + zk_op_bytes(op);
}

void zk_write(struct zk_scope *scope, const struct zk_op *ops, size_t count, zk_write_done *done)
{
    struct job *job = job_new(scope, JOB_WRITE);
    size_t bytes = 0;

    job->write_done = done;
    job->guards = scope->guard != NULL;
    job->op_count = job->guards + count;
    job->ops = arena_array(&job->arena, job->op_count, sizeof *job->ops);
    job->results = arena_array(&job->arena, job->op_count, sizeof *job->results);
    if (scope->guard != NULL)
        bytes += translate_op(job, &(struct zk_op){ZK_CHECK, scope->guard, {0}, ZK_ANY_VERSION},
                              job->ops);
    for (size_t i = 0; i < count; i++)
        bytes += translate_op(job, &ops[i], &job->ops[job->guards + i]);
    if (bytes > ZK_WRITE_MAX_BYTES)
        job->outcome.status = ZK_TOO_LARGE;
    enqueue(job, count > 0 && bytes <= ZK_WRITE_MAX_BYTES);
}

void zk_make_paths(struct zk_scope *scope, const char *const *paths, size_t count,
                   zk_write_done *done)
{
    struct job *job = job_new(scope, JOB_MAKE_PATHS);
    VEC(struct target) all = {0};

    for (size_t i = 0; i < count; i++) {
        const char *path = full_path(job, paths[i]);
        for (const char *end = path; *end != '\0';) {
            end = strchrnul(end + 1, '/');
            struct slice prefix = {(const uint8_t *)path, (size_t)(end - path)};
            VEC_PUSH(all, (struct target){(const char *)arena_copy(&job->arena, prefix).data, i});
        }
    }
    job->write_done = done;
    job->paths = arena_memdup(&job->arena, all.items, all.count * sizeof *all.items);
    enqueue(job, all.count);
    VEC_FREE(all);
}

void zk_protect(struct zk_scope *scope, const char *const *paths, size_t count, zk_write_done *done)
{
    struct job *job = job_new(scope, JOB_PROTECT);

    job->write_done = done;
    job->paths = arena_array(&job->arena, count, sizeof *job->paths);
    for (size_t i = 0; i < count; i++)
        job->paths[i] = (struct target){full_path(job, paths[i]), i};
    enqueue(job, count);
}

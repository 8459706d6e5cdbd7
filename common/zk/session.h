/* session.h - A ZooKeeper session on an event loop, which reconnects and outlives expiry.
 *
 * Work is submitted through a scope, and freeing the scope silences all of it. Requests are copied,
 * and carried out in the order of submission. Callbacks run later, never within a call made here;
 * they may submit more and free any scope, but not the session.
 *
 * Thread: the loop's.
 */
#pragma once

#include "common/base/error.h"
#include "common/config/logins.h"
#include "common/net/loop.h"
#include "common/zk/znode.h"

struct zk;
struct zk_scope;

/* `connect` is zookeeper.connect: hosts and an optional chroot, which zk_make_paths creates if it
 * is missing. Fails only if that is malformed. Operations may be submitted at once. */
struct zk *zk_new(struct loop *loop, const char *connect, int32_t session_timeout_ms,
                  struct error *err);

/* Right after zk_new. It logs in as each of `logins`, which must outlive it and may be none. If it
 * `protects`, only they may change the znodes that it creates, or read the private ones. */
void zk_log_in(struct zk *zk, struct logins logins, bool protects);

/* For a session beside the main one, with no ephemeral znodes. It logs nothing, and is left to
 * expire, since closing it would wait for a server that hangs. */
void zk_make_secondary(struct zk *zk);

/* Closes the session, which removes its ephemeral znodes. Takes NULL. */
void zk_free(struct zk *zk);

struct loop *zk_loop(const struct zk *zk);
bool zk_has_chroot(const struct zk *zk);

/* 0 while there is no session. */
int64_t zk_session_id(const struct zk *zk);

/* As the server granted it, or until then as it was asked for. */
int32_t zk_session_timeout_ms(const struct zk *zk);

/* Why there is no connection, or NULL if there is one. */
const char *zk_trouble(const struct zk *zk);

/* Each may be NULL. */
struct zk_listener {
    /* A watch of this scope or of another has fired, and is spent. A NULL path follows a
     * reconnection: anything may have changed, and every watch is spent. */
    void (*changed)(void *context, const char *path);
    /* The connection has broken. This comes before the answers to what was under way. */
    void (*disconnected)(void *context);
    /* The ephemeral znodes are gone. A new session is on its way. */
    void (*expired)(void *context);
    /* zk_free was called with the scope still open. This must free the scope. */
    void (*closing)(void *context);
};

/* `listener` must outlive the scope. `context` goes to every callback. */
struct zk_scope *zk_scope_new(struct zk *zk, const struct zk_listener *listener, void *context);

/* A write that has been sent may still happen. Takes NULL. */
void zk_scope_free(struct zk_scope *scope);

/* From now on the scope's writes happen only while this znode exists. Without it, a write fails as
 * if its first operation had. */
void zk_scope_guard(struct zk_scope *scope, const char *path);

/* Gets an answer for each read, which lasts for the call. */
typedef void zk_read_done(void *context, const struct znode *nodes);
typedef void zk_write_done(void *context, struct zk_outcome outcome);

/* Pipelined, and repeated until a connection lasts long enough, so never ZK_LOST. */
void zk_read(struct zk_scope *scope, const struct zk_read *reads, size_t count, zk_read_done *done);

/* The same, once the server has caught up with what was written through the ensemble's others. */
void zk_read_fresh(struct zk_scope *scope, const struct zk_read *reads, size_t count,
                   zk_read_done *done);

/* One multi, sent at most once. After ZK_LOST, a read shows whether it happened. */
void zk_write(struct zk_scope *scope, const struct zk_op *ops, size_t count, zk_write_done *done);

/* Creates, with null data, whichever of these paths and their ancestors are missing. It is
 * repeated like a read. `failed_op` is the number of a path. */
void zk_make_paths(struct zk_scope *scope, const char *const *paths, size_t count,
                   zk_write_done *done);

/* Gives each of these znodes, if it exists, the permissions that it would be created with now. It
 * is repeated and reported in the same way. */
void zk_protect(struct zk_scope *scope, const char *const *paths, size_t count,
                zk_write_done *done);

/* znodes.h - Reads and writes the cluster's znodes, as a tool would. Paths are under its chroot.
 *
 * Owns:   a ZooKeeper session, opened when needed.
 * Thread: the test's.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct znode {
    const char *data; /* NULL if there is no such node. */
    int64_t created_zxid;
    int64_t owner_session; /* 0 unless it is ephemeral. */
    int32_t version;
};

struct znode znode_read(const char *path);
struct znode znode_read_outside_chroot(const char *path);
bool znode_exists(const char *path);

/* Its data, and its children's names, sorted, as in "a b". Both are MISSING if it is. */
#define MISSING "(no such znode)"
const char *znode_text(const char *path);
const char *znode_children(const char *path);

/* A member of the node's JSON object; NULL if either is missing. */
json_t *znode_member(const char *path, const char *key);

/* The same as compact JSON, but with no quotes around a string; MISSING if either is. */
const char *znode_field(const char *path, const char *key);

/* What ZooKeeper's ACLs let one with no credentials do to a node, and to its list of children. */
struct znode_rights {
    bool missing;
    bool reads;
    bool changes;
};

struct znode_rights znode_rights(const char *path);

/* Stops everyone from reading it, or lets them again. */
void znode_hide(const char *path, bool hidden);

/* Lets only this identity change it, as Kafka's zookeeper.set.acl does. It cannot be undone. */
void znode_give_to(const char *path, const char *scheme, const char *id);

/* Creates the node, or sets its data. */
void znode_write(const char *path, const char *data);

/* Creates it for as long as the test runs, in one transaction with the deletion of any other. */
void znode_seize(const char *path, const char *data);

/* Deletes the nodes in one transaction. `paths` ends with NULL. */
void znodes_delete(const char *const *paths);

/* The same, but false if one of them is missing. */
bool znodes_try_delete(const char *const *paths);

/* Deletes the node and all under it, in one transaction. */
void znode_delete_tree(const char *path);

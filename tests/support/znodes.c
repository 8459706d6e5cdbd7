#include "tests/support/znodes.h"

#include "common/base/containers.h"
#include "tests/support/scenario.h"
#include "tests/support/zookeeper.h"

#include <poll.h>
#include <signal.h>
#include <zookeeper/zookeeper.h>

enum {
    SESSION_TIMEOUT_MS = 300000 /* Nothing pings between calls. */
};

/* The one call in flight. It is static because closing the session may complete it. */
static struct {
    bool done;
    int code;
    struct znode node;
    char **children;
    struct znode_rights rights;
} call;

static zhandle_t *session;

static void close_session(void *context)
{
    (void)context;
    if (session != NULL)
        zookeeper_close(session);
    session = NULL;
}

static void ignore_log(const char *line)
{
    (void)line;
}

static void drive_session(void)
{
    struct timeval timeout;
    int fd;
    int interest;

    if (zookeeper_interest(session, &fd, &interest, &timeout) != ZOK)
        return;
    struct pollfd watch = {
        .fd = fd,
        .events =
            (interest & ZOOKEEPER_READ ? POLLIN : 0) | (interest & ZOOKEEPER_WRITE ? POLLOUT : 0),
    };
    poll(&watch, 1, 100);
    zookeeper_process(session, (watch.revents & ~POLLOUT ? ZOOKEEPER_READ : 0) |
                                   (watch.revents & POLLOUT ? ZOOKEEPER_WRITE : 0));
}

static void drive_until(bool (*condition)(void))
{
    int64_t since_ms = clock_monotonic_ms();

    while (!condition()) {
        if (clock_monotonic_ms() - since_ms > PATIENCE_MS)
            FAIL("ZooKeeper does not answer");
        drive_session();
    }
}

static bool connected(void)
{
    return zoo_state(session) == ZOO_CONNECTED_STATE;
}

static bool call_done(void)
{
    return call.done;
}

/* As after a restart of the server. A new session is simpler than the old one's reconnection. */
static bool session_broken(void)
{
    struct timeval timeout;
    int fd;
    int interest;

    return zookeeper_interest(session, &fd, &interest, &timeout) != ZOK ||
           poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) != 0;
}

static zhandle_t *begin_call(void)
{
    if (session != NULL && session_broken())
        close_session(NULL);
    if (session == NULL) {
        signal(SIGPIPE, SIG_IGN);
        session = zookeeper_init2(zookeeper_address(), NULL, SESSION_TIMEOUT_MS, NULL, NULL, 0,
                                  ignore_log);
        REQUIRE(session != NULL);
        defer(close_session, NULL);
        drive_until(connected);
    }
    memset(&call, 0, sizeof call);
    return session;
}

/* Returns false for the `tolerated` error, and fails the test on any other. */
static bool end_call(int submitted, int tolerated, const char *path)
{
    if (submitted == ZOK)
        drive_until(call_done);
    int code = submitted == ZOK ? call.code : submitted;
    if (code != ZOK && code != tolerated)
        FAIL("znode %s: %s", path, zerror(code));
    return code == ZOK;
}

static void on_done(int code, const void *context)
{
    (void)context;
    call.done = true;
    call.code = code;
}

static void on_created(int code, const char *path, const void *context)
{
    (void)path;
    on_done(code, context);
}

static void on_set(int code, const struct Stat *stat, const void *context)
{
    (void)stat;
    on_done(code, context);
}

static void on_data(int code, const char *data, int len, const struct Stat *stat,
                    const void *context)
{
    if (code == ZOK)
        call.node = (struct znode){
            .data = len > 0 ? text_of((struct slice){(const uint8_t *)data, len}) : "",
            .created_zxid = stat->czxid,
            .owner_session = stat->ephemeralOwner,
            .version = stat->version,
        };
    on_done(code, context);
}

static const char *in_chroot(const char *path)
{
    return *zookeeper_chroot() || *path ? textf("%s%s", zookeeper_chroot(), path) : "/";
}

struct znode znode_read_outside_chroot(const char *path)
{
    end_call(zoo_aget(begin_call(), path, 0, on_data, NULL), ZNONODE, path);
    return call.node;
}

struct znode znode_read(const char *path)
{
    return znode_read_outside_chroot(in_chroot(path));
}

bool znode_exists(const char *path)
{
    return znode_read(path).data != NULL;
}

const char *znode_text(const char *path)
{
    const char *data = znode_read(path).data;

    return data ? data : MISSING;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void on_children(int code, const struct String_vector *names, const void *context)
{
    if (code == ZOK) {
        call.children = arena_array(test_arena(), names->count + 1, sizeof *call.children);
        for (int i = 0; i < names->count; i++)
            call.children[i] = textf("%s", names->data[i]);
        qsort(call.children, names->count, sizeof *call.children, compare_names);
    }
    on_done(code, context);
}

/* NULL if there is no such node. */
static char **children_of(const char *path)
{
    end_call(zoo_aget_children(begin_call(), in_chroot(path), 0, on_children, NULL), ZNONODE, path);
    return call.children;
}

const char *znode_children(const char *path)
{
    char **names = children_of(path);
    const char *text = "";

    if (names == NULL)
        return MISSING;
    for (; *names != NULL; names++)
        text = textf("%s%s%s", text, *text ? " " : "", *names);
    return text;
}

static void release_json(void *json)
{
    json_decref(json);
}

json_t *znode_member(const char *path, const char *key)
{
    const char *data = znode_read(path).data;

    if (data == NULL)
        return NULL;
    json_t *object = json_loads(data, 0, NULL);
    if (!json_is_object(object))
        FAIL("znode %s holds no JSON object: %s", path, data);
    defer(release_json, object);
    return json_object_get(object, key);
}

const char *znode_field(const char *path, const char *key)
{
    const char *data = znode_read(path).data;
    json_t *object = data ? json_loads(data, 0, NULL) : NULL;
    json_t *value = json_object_get(object, key);
    char *dump = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    const char *text =
        dump ? textf("%s", json_is_string(value) ? json_string_value(value) : dump) : MISSING;

    free(dump);
    json_decref(object);
    return text;
}

static void on_acls(int code, struct ACL_vector *acls, struct Stat *stat, const void *context)
{
    (void)stat;
    for (int i = 0; code == ZOK && i < acls->count; i++) {
        if (strcmp(acls->data[i].id.scheme, "digest") != 0) {
            call.rights.reads |= (acls->data[i].perms & ZOO_PERM_READ) != 0;
            call.rights.changes |= (acls->data[i].perms & ~ZOO_PERM_READ) != 0;
        }
    }
    call.rights.missing = code == ZNONODE;
    on_done(code == ZNONODE ? ZOK : code, context);
}

struct znode_rights znode_rights(const char *path)
{
    end_call(zoo_aget_acl(begin_call(), in_chroot(path), on_acls, NULL), ZNOAUTH, path);
    return call.rights;
}

void znode_hide(const char *path, bool hidden)
{
    struct ACL acl = {hidden ? ZOO_PERM_ALL & ~ZOO_PERM_READ : ZOO_PERM_ALL, ZOO_ANYONE_ID_UNSAFE};

    end_call(zoo_aset_acl(begin_call(), in_chroot(path), -1, &(struct ACL_vector){1, &acl}, on_done,
                          NULL),
             ZOK, path);
}

void znode_give_to(const char *path, const char *scheme, const char *id)
{
    struct ACL acls[] = {{ZOO_PERM_ALL, {textf("%s", scheme), textf("%s", id)}},
                         {ZOO_PERM_READ, ZOO_ANYONE_ID_UNSAFE}};

    end_call(zoo_aset_acl(begin_call(), in_chroot(path), -1, &(struct ACL_vector){2, acls}, on_done,
                          NULL),
             ZOK, path);
}

void znode_write(const char *path, const char *data)
{
    const char *full = in_chroot(path);
    int len = (int)strlen(data);

    if (!end_call(zoo_aset(begin_call(), full, data, len, -1, on_set, NULL), ZNONODE, path))
        end_call(zoo_acreate(begin_call(), full, data, len, &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT,
                             on_created, NULL),
                 ZOK, path);
}

void znode_seize(const char *path, const char *data)
{
    int first = znode_exists(path) ? 0 : 1;
    zoo_op_t ops[2];
    zoo_op_result_t *results = arena_array(test_arena(), ARRAY_LEN(ops), sizeof *results);

    zoo_delete_op_init(&ops[0], in_chroot(path), -1);
    zoo_create_op_init(&ops[1], in_chroot(path), data, (int)strlen(data), &ZOO_OPEN_ACL_UNSAFE,
                       ZOO_EPHEMERAL, NULL, 0);
    end_call(zoo_amulti(begin_call(), 2 - first, ops + first, results, on_done, NULL), ZOK, path);
}

static bool delete_all(const char *const *paths, int tolerated)
{
    int count = 0;

    while (paths[count] != NULL)
        count++;
    zoo_op_t *ops = arena_array(test_arena(), count, sizeof *ops);
    zoo_op_result_t *results = arena_array(test_arena(), count, sizeof *results);
    for (int i = 0; i < count; i++)
        zoo_delete_op_init(&ops[i], in_chroot(paths[i]), -1);
    return end_call(zoo_amulti(begin_call(), count, ops, results, on_done, NULL), tolerated,
                    paths[0]);
}

void znodes_delete(const char *const *paths)
{
    delete_all(paths, ZOK);
}

bool znodes_try_delete(const char *const *paths)
{
    return delete_all(paths, ZNONODE);
}

void znode_delete_tree(const char *path)
{
    VEC(const char *) found = {0};

    VEC_PUSH(found, path);
    for (size_t i = 0; i < found.count; i++) {
        const char *parent = found.items[i];

        for (char **name = children_of(parent); name != NULL && *name != NULL; name++)
            VEC_PUSH(found, textf("%s/%s", parent, *name));
    }
    const char **deepest_first = arena_array(test_arena(), found.count + 1, sizeof *deepest_first);
    for (size_t i = 0; i < found.count; i++)
        deepest_first[i] = found.items[found.count - 1 - i];
    VEC_FREE(found);
    znodes_delete(deepest_first);
}

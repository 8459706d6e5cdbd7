/* dev.c - `rookery dev`: a private ZooKeeper and brokers, as children, until a signal. */
#include "broker/cli/client.h"
#include "broker/cli/dev_zookeeper.h"
#include "broker/cli/invocation.h"
#include "broker/cli/output.h"
#include "broker/cli/values.h"
#include "common/base/clock.h"
#include "common/net/listener.h"

#include <signal.h>
#include <unistd.h>

#define TEXT(dev, ...) ((const char *)arena_printf((dev)->arena, __VA_ARGS__).data)

enum {
    START_LIMIT_S = 120,
    STOP_LIMIT_MS = 30000,
    ASK_LIMIT_MS = 1000,
    POLL_NS = 25 * 1000 * 1000,
    REPLICAS = 3,
};

struct dev_broker {
    int32_t port, http_port;
    struct child child;
};

struct dev {
    struct arena *arena;
    struct word_list overrides;
    struct dev_home home;
    struct dev_zookeeper zookeeper;
    struct {
        struct dev_broker *items;
        size_t count;
    } brokers;
    VEC(struct listener *) reserved;
    sigset_t signals;
    bool announced;
    bool interrupted;
};

static bool check_overrides(struct word_list overrides, struct error *err)
{
    static const char *const chosen[] = {
        "broker.id", "node.id", "listeners",     "advertised.listeners",
        "log.dirs",  "log.dir", "http.listener", "zookeeper.connect",
    };

    EACH(override, overrides)
        for (size_t i = 0; i < ARRAY_LEN(chosen); i++)
            if (slice_is(pair_of(*override).name, chosen[i]))
                return fail(err, ERR_INVALID_CONFIG,
                            "`rookery dev` chooses %s itself; see --port and --dir, or use "
                            "`rookery serve`",
                            chosen[i]);
    return true;
}

/* A socket that is bound but does not listen keeps the port from being given to anyone else, and
 * lets our child take it. */
static bool reserve_port(struct dev *dev, int32_t wanted, int32_t *port, struct error *err)
{
    struct listener *listener = listener_open(
        &(struct listener_options){
            .host = DEV_HOST, .port = wanted, .send_buffer_bytes = -1, .receive_buffer_bytes = -1},
        err);

    if (listener == NULL)
        return false;
    VEC_PUSH(dev->reserved, listener);
    *port = listener_port(listener);
    return true;
}

static bool reserve_ports(struct dev *dev, int32_t first, struct error *err)
{
    int32_t wanted = first;

    if (first + (int32_t)dev->brokers.count - 1 > UINT16_MAX)
        return fail(err, ERR_INVALID_CONFIG, "%zu brokers do not fit above port %d; lower --port",
                    dev->brokers.count, first);
    EACH(broker, dev->brokers) {
        if (!reserve_port(dev, first == 0 ? 0 : wanted++, &broker->port, err)) {
            struct error cause = *err;
            return fail(err, cause.code, "%.400s (--port names another, and --port 0 any free one)",
                        cause.message);
        }
    }
    EACH(broker, dev->brokers)
        if (!reserve_port(dev, 0, &broker->http_port, err))
            return false;
    return reserve_port(dev, 0, &dev->zookeeper.port, err);
}

static bool open_home(struct dev *dev, const char *path, struct error *err)
{
    size_t count = dev->brokers.count;

    if (!dev_home_open(&dev->home, path, dev->arena, err))
        return false;
    while (access(dev_home_path(&dev->home, TEXT(dev, "broker-%zu", count + 1)), F_OK) == 0)
        count++;
    return count == dev->brokers.count ||
           fail(err, ERR_INVALID_CONFIG, "%s holds the data of %zu brokers; add --brokers %zu",
                dev->home.path, count, count);
}

static bool start_broker(struct dev *dev, const char *program, size_t id, struct error *err)
{
    struct dev_broker *broker = &dev->brokers.items[id - 1];
    const char *folder = TEXT(dev, "broker-%zu", id);
    size_t replicas = MIN(dev->brokers.count, REPLICAS), minimum = replicas == REPLICAS ? 2 : 1;
    const char *own[] = {
        TEXT(dev, "broker.id=%zu", id),
        TEXT(dev, "listeners=PLAINTEXT://" DEV_HOST ":%d", broker->port),
        TEXT(dev, "http.listener=" DEV_HOST ":%d", broker->http_port),
        TEXT(dev, "log.dirs=%s/data", folder),
        TEXT(dev, "zookeeper.connect=" DEV_HOST ":%d", dev->zookeeper.port),
        TEXT(dev, "zookeeper.connection.timeout.ms=%d", START_LIMIT_S * 1000),
        TEXT(dev, "num.partitions=%zu", dev->brokers.count),
        TEXT(dev, "default.replication.factor=%zu", replicas),
        TEXT(dev, "min.insync.replicas=%zu", minimum),
        TEXT(dev, "offsets.topic.replication.factor=%zu", replicas),
        TEXT(dev, "transaction.state.log.replication.factor=%zu", replicas),
        TEXT(dev, "transaction.state.log.min.isr=%zu", minimum),
        "group.initial.rebalance.delay.ms=0",
        "controlled.shutdown.enable=false", /* They all stop at once. */
    };
    VEC(const char *) argv = {0};

    VEC_PUSH(argv, program);
    VEC_PUSH(argv, "serve");
    VEC_PUSH(argv, "/dev/null"); /* With no file, it would read KAFKA_* variables. */
    for (size_t i = 0; i < ARRAY_LEN(own); i++)
        VEC_PUSH(argv, TEXT(dev, "--override=%s", own[i]));
    EACH(override, dev->overrides)
        VEC_PUSH(argv, TEXT(dev, "--override=%s", *override));
    VEC_PUSH(argv, NULL);

    broker->child =
        (struct child){.name = TEXT(dev, "broker %zu", id),
                       .log_path = TEXT(dev, "%s/%s/output.log", dev->home.path, folder)};
    bool ok = dev_home_add(&dev->home, folder, err) &&
              child_start(&broker->child, dev->home.path, argv.items, err);
    VEC_FREE(argv);
    return ok;
}

static bool start_brokers(struct dev *dev, struct error *err)
{
    char program[PATH_MAX];

    if (realpath("/proc/self/exe", program) == NULL)
        return fail_errno(err, ERR_UNKNOWN_SERVER_ERROR, "cannot find this program's own file");
    for (size_t id = 1; id <= dev->brokers.count; id++)
        if (!start_broker(dev, program, id, err))
            return false;
    return true;
}

static void catch_signals(struct dev *dev)
{
    struct sigaction hang_up;

    sigemptyset(&dev->signals);
    sigaddset(&dev->signals, SIGINT);
    sigaddset(&dev->signals, SIGTERM);
    sigaddset(&dev->signals, SIGCHLD);
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) /* As by nohup. */
        sigaddset(&dev->signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &dev->signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
}

/* With no limit, until a child ends or it is time to stop. */
static void await_signal(struct dev *dev, const struct timespec *limit)
{
    int signal = sigtimedwait(&dev->signals, NULL, limit);

    dev->interrupted |= signal > 0 && signal != SIGCHLD;
}

static bool check_running(struct child *child, struct error *err)
{
    if (!child_reap(child))
        return true;
    child_show_log(child);
    return fail(err, ERR_UNKNOWN_SERVER_ERROR, "%s %s", child->name, child->ending);
}

/* False if it failed, or was interrupted. */
static bool await_start(struct dev *dev, bool (*serves)(const struct dev *dev),
                        const struct child *blamed, struct error *err)
{
    int64_t deadline_ms = clock_monotonic_ms() + START_LIMIT_S * 1000;

    while (!serves(dev)) {
        await_signal(dev, &(struct timespec){.tv_nsec = POLL_NS});
        if (dev->interrupted || !check_running(&dev->zookeeper.child, err))
            return false;
        EACH(broker, dev->brokers)
            if (!check_running(&broker->child, err))
                return false;
        if (clock_monotonic_ms() > deadline_ms) {
            child_show_log(blamed);
            return fail(err, ERR_REQUEST_TIMED_OUT, "%s does not serve after %d s", blamed->name,
                        START_LIMIT_S);
        }
    }
    return true;
}

static bool zookeeper_serves(const struct dev *dev)
{
    return dev_zookeeper_serves(&dev->zookeeper);
}

static bool knows_all(const struct dev *dev, const struct dev_broker *broker)
{
    struct arena arena = {0};
    struct error err;
    const char *address = (const char *)arena_printf(&arena, DEV_HOST ":%d", broker->port).data;
    struct client *client = client_open(address, NULL, ASK_LIMIT_MS, &arena, &err);
    const struct metadata_response *cluster =
        client != NULL ? client_metadata(client, (struct string_list){0}, &err) : NULL;
    bool knows = cluster != NULL && cluster->controller_id != NO_BROKER &&
                 cluster->brokers.count >= dev->brokers.count;

    client_close(client);
    arena_free(&arena);
    return knows;
}

static bool brokers_serve(const struct dev *dev)
{
    EACH(broker, dev->brokers)
        if (!knows_all(dev, broker))
            return false;
    return true;
}

static void announce(struct dev *dev)
{
    const char *servers = "";

    printf("%-10s " DEV_HOST ":%-5d  pid %d\n", "ZooKeeper", dev->zookeeper.port,
           dev->zookeeper.child.pid);
    EACH(broker, dev->brokers) {
        printf("%-10s " DEV_HOST ":%-5d  pid %-7d  http://" DEV_HOST ":%d/\n", broker->child.name,
               broker->port, broker->child.pid, broker->http_port);
        servers = TEXT(dev, "%s%s" DEV_HOST ":%d", servers, servers[0] ? "," : "", broker->port);
    }
    printf("\nData and logs are in %s, %s.\n\n"
           "    echo hello | kcat -P -b %s -t demo\n"
           "    kcat -C -b %s -t demo -e\n\n"
           "Ready at %s. Ctrl-C stops it.\n",
           dev->home.path, dev->home.temporary ? "until it stops; --dir keeps them" : "and stay",
           servers, servers, servers);
    fflush(stdout);
    dev->announced = true;
}

/* The others go on when a broker ends, since someone may have killed it to watch the failover. */
static bool watch(struct dev *dev, struct error *err)
{
    for (size_t running = dev->brokers.count; !dev->interrupted; await_signal(dev, NULL)) {
        if (!check_running(&dev->zookeeper.child, err))
            return false;
        EACH(broker, dev->brokers) {
            if (check_running(&broker->child, err))
                continue;
            if (--running == 0)
                return false;
            output_complain("%s; the others go on", err->message);
        }
    }
    return true;
}

/* ZooKeeper is last, so that the brokers can close their sessions. */
static void stop(struct dev *dev)
{
    int64_t deadline_ms = clock_monotonic_ms() + STOP_LIMIT_MS;

    EACH(broker, dev->brokers)
        child_signal(&broker->child, SIGTERM);
    EACH(broker, dev->brokers) {
        bool was_running = broker->child.pid != 0;

        child_await(&broker->child, deadline_ms);
        /* One that is only just starting has yet to catch the signal, and nothing to lose. */
        if (was_running && broker->child.failed && dev->announced) {
            child_show_log(&broker->child);
            output_complain("%s %s", broker->child.name, broker->child.ending);
        }
    }
    child_signal(&dev->zookeeper.child, SIGKILL); /* It has synced whatever it has answered. */
    child_await(&dev->zookeeper.child, NEVER);
}

static bool run_cluster(struct dev *dev, struct error *err)
{
    unsetenv("NOTIFY_SOCKET"); /* It would be meant for this process. */
    bool ok = dev_zookeeper_start(&dev->zookeeper, &dev->home, err) &&
              await_start(dev, zookeeper_serves, &dev->zookeeper.child, err) &&
              start_brokers(dev, err) &&
              await_start(dev, brokers_serve, &dev->brokers.items[0].child, err);

    if (ok) {
        announce(dev);
        ok = watch(dev, err);
    }
    stop(dev);
    return ok || dev->interrupted;
}

static bool run_dev(struct invocation *invocation, struct error *err)
{
    struct word_list dir = invocation->values[OPTION_DIR];
    size_t count = (size_t)invocation->numbers[OPTION_BROKER_COUNT];
    struct dev dev = {
        .arena = &invocation->arena,
        .overrides = invocation->values[OPTION_OVERRIDE],
        .home.lock_fd = -1,
        .brokers = {arena_array(&invocation->arena, count, sizeof(struct dev_broker)), count},
    };

    catch_signals(&dev);
    bool ok = check_overrides(dev.overrides, err) &&
              dev_zookeeper_find(&dev.zookeeper, dev.arena, err) &&
              reserve_ports(&dev, (int32_t)invocation->numbers[OPTION_PORT], err) &&
              open_home(&dev, dir.count > 0 ? dir.items[0] : NULL, err) && run_cluster(&dev, err);

    dev_home_close(&dev.home);
    EACH(listener, dev.reserved)
        listener_free(*listener);
    VEC_FREE(dev.reserved);
    return ok;
}

static const struct command table[] = {
    {.name = "dev",
     .options = OPTION(BROKER_COUNT) | OPTION(PORT) | OPTION(DIR) | OPTION(OVERRIDE),
     .summary = "Run a private ZooKeeper and brokers on this machine, to try things.",
     .details =
         "It needs Java and Debian's libzookeeper-java, and no settings file. Everything\n"
         "listens on 127.0.0.1 and stops on Ctrl-C. The data then goes, unless it is in --dir.",
     .examples = {"--brokers 3", "--dir my-cluster --port 19092 --override num.partitions=8"},
     .run = run_dev},
};

const struct command_list dev_commands = {table, ARRAY_LEN(table)};

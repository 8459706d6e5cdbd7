#include "tests/support/cluster.h"

#include "tests/support/files.h"
#include "tests/support/ports.h"
#include "tests/support/process.h"
#include "tests/support/proxy.h"
#include "tests/support/scenario.h"
#include "tests/support/security.h"
#include "tests/support/znodes.h"
#include "tests/support/zookeeper.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define STEADY_SETTINGS                                                                  \
    "num.network.threads=2 auto.create.topics.enable=false replica.fetch.backoff.ms=50 " \
    "zookeeper.session.timeout.ms=120000 zookeeper.connection.timeout.ms=30000 "         \
    "replica.lag.time.max.ms=120000 controlled.shutdown.retry.backoff.ms=100"

struct broker {
    struct process *process; /* NULL until the id is first used. */
    struct proxy *proxy;
    const char *home;
    const char *settings;
    int port;
};

static struct cluster_spec cluster;
static struct broker brokers[BROKERS_MAX + 1];

static const char *proxied_listeners(struct broker *broker)
{
    int port = port_reserve();

    broker->proxy = proxy_start(port);
    return textf("listeners=PLAINTEXT://%s:%d,BROKERS://%s:%d "
                 "advertised.listeners=PLAINTEXT://%s:%d,BROKERS://%s:%d "
                 "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,BROKERS:PLAINTEXT "
                 "inter.broker.listener.name=BROKERS",
                 LOOPBACK, broker->port, LOOPBACK, port, LOOPBACK, broker->port, LOOPBACK,
                 proxy_port(broker->proxy));
}

const char *cluster_protocol(void)
{
    return cluster.security ? cluster.security : "PLAINTEXT";
}

static const char *one_listener(const struct broker *broker)
{
    const char *protocol = cluster_protocol();
    const char *listener = textf("listeners=%s://" LOOPBACK ":%d", protocol, broker->port);
    char *name = textf("%s", protocol);

    if (cluster.security == NULL)
        return listener;
    for (char *c = name; *c != '\0'; c++)
        *c = (char)tolower(*c);
    return textf("%s security.inter.broker.protocol=%s %s", listener, protocol,
                 listener_security(name, protocol));
}

static const char *or_nothing(const char *text)
{
    return text ? text : "";
}

static struct broker *broker_of(int id)
{
    CHECK(id >= 1 && id <= BROKERS_MAX);
    struct broker *broker = &brokers[id];
    if (broker->process != NULL)
        return broker;

    const char *name = textf("broker-%d", id);
    broker->process = process_new(name);
    broker->home = scratch_path(name);
    REQUIRE(mkdir(broker->home, 0755) == 0);
    broker->port = port_reserve();
    const char *listeners = cluster.proxied ? proxied_listeners(broker) : one_listener(broker);
    broker->settings =
        textf("broker.id=%d log.dirs=%s/data zookeeper.connect=%s%s %s " STEADY_SETTINGS " %s %s",
              id, broker->home, zookeeper_address(), zookeeper_chroot(), listeners,
              or_nothing(cluster.settings), or_nothing(cluster.settings_of[id]));
    return broker;
}

void broker_configure(int id, const char *settings)
{
    struct broker *broker = broker_of(id);

    broker->settings = textf("%s %s", broker->settings, settings);
}

static bool is_overridden(char **setting)
{
    size_t key_len = strcspn(*setting, "=") + 1;

    for (char **later = setting + 1; *later != NULL; later++)
        if (strncmp(*later, *setting, key_len) == 0)
            return true;
    return false;
}

const char *broker_write_settings(int id)
{
    struct broker *broker = broker_of(id);
    const char *path = textf("%s/server.properties", broker->home);
    const char *lines = "";

    for (char **setting = split(broker->settings, " "); *setting != NULL; setting++)
        if (!is_overridden(setting))
            lines = textf("%s%s\n", lines, *setting);
    file_replace(path, slice_of(lines));
    return path;
}

void broker_launch(int id)
{
    const char *path = broker_write_settings(id);

    process_start(broker_of(id)->process, (const char *[]){ROOKERY_BINARY, "serve", path, NULL});
}

static bool listens(int id)
{
    int fd = port_connect(broker_port(id));

    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static bool knows_of(int id, int other)
{
    struct metadata_request *request = MESSAGE_NEW(test_arena(), metadata_request);

    request->topics = MESSAGE_LIST(test_arena(), metadata_request_topic, 0);
    struct metadata_response *response = broker_call(id, API_METADATA, NEWEST, request);
    EACH(broker, response->brokers)
        if (broker->node_id == other)
            return response->controller_id != NO_BROKER;
    return false;
}

static void await_serving(int id)
{
    EVENTUALLY(listens(id));
    EVENTUALLY(knows_of(id, id));
}

void broker_start(int id)
{
    int64_t old_epoch = broker_epoch(id);

    broker_launch(id);
    EVENTUALLY(broker_epoch(id) > old_epoch);
    await_serving(id);
}

const char *broker_start_refused(int id)
{
    size_t logged = strlen(broker_log(id));

    broker_launch(id);
    int exit_status = process_wait(broker_of(id)->process);
    if (exit_status == 0 || exit_status >= 127)
        FAIL("broker %d ended with status %d, which is no refusal", id, exit_status);
    return broker_log(id) + logged;
}

static void stop_survivors(void *context)
{
    (void)context;
    for (int id = 1; id <= BROKERS_MAX; id++)
        if (brokers[id].process != NULL && brokers[id].process->pid != 0)
            broker_stop(id);
}

void cluster_start(const struct cluster_spec *spec)
{
    int last = spec->brokers;

    cluster = *spec;
    if (spec->own_zookeeper != NULL)
        zookeeper_use_own(spec->own_zookeeper);
    else
        zookeeper_use_shared();
    for (int id = 1; id <= last; id++)
        broker_of(id);
    defer(stop_survivors, NULL); /* After the proxies, so that they outlast the brokers. */
    if (last == 0)
        return;

    broker_start(last);
    for (int id = 1; id < last; id++)
        broker_launch(id);
    for (int id = 1; id < last; id++)
        await_serving(id);
    for (int id = 1; id <= last; id++)
        for (int other = 1; other <= last; other++)
            EVENTUALLY(knows_of(id, other));
}

const char *cluster_bootstrap_servers(void)
{
    const char *list = "";

    for (int id = 1; id <= BROKERS_MAX; id++)
        if (broker_is_responsive(id))
            list = textf("%s%s%s", list, *list ? "," : "", broker_address(id));
    return list;
}

int controller_id(void)
{
    json_t *id = znode_member("/controller", "brokerid");

    return id ? (int)json_integer_value(id) : -1;
}

int controller_epoch(void)
{
    int64_t epoch;

    return slice_to_int64(slice_of(znode_read("/controller_epoch").data), &epoch) ? (int)epoch : -1;
}

static const char *registration_path(int id)
{
    return textf("/brokers/ids/%d", id);
}

int64_t broker_epoch(int id)
{
    struct znode registration = znode_read(registration_path(id));

    return registration.data ? registration.created_zxid : -1;
}

void broker_stop(int id)
{
    int exit_status = process_end(broker_of(id)->process, SIGTERM);

    if (exit_status != 0)
        FAIL("after SIGTERM, broker %d exited with status %d", id, exit_status);
}

void broker_begin_stop(int id)
{
    broker_of(id)->process->may_exit = true;
    REQUIRE(kill(broker_pid(id), SIGTERM) == 0);
}

void broker_await_exit(int id)
{
    CHECK_EQ(process_wait(broker_of(id)->process), 0);
}

void broker_kill(int id)
{
    CHECK_EQ(process_end(broker_of(id)->process, SIGKILL), 128 + SIGKILL);
}

void broker_expire(int id)
{
    const char *path = registration_path(id);

    /* The other brokers may get there first, and then /controller is another's. */
    for (int64_t session; (session = znode_read(path).owner_session) != 0;) {
        bool was_controller = znode_read("/controller").owner_session == session;

        znodes_try_delete((const char *[]){path, was_controller ? "/controller" : NULL, NULL});
    }
}

void broker_await_watched(int id)
{
    for (int other = 1; other <= BROKERS_MAX; other++)
        if (other != id && broker_is_responsive(other))
            broker_await_log(
                other, textf("watching broker %d, of epoch %" PRId64 ",", id, broker_epoch(id)));
}

void broker_crash(int id)
{
    broker_kill(id);
    broker_expire(id);
}

void broker_pause(int id)
{
    process_pause(broker_of(id)->process);
}

void broker_resume(int id)
{
    process_resume(broker_of(id)->process);
}

int broker_freeze_thread(int id, const char *name)
{
    return process_freeze_thread(broker_of(id)->process, name);
}

bool broker_is_responsive(int id)
{
    const struct process *process = brokers[id].process;

    return process != NULL && process->pid != 0 && !process->paused;
}

void replication_hold(int leader, int follower)
{
    CHECK(cluster.proxied);
    proxy_hold(broker_of(leader)->proxy, follower, true);
}

void replication_release(int leader, int follower)
{
    CHECK(cluster.proxied);
    proxy_hold(broker_of(leader)->proxy, follower, false);
}

struct proxy *broker_proxy(int id)
{
    CHECK(cluster.proxied);
    return broker_of(id)->proxy;
}

int broker_pid(int id)
{
    return brokers[id].process->pid;
}

int broker_port(int id)
{
    return broker_of(id)->port;
}

const char *broker_address(int id)
{
    return textf(LOOPBACK ":%d", broker_port(id));
}

const char *broker_home(int id)
{
    return broker_of(id)->home;
}

const char *broker_data_dir(int id)
{
    return textf("%s/data", broker_home(id));
}

const char *broker_log(int id)
{
    return file_text(broker_of(id)->process->log_path);
}

void broker_await_log(int id, const char *text)
{
    int64_t since_ms = clock_monotonic_ms();

    while (strstr(broker_log(id), text) == NULL)
        if (!keep_waiting(since_ms))
            FAIL("broker %d never logged \"%s\"", id, text);
}

struct client *broker_connect(int id)
{
    return broker_connect_as(id, ADMIN);
}

void *broker_call(int id, enum api_key api, int version, const void *request)
{
    struct client *client = broker_connect(id);
    void *response = client_call(client, api, version, request);

    client_close(client);
    return response;
}

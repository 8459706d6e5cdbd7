/* dev.c - `rookery dev`, and a broker as a container or a service manager starts it. */
#include "tests/support/support.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define ARGV(...) ((const char *[]){__VA_ARGS__, NULL})

static const char *temporary(void)
{
    const char *path = scratch_path("tmp");

    mkdir(path, 0700);
    REQUIRE(setenv("TMPDIR", path, 1) == 0);
    return path;
}

static const char *word_after(const char *text, const char *mark)
{
    CHECK_CONTAINS(text, mark);
    text = strstr(text, mark) + strlen(mark);
    return textf("%.*s", (int)strcspn(text, " \n"), text);
}

static struct process *dev_start(const char *name, const char *const *argv)
{
    struct process *dev = process_new(name);

    process_start(dev, argv);
    EVENTUALLY(strstr(file_text(dev->log_path), "Ctrl-C") != NULL);
    return dev;
}

static const char *servers_of(const struct process *dev)
{
    return word_after(file_text(dev->log_path), "kcat -C -b ");
}

static pid_t pid_of(const struct process *dev, const char *server)
{
    const char *banner = file_text(dev->log_path);

    CHECK_CONTAINS(banner, server);
    return (pid_t)strtol(word_after(strstr(banner, server), "pid "), NULL, 10);
}

/* An orphan may stay a zombie, which has no program. */
static bool runs(pid_t pid)
{
    return file_exists(textf("/proc/%d/exe", pid));
}

static const char *kcat(const struct process *dev, const char *mode, const char *last)
{
    return command_expect(0, command_run(ARGV("kcat", mode, "-q", "-b", servers_of(dev), "-t",
                                              "demo", "-X", "log_level=0", last)));
}

static void write_hello(const struct process *dev)
{
    file_replace(scratch_path("record"), slice_of("hello"));
    kcat(dev, "-P", scratch_path("record"));
}

SCENARIO(dev, it_serves_survives_a_killed_broker_and_removes_only_what_it_made)
{
    const char *parent = temporary();

    REQUIRE(setenv("KAFKA_BROKER_ID", "not for dev", 1) == 0);
    struct process *dev =
        dev_start("dev", ARGV(ROOKERY_BINARY, "dev", "--brokers", "3", "--port", "0"));
    pid_t zookeeper = pid_of(dev, "ZooKeeper"), broker = pid_of(dev, "broker 2");
    const char *home = files_matching(textf("%s/*", parent))[0];

    write_hello(dev);
    REQUIRE(kill(pid_of(dev, "broker 1"), SIGKILL) == 0);
    EVENTUALLY(strstr(file_text(dev->log_path), "broker 1 was ended by signal 9") != NULL);
    EVENTUALLY_TEXT(kcat(dev, "-C", "-e"), "hello\n");

    file_replace(textf("%s/notes", home), slice_of("mine"));
    REQUIRE(symlink(scratch_path(""), textf("%s/broker-2/link", home)) == 0);
    CHECK(runs(zookeeper) && runs(broker));
    CHECK_EQ(process_end(dev, SIGINT), 0);
    CHECK(!runs(zookeeper) && !runs(broker));
    CHECK_EQ(count_of(files_matching(textf("%s/*", home))), 1);
    CHECK_TEXT(file_text(textf("%s/notes", home)), "mine");
    CHECK(file_exists(scratch_path("record")));
}

SCENARIO(dev, its_children_die_with_it_and_a_named_folder_keeps_the_records)
{
    const char *home = scratch_path("a, \\folder");
    const char **argv = ARGV(ROOKERY_BINARY, "dev", "--dir", home, "--port", "0");
    struct process *dev = dev_start("first", argv);
    pid_t zookeeper = pid_of(dev, "ZooKeeper"), broker = pid_of(dev, "broker 1");

    write_hello(dev);
    CHECK_CONTAINS(command_expect(1, command_run(argv)), "another `rookery dev` is using");
    process_end(dev, SIGKILL);
    EVENTUALLY(!runs(zookeeper) && !runs(broker));

    dev = dev_start("second", argv);
    EVENTUALLY_TEXT(kcat(dev, "-C", "-e"), "hello\n");
    CHECK_EQ(process_end(dev, SIGTERM), 0);
    CHECK(file_exists(textf("%s/broker-1/data/demo-0", home)));

    REQUIRE(mkdir(textf("%s/broker-2", home), 0700) == 0);
    CHECK_CONTAINS(command_expect(1, command_run(argv)), "add --brokers 2");
}

static const char *refusal_with(const char *variable)
{
    return command_expect(1, command_run(ARGV("env", "-u", "JAVA_HOME", variable, ROOKERY_BINARY,
                                              "dev", "--port=0")));
}

SCENARIO(dev, what_stops_it_is_named_and_nothing_is_left_behind)
{
    const char *parent = temporary();
    int port, taken = port_listen(&port);

    CHECK_CONTAINS(OFFLINE(1, "dev", "--port", textf("%d", port)), textf(":%d", port));
    close(taken);
    CHECK_CONTAINS(OFFLINE(2, "dev", "--brokers", "0"), "from 1 to");
    CHECK_CONTAINS(OFFLINE(1, "dev", "--brokers", "2", "--port", "65535"), "lower --port");
    CHECK_CONTAINS(OFFLINE(1, "dev", "--port=0", "--override", "log.dirs=x"), "chooses log.dirs");
    CHECK_CONTAINS(OFFLINE(1, "dev", "--port=0", "--dir", scratch_path("")), "did not make");
    CHECK_CONTAINS(refusal_with(textf("PATH=%s", parent)), "default-jre-headless");
    CHECK_CONTAINS(refusal_with(textf("ROOKERY_ZOOKEEPER_CLASSPATH=%s/*", parent)),
                   "libzookeeper-java");
    CHECK_CONTAINS(refusal_with(textf("ROOKERY_ZOOKEEPER_CLASSPATH=%s", parent)),
                   "ZooKeeper exited with status 1");
    CHECK_CONTAINS(OFFLINE(1, "dev", "--port=0", "--override", "num.partitions=many"), "'many'");
    CHECK_EQ(count_of(files_matching(textf("%s/*", parent))), 0);
}

static const char *next_notice(int fd)
{
    char text[200] = "";

    CHECK(socket_readable_within(fd, PATIENCE_MS));
    REQUIRE(recv(fd, text, sizeof text - 1, 0) > 0);
    return textf("%s", text);
}

SCENARIO(service, it_takes_its_settings_from_the_environment_and_says_when_it_is_ready)
{
    CLUSTER(.brokers = 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), port = port_reserve();
    struct process *broker = process_new("service");

    snprintf(address.sun_path, sizeof address.sun_path, "%s", scratch_path("notify"));
    REQUIRE(bind(manager, (struct sockaddr *)&address, sizeof address) == 0);
    process_start(
        broker, ARGV("env", textf("NOTIFY_SOCKET=%s", address.sun_path),
                     textf("KAFKA_ZOOKEEPER_CONNECT=%s%s", zookeeper_address(), zookeeper_chroot()),
                     "KAFKA_ZOOKEEPER_CONNECTION_TIMEOUT_MS=60000",
                     textf("KAFKA_LISTENERS=PLAINTEXT://" LOOPBACK ":%d", port),
                     textf("KAFKA_LOG_DIRS=%s", scratch_path("data")), "KAFKA_BROKER_ID=5",
                     "KAFKA_HEAP_OPTS=-Xmx1G", ROOKERY_BINARY, "serve"));
    CHECK_CONTAINS(next_notice(manager), "READY=1");
    CHECK_CONTAINS(file_text(broker->log_path), "broker 5 of cluster");
    CHECK(strstr(file_text(broker->log_path), "HEAP") == NULL);
    CHECK_EQ(process_end(broker, SIGTERM), 0);
    CHECK_CONTAINS(next_notice(manager), "STOPPING=1");
    close(manager);

    /* A settings file means what it did before there were such variables, unless it is told to. */
    REQUIRE(setenv("KAFKA_NUM_PARTITIONS", "many", 1) == 0);
    broker_start(1);
    CHECK_CONTAINS(broker_log(1), "$KAFKA_NUM_PARTITIONS is ignored");
    CHECK_CONTAINS(OFFLINE(1, "serve", "/dev/null", "--env"), "'many'");
}

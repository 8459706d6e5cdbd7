#include "tests/support/zookeeper.h"

#include "common/base/uuid.h"
#include "tests/support/files.h"
#include "tests/support/ports.h"
#include "tests/support/process.h"
#include "tests/support/scenario.h"

#include <criterion/hooks.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#define SHARED_PORT_VARIABLE "ROOKERY_TEST_ZOOKEEPER_PORT"

static struct process *server; /* NULL in a test that uses the shared one. */
static int port;
static const char *chroot_path;

static void launch(void)
{
    const char *settings = scratch_path("zoo.cfg");

    /* The short tick lets sessions be short. No test cuts the power, so it need not fsync. */
    file_replace(settings, slice_of(textf("dataDir=%s\n"
                                          "clientPortAddress=" LOOPBACK "\n"
                                          "clientPort=%d\n"
                                          "tickTime=100\n"
                                          "maxSessionTimeout=300000\n"
                                          "maxClientCnxns=0\n"
                                          "forceSync=no\n"
                                          "preAllocSize=1024\n"
                                          "admin.enableServer=false\n"
                                          "4lw.commands.whitelist=srvr\n",
                                          scratch_path("zookeeper"), port)));
    process_start(server, (const char *[]){
                              "java",
                              "-Xmx256m",
                              "-XX:+UseSerialGC",
                              "-XX:TieredStopAtLevel=1",
                              "-XX:-UsePerfData",
                              "-Dzookeeper.jmx.log4j.disable=true",
                              "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                              "-cp",
                              "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar",
                              "org.apache.zookeeper.server.ZooKeeperServerMain",
                              settings,
                              NULL,
                          });
}

static void launch_new(void)
{
    server = process_new("zookeeper");
    port = port_reserve();
    launch();
}

ReportHook(PRE_ALL)(struct criterion_test_set *tests)
{
    (void)tests;
    launch_new();
    REQUIRE(setenv(SHARED_PORT_VARIABLE, textf("%d", port), 1) == 0);
}

ReportHook(POST_ALL)(struct criterion_global_stats *stats)
{
    (void)stats;
    processes_kill();
    tree_remove(scratch_path(""));
}

/* `ruok` says yes too early. A connection made during start-up may never be answered, or be
 * answered and never closed. */
static bool zookeeper_serves(void)
{
    struct timeval limit = {.tv_usec = 300000};
    char reply[1024] = "";
    int fd = port_connect(port);

    if (fd < 0)
        return false;
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
    bool answered = send(fd, "srvr", 4, MSG_NOSIGNAL) == 4 &&
                    recv(fd, reply, sizeof reply - 1, MSG_WAITALL) > 0;
    close(fd);
    return answered && strstr(reply, "Mode:") != NULL;
}

void zookeeper_use_shared(void)
{
    int64_t shared_port;

    CHECK(slice_to_int64(slice_of(getenv(SHARED_PORT_VARIABLE)), &shared_port));
    port = (int)shared_port;
    chroot_path = textf("/%s", uuid_format(uuid_random()).text);
    EVENTUALLY(zookeeper_serves());
}

void zookeeper_use_own(const char *chroot)
{
    chroot_path = chroot;
    launch_new();
    EVENTUALLY(zookeeper_serves());
}

const char *zookeeper_address(void)
{
    return textf(LOOPBACK ":%d", port);
}

int zookeeper_port(void)
{
    return (int)strtol(strrchr(zookeeper_address(), ':') + 1, NULL, 10);
}

const char *zookeeper_chroot(void)
{
    return chroot_path;
}

void zookeeper_kill(void)
{
    process_end(server, SIGKILL);
}

void zookeeper_wipe(void)
{
    tree_remove(scratch_path("zookeeper"));
}

void zookeeper_restart(void)
{
    launch();
    EVENTUALLY(zookeeper_serves());
}

void zookeeper_pause(void)
{
    process_pause(server);
}

void zookeeper_resume(void)
{
    process_resume(server);
}

#include "broker/cli/dev_zookeeper.h"

#include <arpa/inet.h>
#include <glob.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define DEBIAN_CLASS_PATH "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar"
#define CLASS_PATH_VARIABLE "ROOKERY_ZOOKEEPER_CLASSPATH"

/* Relative to the home, whose own name might need escaping in a settings file. */
#define FOLDER "zookeeper"
#define SETTINGS FOLDER "/zoo.cfg"

enum {
    ANSWER_LIMIT_US = 300000
};

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);

    return value != NULL && value[0] != '\0' ? value : otherwise;
}

/* Relative folders are passed over, since the server runs in another. */
static const char *find_java(struct arena *arena)
{
    const char *home = variable("JAVA_HOME", NULL);
    char *folders = (char *)arena_printf(arena, "%s%s%s", home ? home : "", home ? "/bin:" : "",
                                         variable("PATH", "/usr/bin"))
                        .data;

    for (const char *folder; (folder = strsep(&folders, ":")) != NULL;) {
        const char *path = (const char *)arena_printf(arena, "%s/java", folder).data;

        if (folder[0] == '/' && access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

bool dev_zookeeper_find(struct dev_zookeeper *zookeeper, struct arena *arena, struct error *err)
{
    zookeeper->java = find_java(arena);
    zookeeper->class_path = variable(CLASS_PATH_VARIABLE, DEBIAN_CLASS_PATH);
    if (zookeeper->java == NULL)
        return fail(err, ERR_INVALID_CONFIG,
                    "ZooKeeper needs Java, and there is no `java` in JAVA_HOME or on the PATH; "
                    "run `apt install default-jre-headless libzookeeper-java`");

    char *first = (char *)arena_copy(arena, slice_of(zookeeper->class_path)).data;
    glob_t matches;
    first[strcspn(first, ":")] = '\0';
    bool found = first[0] == '/' && glob(first, GLOB_NOSORT, NULL, &matches) == 0;
    if (!found)
        return fail(err, ERR_INVALID_CONFIG,
                    "ZooKeeper is not at %.200s; run `apt install libzookeeper-java`, or "
                    "set " CLASS_PATH_VARIABLE " to the absolute paths of its jars",
                    first);
    globfree(&matches);
    return true;
}

static bool write_settings(const char *path, int32_t port, struct error *err)
{
    FILE *file = fopen(path, "we");

    if (file == NULL)
        return fail_errno(err, ERR_KAFKA_STORAGE_ERROR, "cannot write %s", path);
    fprintf(file,
            "# Written afresh by each `rookery dev`.\n"
            "dataDir=" FOLDER "/data\n"
            "clientPortAddress=" DEV_HOST "\n"
            "clientPort=%d\n"
            "tickTime=200\n"
            "maxSessionTimeout=120000\n"
            "maxClientCnxns=0\n"
            "preAllocSize=1024\n"
            "admin.enableServer=false\n"
            "4lw.commands.whitelist=srvr,stat,ruok,mntr\n",
            port);
    return fclose(file) == 0 || fail_errno(err, ERR_KAFKA_STORAGE_ERROR, "cannot write %s", path);
}

bool dev_zookeeper_start(struct dev_zookeeper *zookeeper, struct dev_home *home, struct error *err)
{
    const char *settings = SETTINGS;
    const char *argv[] = {zookeeper->java,
                          "-Xms16m",
                          "-Xmx512m",
                          "-XX:+UseSerialGC",
                          "-XX:TieredStopAtLevel=1",
                          "-XX:-UsePerfData", /* It would leave a file in /tmp. */
                          "-Dzookeeper.jmx.log4j.disable=true",
                          "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                          "-cp",
                          zookeeper->class_path,
                          "org.apache.zookeeper.server.ZooKeeperServerMain",
                          settings,
                          NULL};

    zookeeper->child =
        (struct child){.name = "ZooKeeper", .log_path = dev_home_path(home, FOLDER "/output.log")};
    return dev_home_add(home, FOLDER, err) &&
           write_settings(dev_home_path(home, settings), zookeeper->port, err) &&
           child_start(&zookeeper->child, home->path, argv, err);
}

/* `ruok` says yes too early, and a connection made during start-up may never be answered. */
bool dev_zookeeper_serves(const struct dev_zookeeper *zookeeper)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)zookeeper->port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct timeval limit = {.tv_usec = ANSWER_LIMIT_US};
    char reply[1024] = "";
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return false;
    bool answered = setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0 &&
                    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
                    connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                    send(fd, "srvr", 4, MSG_NOSIGNAL) == 4 &&
                    recv(fd, reply, sizeof reply - 1, MSG_WAITALL) > 0;
    close(fd);
    return answered && strstr(reply, "Mode:") != NULL;
}

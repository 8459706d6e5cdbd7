#include "tests/support/hosts.h"

#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/scenario.h"

#include <limits.h>
#include <unistd.h>

/* Set for the second run, to the namespace of the first. */
#define OUTSIDE_VARIABLE "ROOKERY_TEST_OUTER_NETWORK"

enum {
    SECOND_RUN_LIMIT_MS = 100000
};

static const char *link_target(const char *path)
{
    char target[PATH_MAX];
    ssize_t len = readlink(path, target, sizeof target);

    REQUIRE(len > 0);
    return textf("%.*s", (int)len, target);
}

static const char *network_of(pid_t pid)
{
    return link_target(textf("/proc/%d/ns/net", pid));
}

static bool is_inside(void)
{
    const char *outside = getenv(OUTSIDE_VARIABLE);

    return outside != NULL && strncmp(outside, "net:", 4) == 0 &&
           strcmp(outside, network_of(getpid())) != 0;
}

static struct outcome run_words(const char *command)
{
    return command_run((const char *const *)split(command, " "));
}

static void configure(const char *command)
{
    CHECK(is_inside());
    struct outcome outcome = run_words(command);
    if (outcome.exit_status != 0)
        FAIL("%s: %s", command, outcome.output);
}

static const char *user_option(void)
{
    return geteuid() == 0 ? "--net" : "--map-root-user";
}

/* A missing program is no reason to skip. */
static void skip_if_forbidden(void)
{
    struct outcome trial = run_words(
        textf("unshare --net %s ip link add name near type veth peer name far", user_option()));

    if (strstr(trial.output, "not permitted") || strstr(trial.output, "Permission denied") ||
        strstr(trial.output, "No space left") || strstr(trial.output, "Unknown device type")) {
        scenario_finish();
        cr_skip_test("the kernel allows no network of the test's own: %s", trial.output);
    }
    if (trial.exit_status != 0)
        FAIL("making a network namespace: %s", trial.output);
}

static void run_again_inside(void)
{
    struct process *process = process_new("in-own-network");

    /* BXFI_MAP is what tells Criterion's program that it is a worker and not the runner. */
    process_start(
        process, (const char *[]){
                     "env",
                     "--unset=BXFI_MAP",
                     textf(OUTSIDE_VARIABLE "=%s", network_of(getpid())),
                     "unshare",
                     "--net",
                     user_option(),
                     "sh",
                     "-c",
                     "ip link set lo up && exec \"$0\" --color=never --filter \"$1\"",
                     link_target("/proc/self/exe"),
                     textf("%s/%s", criterion_current_test->category, criterion_current_test->name),
                     NULL,
                 });
    int exit_status = process_wait_within(process, SECOND_RUN_LIMIT_MS);
    const char *output = file_text(process->log_path);
    if (exit_status != 0)
        FAIL("in its own network: %s", output);
    CHECK_CONTAINS(output, "Passing: 1 ");
}

void in_own_network(void (*story)(void))
{
    if (is_inside()) {
        configure("ip address add " HUB_ADDRESS "/32 dev lo");
        story();
    } else {
        skip_if_forbidden();
        run_again_inside();
    }
}

struct host host_add(void)
{
    static int count;
    int number = ++count;
    struct process *keeper = process_new(textf("host-%d", number));

    process_start(keeper, (const char *[]){"unshare", "--net", "sleep", "600", NULL});
    EVENTUALLY(strcmp(network_of(keeper->pid), network_of(getpid())) != 0);
    struct host host = {textf("10.77.%d.2", number),
                        textf("nsenter --net --target %d", keeper->pid)};

    configure(
        textf("ip link add name host%d type veth peer name eth0 netns %d", number, keeper->pid));
    configure(textf("ip address add 10.77.%d.1/24 dev host%d", number, number));
    configure(textf("ip link set host%d up", number));
    configure(textf("%s ip address add %s/24 dev eth0", host.enter, host.address));
    configure(textf("%s ip link set eth0 up", host.enter));
    configure(textf("%s ip route add " HUB_ADDRESS " via 10.77.%d.1", host.enter, number));
    return host;
}

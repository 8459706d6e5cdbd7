#include "tests/support/usage.h"

#include "tests/support/cluster.h"
#include "tests/support/scenario.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/resource.h>

static int64_t status_bytes(int id, const char *key)
{
    FILE *file = fopen(textf("/proc/%d/status", broker_pid(id)), "re");
    int64_t kilobytes = -1;
    char line[256];

    REQUIRE(file != NULL);
    while (fgets(line, sizeof line, file) != NULL)
        if (strncmp(line, key, strlen(key)) == 0)
            kilobytes = strtoll(line + strlen(key), NULL, 10);
    fclose(file);
    REQUIRE(kilobytes >= 0);
    return kilobytes * 1024;
}

int64_t broker_resident_bytes(int id)
{
    return status_bytes(id, "VmRSS:");
}

int64_t broker_peak_resident_bytes(int id)
{
    return status_bytes(id, "VmHWM:");
}

int64_t broker_cpu_ms(int id)
{
    clockid_t clock;

    REQUIRE(clock_getcpuclockid(broker_pid(id), &clock) == 0);
    return clock_read_ms(clock);
}

int broker_descriptor_count(int id)
{
    DIR *dir = opendir(textf("/proc/%d/fd", broker_pid(id)));
    int count = 0;

    REQUIRE(dir != NULL);
    for (const struct dirent *entry; (entry = readdir(dir)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(dir);
    return count;
}

void check_growth(int id, int64_t before_bytes, int max_mb)
{
    double grown_mb = (double)(broker_peak_resident_bytes(id) - before_bytes) / 1e6;

    fprintf(stderr, "%s: the broker grew by %.1f MB\n", criterion_current_test->name, grown_mb);
    if (MEMORY_IS_MEASURABLE && grown_mb >= max_mb)
        FAIL("broker %d grew by %.1f MB, and may by under %d", id, grown_mb, max_mb);
}

void limit_descriptors(int count)
{
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){count, count}) == 0);
}

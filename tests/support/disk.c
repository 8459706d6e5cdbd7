#include "tests/support/disk.h"

#include "tests/support/batches.h"
#include "tests/support/cluster.h"
#include "tests/support/files.h"
#include "tests/support/scenario.h"

#include <unistd.h>

const char *replica_dir(int broker, struct topic_partition partition)
{
    char **found =
        files_matching(textf("%s/*/%s-%d", broker_home(broker), partition.topic, partition.index));

    CHECK(count_of(found) <= 1);
    return found[0];
}

static const char *existing_dir(int broker, struct topic_partition partition)
{
    const char *dir = replica_dir(broker, partition);

    if (dir == NULL)
        FAIL("broker %d has no folder for %s-%d", broker, partition.topic, partition.index);
    return dir;
}

char **replica_files(int broker, struct topic_partition partition, const char *suffix)
{
    return files_matching(textf("%s/*%s", existing_dir(broker, partition), suffix));
}

struct slice replica_bytes(int broker, struct topic_partition partition)
{
    struct buffer all = {0};

    for (char **path = replica_files(broker, partition, ".log"); *path != NULL; path++) {
        struct slice segment = file_bytes(*path);
        buffer_append(&all, segment.data, segment.len);
    }
    struct slice bytes = arena_copy(test_arena(), buffer_slice(&all));
    buffer_free(&all);
    return bytes;
}

const char *replica_words(int broker, struct topic_partition partition)
{
    return words_in(replica_bytes(broker, partition));
}

bool replicas_identical(struct topic_partition partition, const char *brokers)
{
    struct int32_list ids = ids_parse(brokers);
    struct slice first = replica_bytes(ids.items[0], partition);

    for (size_t i = 1; i < ids.count; i++)
        if (!slice_equal(first, replica_bytes(ids.items[i], partition)))
            return false;
    return true;
}

void replica_tear(int broker, struct topic_partition partition, size_t batches)
{
    char **segments = replica_files(broker, partition, ".log");

    CHECK_EQ(count_of(segments), 1);
    struct slice bytes = file_bytes(segments[0]);
    struct batch_list list = batches_in(bytes);
    CHECK(batches < list.count);
    const struct batch *torn = &list.items[batches];
    REQUIRE(truncate(segments[0], torn->data + torn->size / 2 - bytes.data) == 0);
}

int64_t replica_checkpoint(int broker, struct topic_partition partition, const char *file)
{
    const char *text = file_text(textf("%s/../%s", existing_dir(broker, partition), file));
    const char *key = textf("\n%s %d ", partition.topic, partition.index);
    const char *entry = strstr(text, key);

    return entry ? strtoll(entry + strlen(key), NULL, 10) : 0;
}

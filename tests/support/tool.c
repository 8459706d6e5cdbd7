#include "tests/support/tool.h"

#include "tests/support/cluster.h"
#include "tests/support/files.h"
#include "tests/support/scenario.h"

struct process *tool_start(const char *command)
{
    static int count;
    char **words =
        split(textf("rookery %s --bootstrap-server %s", command, cluster_bootstrap_servers()), " ");
    struct process *process = process_new(textf("%s-%d", words[1], ++count));

    words[0] = textf("%s", ROOKERY_BINARY);
    process_start(process, (const char *const *)words);
    process->may_exit = true;
    return process;
}

const char *tool_finish(struct process *process, int status)
{
    int actual = process_wait(process);
    char *output = textf("%s", file_text(process->log_path)), *end = output;

    if (actual != status)
        FAIL("%s exited with %d, not %d:\n%s", process->name, actual, status, output);
    for (const char *at = output; *at != '\0'; at++)
        if (at[0] != ' ' || at[1] != ' ')
            *end++ = *at;
    *end = '\0';
    return output;
}

const char *tool(int status, const char *command)
{
    return tool_finish(tool_start(command), status);
}

static void release(void *json)
{
    json_decref(json);
}

json_t *tool_json(const char *command)
{
    const char *output = tool(0, textf("%s --json", command));
    json_t *json = json_loads(output, 0, NULL);

    if (json == NULL)
        FAIL("rookery %s printed no JSON:\n%s", command, output);
    defer(release, json);
    return json;
}

const char *column_of(const json_t *rows, const char *key)
{
    const char *column = "";

    for (size_t i = 0; i < json_array_size(rows); i++) {
        char *cell = json_dumps(json_object_get(json_array_get(rows, i), key),
                                JSON_ENCODE_ANY | JSON_COMPACT);

        CHECK(cell != NULL);
        column = textf("%s%s%s", column, i > 0 ? " " : "", cell);
        free(cell);
    }
    return column;
}

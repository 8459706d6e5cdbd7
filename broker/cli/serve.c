/* serve.c - `rookery serve FILE`. */
#include "broker/cli/commands.h"
#include "broker/server/server.h"

static bool check_usage(int count, char **args, struct error *err)
{
    for (int i = 0; i < count; i++)
        if (args[i][0] == '-')
            return fail(err, ERR_INVALID_REQUEST, "unknown option '%s'", args[i]);
    if (count == 0)
        return fail(err, ERR_INVALID_REQUEST, "needs the path of a server.properties");
    if (count > 1)
        return fail(err, ERR_INVALID_REQUEST, "takes one file, so '%s' is too much", args[1]);
    return true;
}

enum outcome run_serve(int count, char **args, struct error *err)
{
    if (!check_usage(count, args, err))
        return OUTCOME_BAD_USAGE;

    struct config *config = config_load(args[0], err);
    bool ok = config != NULL && server_run(config, err);

    config_free(config);
    return ok ? OUTCOME_DONE : OUTCOME_FAILED;
}

/* serve.c - `rookery serve FILE`. */
#include "broker/cli/invocation.h"
#include "broker/server/server.h"

static bool run_serve(struct invocation *invocation, struct error *err)
{
    struct word_list overrides = invocation->values[OPTION_OVERRIDE];
    struct config *config =
        config_load(invocation->operands.items[0], overrides.items, overrides.count, err);
    bool ok = config != NULL && server_run(config, err);

    config_free(config);
    return ok;
}

static const struct command table[] = {
    {.name = "serve",
     .operand = "FILE",
     .options = OPTION(OVERRIDE),
     .summary = "Run a broker with the settings in FILE.",
     .details = "FILE is a Kafka server.properties; docs/configuration.md lists the settings.\n"
                "The broker logs to stderr, and stops cleanly on SIGTERM or SIGINT.",
     .examples =
         {"deploy/server.properties",
          "deploy/server.properties --override broker.id=2 --override log.dirs=/srv/rookery"},
     .logs = true,
     .run = run_serve},
};

const struct command_list serve_commands = {table, ARRAY_LEN(table)};

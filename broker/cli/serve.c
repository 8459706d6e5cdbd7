/* serve.c - `rookery serve`. */
#include "broker/cli/serve.h"

#include "broker/server/server.h"
#include "common/base/logging.h"
#include "common/config/environment.h"
#include "common/config/settings.h"

#include <unistd.h>

/* A shell may hold such variables for Kafka's clients, so a file yields to them only on request. */
static void warn_of_unread_variables(void)
{
    struct properties found = {0};

    environment_read(environ, &found);
    EACH(entry, found.entries)
        if (setting_find(entry->key) != NULL)
            LOG_WARN("$%.*s is ignored; with a settings file, add --env to read the environment",
                     SLICE_ARGS(entry->variable));
    properties_free(&found);
}

struct config_sources serve_sources(const struct invocation *invocation)
{
    struct config_sources sources = {
        .path = invocation->operands.count > 0 ? invocation->operands.items[0] : NULL,
        .overrides = invocation->values[OPTION_OVERRIDE].items,
        .override_count = invocation->values[OPTION_OVERRIDE].count,
    };

    if (sources.path == NULL || (invocation->given & OPTION(ENV)))
        sources.environment = environ;
    return sources;
}

static bool run_serve(struct invocation *invocation, struct error *err)
{
    struct config_sources sources = serve_sources(invocation);
    struct config *config = config_load_from(&sources, err);

    if (sources.environment == NULL)
        warn_of_unread_variables();
    bool ok = config != NULL && server_run(config, err);
    config_free(config);
    return ok;
}

static const struct command table[] = {
    {.name = "serve",
     .operand = "FILE",
     .operand_optional = true,
     .options = OPTION(OVERRIDE) | OPTION(ENV),
     .summary = "Run a broker with the settings in FILE.",
     .details = "FILE is a Kafka server.properties; docs/configuration.md lists the settings.\n"
                "Without FILE, they come from variables such as KAFKA_ZOOKEEPER_CONNECT.\n"
                "The broker logs to stderr, and stops cleanly on SIGTERM or SIGINT.",
     .examples =
         {"deploy/server.properties",
          "deploy/server.properties --override broker.id=2 --override log.dirs=/srv/rookery"},
     .logs = true,
     .run = run_serve},
};

const struct command_list serve_commands = {table, ARRAY_LEN(table)};

/* serve.c - `rookery serve FILE`. */
#include "broker/cli/invocation.h"
#include "broker/server/server.h"

bool run_serve(struct invocation *invocation, struct error *err)
{
    struct config *config = config_load(invocation->operands.items[0], err);
    bool ok = config != NULL && server_run(config, err);

    config_free(config);
    return ok;
}

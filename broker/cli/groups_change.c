/* groups_change.c - `rookery groups rebalance` and `delete`: one request to each coordinator. */
#include "broker/cli/groups.h"

static struct verdict rebalance_verdict(const void *response)
{
    const struct rebalance_group_response *answer = response;

    return (struct verdict){answer->error_code, answer->error_message};
}

static bool rebalance(struct invocation *invocation, struct slice group, json_t *rows,
                      struct error *err)
{
    struct question question = {.route = TO_COORDINATOR,
                                .group = group,
                                .api = API_REBALANCE_GROUP,
                                .request = &(struct rebalance_group_request){group},
                                .verdict = rebalance_verdict,
                                .unrepeatable = true};
    const struct rebalance_group_response *response =
        client_ask(invocation->client, &question, err);

    if (response == NULL) {
        struct error cause = *err;
        if (question.answer_lost)
            error_set(err, cause.code, "%.400s (only Rookery's brokers take this request)",
                      cause.message);
        return false;
    }
    json_array_append_new(rows, json_pack("{so si}", "group", output_name(group),
                                          "ending_generation", response->generation));
    return true;
}

bool run_groups_rebalance(struct invocation *invocation, struct error *err)
{
    json_t *rows = json_array();
    bool ok = groups_each(invocation, rebalance, rows, err);

    output_rows(invocation->given & OPTION(JSON), rows, COLUMNS("group", "ending_generation"));
    return ok;
}

static struct verdict delete_verdict(const void *response)
{
    struct delete_groups_result_list results =
        ((const struct delete_groups_response *)response)->results;

    return (struct verdict){.code = results.count == 1 ? results.items[0].error_code
                                                       : ERR_UNKNOWN_SERVER_ERROR};
}

static bool delete_group(struct invocation *invocation, struct slice group, json_t *rows,
                         struct error *err)
{
    struct question question = {.route = TO_COORDINATOR,
                                .group = group,
                                .api = API_DELETE_GROUPS,
                                .request = &(struct delete_groups_request){{&group, 1}},
                                .verdict = delete_verdict};

    /* If it is gone after an attempt whose answer was lost, that attempt will have deleted it. */
    if (client_ask(invocation->client, &question, err) == NULL &&
        !(err->code == ERR_GROUP_ID_NOT_FOUND && question.answer_lost))
        return false;
    json_array_append_new(rows, json_pack("{so sb}", "group", output_name(group), "deleted", true));
    return true;
}

bool run_groups_delete(struct invocation *invocation, struct error *err)
{
    json_t *rows = json_array();
    bool ok = groups_each(invocation, delete_group, rows, err);

    output_rows(invocation->given & OPTION(JSON), rows, COLUMNS("group", "deleted"));
    return ok;
}

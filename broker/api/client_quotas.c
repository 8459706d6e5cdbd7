/* client_quotas.c - DescribeClientQuotas and AlterClientQuotas. */
#include "broker/api/dispatch.h"
#include "broker/api/entity_edits.h"
#include "broker/metadata/quotas.h"

void handle_describe_client_quotas(struct request *request)
{
    struct quota_set *set = quotas_current(request->service->node->quotas);
    struct describe_client_quotas_response response = {0};
    struct error err;

    if (!quota_set_describe(set, request->message, &request->arena, &response.entries, &err)) {
        response.error_code = (int16_t)err.code;
        response.error_message = slice_of(err.message);
    }
    quota_set_release(set);
    request_reply(request, &response);
}

static bool apply(void *alteration, struct overrides *stored, struct error *err)
{
    return quota_edits_apply(((const struct quota_alteration *)alteration)->edits, stored, err);
}

void handle_alter_client_quotas(struct request *request)
{
    const struct alter_client_quotas_request *in = request->message;
    struct alter_client_quotas_response *response =
        MESSAGE_NEW(&request->arena, alter_client_quotas_response);
    struct entity_edits edits = {
        arena_array(&request->arena, in->entries.count, sizeof *edits.items), in->entries.count,
        in->validate_only, response};

    response->entries = MESSAGE_LIST(&request->arena, altered_quota, edits.count);
    for (size_t i = 0; i < edits.count; i++) {
        struct quota_alteration *asked = &in->entries.items[i];
        struct altered_quota *result = &response->entries.items[i];
        struct entity_edit *edit = &edits.items[i];
        struct error err;

        result->entity = asked->entity;
        *edit = (struct entity_edit){.apply = apply,
                                     .context = asked,
                                     .error_code = &result->error_code,
                                     .error_message = &result->error_message};
        if (!quota_entity_from_wire(asked->entity, &edit->entity, &err))
            entity_edit_refuse(request, edit, &err);
    }
    entity_edits_run(request, edits);
}

#include "broker/api/entity_edits.h"

#include "broker/metadata/client_settings.h"
#include "common/zk/paths.h"
#include "common/zk/settings_writer.h"

struct editing {
    struct entity_edits edits;
    size_t next;
    struct settings_change change; /* The one in hand. */
};

void entity_edit_refuse(struct request *request, const struct entity_edit *edit,
                        const struct error *err)
{
    *edit->error_code = (int16_t)err->code;
    *edit->error_message = arena_copy(&request->arena, slice_of(err->message));
}

static void refuse_the_rest(struct request *request, const char *why)
{
    struct editing *editing = request->state;

    for (; editing->next < editing->edits.count; editing->next++) {
        const struct entity_edit *edit = &editing->edits.items[editing->next];

        if (*edit->error_code == ERR_NONE) {
            *edit->error_code = ERR_REQUEST_TIMED_OUT;
            *edit->error_message = slice_of(why);
        }
    }
}

static void edit_next(struct request *request);

static void on_written(void *context, const struct znode *node, const struct error *err)
{
    struct request *request = context;
    struct editing *editing = request->state;

    if (err != NULL)
        entity_edit_refuse(request, &editing->edits.items[editing->next], err);
    else
        client_settings_note(request->service->node->client_settings, editing->change.path, node);
    editing->next++;
    if (err != NULL && err->code == ERR_REQUEST_TIMED_OUT)
        refuse_the_rest(request, "not tried, since an earlier change timed out");
    edit_next(request);
}

static void edit_next(struct request *request)
{
    struct editing *editing = request->state;
    struct zk *zk = request->service->node->zk;

    if (zk == NULL)
        refuse_the_rest(request, "the broker is stopping; ask another");
    while (editing->next < editing->edits.count &&
           *editing->edits.items[editing->next].error_code != ERR_NONE)
        editing->next++;
    if (editing->next == editing->edits.count) {
        request_reply_from_afar(request, editing->edits.response);
        return;
    }

    const struct entity_edit *edit = &editing->edits.items[editing->next];
    editing->change = (struct settings_change){
        .path = path_child(&request->arena, PATH_CONFIG,
                           quota_entity_path(&edit->entity, &request->arena)),
        .validate_only = editing->edits.validate_only,
        .apply = edit->apply,
        .apply_context = edit->context,
    };
    settings_write(zk, &editing->change, on_written, request);
}

void entity_edits_run(struct request *request, struct entity_edits edits)
{
    struct editing *editing = request->state = arena_alloc(&request->arena, sizeof *editing);

    editing->edits = edits;
    request_move(request, request->service->node->control, edit_next);
}

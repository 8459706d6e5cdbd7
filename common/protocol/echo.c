#include "common/protocol/echo.h"

#include "common/protocol/messages.h"

enum {
    EXPLAINED_MAX = 16 /* Beyond that, a response could dwarf its request. */
};

static bool is_list(struct part part, const struct field *field)
{
    return field->array && field_in_version(field, part.version);
}

const struct field *echo_counterpart(struct part answer, const char *name)
{
    const struct field *namesake = part_field(answer, name);

    if (namesake != NULL)
        return namesake;
    for (size_t i = 0; i < answer.schema->field_count; i++) {
        const struct field *field = &answer.schema->fields[i];

        if (is_list(answer, field) && field->type == FIELD_struct)
            return field;
    }
    return NULL;
}

static bool is_echoed(struct part answer, const struct field *asked, const struct field *list)
{
    if (schema_field(answer.schema, "error_code") == NULL)
        return true;
    if (strcmp(asked->name, list->name) != 0)
        return false;
    /* Java counts the partitions of a refused reassignment. */
    return part_field(answer, "error_code") == NULL || list->schema == topic_verdict_schema;
}

/* It adds to what is there, as two lists of a request may share one of the response. */
// NOLINTNEXTLINE(misc-no-recursion): only as deep as the schema.
static void echo_list(struct echo *echo, struct part asked, const struct field *from,
                      struct part answer, const struct field *to)
{
    struct any_list old = part_list(answer, to);
    size_t count = part_list(asked, from).count;
    struct any_list all = {codec_new(to->schema(), old.count + count, echo->arena),
                           old.count + count};

    if (old.count > 0)
        memcpy(all.items, old.items, old.count * field_value_size(to));
    part_set_list(answer, to, all);
    for (size_t i = 0; i < count; i++)
        echo_item(echo, part_item(asked, from, i), part_item(answer, to, old.count + i));
}

// NOLINTNEXTLINE(misc-no-recursion)
void echo_whole(struct echo *echo, struct part asked, struct part answer)
{
    int16_t *code = part_value(answer, "error_code");
    struct slice *message = part_value(answer, "error_message");

    if (code != NULL)
        *code = (int16_t)echo->code;
    if (message != NULL && echo->errors++ < EXPLAINED_MAX)
        *message = echo->message;
    for (size_t i = 0; asked.schema != NULL && i < asked.schema->field_count; i++) {
        const struct field *from = &asked.schema->fields[i];
        const struct field *to = is_list(asked, from) ? echo_counterpart(answer, from->name) : NULL;

        if (to != NULL && !from->tagged && is_echoed(answer, from, to))
            echo_list(echo, asked, from, answer, to);
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
void echo_item(struct echo *echo, struct part asked, struct part answer)
{
    static const char *const keys[] = {"index", "topic_id", "type", "producer_id", "entity"};
    const struct slice *name = part_name(asked);
    struct slice *same_name = part_name(answer);
    int32_t *index = part_value(answer, "index");

    if (name != NULL && same_name != NULL)
        *same_name = *name;
    if (asked.type == FIELD_int32 && index != NULL)
        *index = *(const int32_t *)asked.data;
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const struct field *from = part_field(asked, keys[i]), *to = part_field(answer, keys[i]);

        if (from == NULL || to == NULL)
            continue;
        INVARIANT(from->type == to->type && from->array == to->array && from->schema == to->schema);
        memcpy((char *)answer.data + to->offset, (const char *)asked.data + from->offset,
               to->array ? sizeof(struct any_list) : field_value_size(to));
    }
    echo_whole(echo, asked, answer);
}

#include "common/protocol/part.h"

struct part part_of(const struct schema *schema, void *message, int16_t version)
{
    return (struct part){schema, FIELD_struct, message, version};
}

const struct field *schema_field(const struct schema *schema, const char *name)
{
    for (size_t i = 0; schema != NULL && i < schema->field_count; i++)
        if (strcmp(schema->fields[i].name, name) == 0)
            return &schema->fields[i];
    return NULL;
}

const struct field *part_field(struct part part, const char *name)
{
    const struct field *field = schema_field(part.schema, name);

    return field != NULL && field_in_version(field, part.version) ? field : NULL;
}

static void *place_of(struct part part, const struct field *field)
{
    return (char *)part.data + field->offset;
}

void *part_value(struct part part, const char *name)
{
    const struct field *field = part_field(part, name);

    return field != NULL ? place_of(part, field) : NULL;
}

struct slice *part_name(struct part item)
{
    if (item.schema == NULL)
        return item.type == FIELD_string ? item.data : NULL;
    for (size_t i = 0; i < item.schema->field_count; i++) {
        const struct field *field = &item.schema->fields[i];

        if (field->type == FIELD_string && !field->array &&
            strcmp(field->name, "error_message") != 0)
            return place_of(item, field);
    }
    return NULL;
}

struct any_list part_list(struct part part, const struct field *list)
{
    struct any_list value;

    INVARIANT(list->array);
    memcpy(&value, place_of(part, list), sizeof value);
    return value;
}

void part_set_list(struct part part, const struct field *list, struct any_list value)
{
    INVARIANT(list->array);
    memcpy(place_of(part, list), &value, sizeof value);
}

struct part part_item(struct part part, const struct field *list, size_t index)
{
    return (struct part){list->type == FIELD_struct ? list->schema() : NULL, list->type,
                         (char *)part_list(part, list).items + index * field_value_size(list),
                         part.version};
}

void part_append(struct any_list *to, const struct field *list, struct part item)
{
    size_t size = field_value_size(list);

    memcpy((char *)to->items + to->count++ * size, item.data, size);
}

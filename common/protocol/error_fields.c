#include "common/protocol/error_fields.h"

#include "common/base/macros.h"
#include "common/protocol/fields.h"

void error_fields_visit(const struct schema *schema, int16_t version, const void *message,
                        void (*found)(void *context, int16_t code), void *context)
{
    INVARIANT(message != NULL);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        const void *value = (const uint8_t *)message + field->offset;

        if (field->type == FIELD_int16 && *(const int16_t *)value != ERR_NONE &&
            field_in_version(field, version) && strstr(field->name, "error_code") != NULL)
            found(context, *(const int16_t *)value);
        if (field->type != FIELD_struct || !field_in_version(field, version))
            continue;

        const struct schema *inner = field->schema();
        struct any_list list = {(void *)value, 1};
        if (field->array)
            memcpy(&list, value, sizeof list);
        for (size_t j = 0; list.items != NULL && j < list.count; j++)
            error_fields_visit(inner, version, (const uint8_t *)list.items + j * inner->size, found,
                               context);
    }
}

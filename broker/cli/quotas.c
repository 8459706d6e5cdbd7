/* quotas.c - `rookery quotas list`, `set` and `unset`. */
#include "broker/cli/client.h"
#include "broker/cli/invocation.h"
#include "broker/cli/output.h"
#include "broker/cli/values.h"
#include "broker/metadata/quota.h"

enum {
    PARTS_MAX = 2
};

static void add_part(struct invocation *invocation, const char *type, enum option_id named,
                     enum option_id by_default, struct quota_entity_part_list *parts)
{
    if (option_in(invocation->given, (int)named))
        parts->items[parts->count++] = (struct quota_entity_part){
            slice_of(type), slice_of(invocation->values[named].items[0])};
    else if (option_in(invocation->given, (int)by_default))
        parts->items[parts->count++] = (struct quota_entity_part){.entity_type = slice_of(type)};
}

static struct quota_entity_part_list chosen_parts(struct invocation *invocation)
{
    struct quota_entity_part_list parts = {
        .items = arena_array(&invocation->arena, PARTS_MAX, sizeof *parts.items)};

    add_part(invocation, QUOTA_TYPE_USER, OPTION_USER, OPTION_DEFAULT_USER, &parts);
    add_part(invocation, QUOTA_TYPE_CLIENT_ID, OPTION_CLIENT_ID, OPTION_DEFAULT_CLIENT_ID, &parts);
    return parts;
}

static json_t *name_in(struct quota_entity_part_list parts, const char *type)
{
    EACH(part, parts)
        if (slice_is(part->entity_type, type))
            return output_name(part->entity_name.data ? part->entity_name : slice_of("<default>"));
    return json_null();
}

/* Text, like a setting's value: JSON's numbers hold neither every byte rate nor 0.1 as typed. */
static json_t *row_of(struct quota_entity_part_list parts, struct slice key, const int64_t *bits)
{
    return json_pack("{so so so so}", "user", name_in(parts, QUOTA_TYPE_USER), "client_id",
                     name_in(parts, QUOTA_TYPE_CLIENT_ID), "key", output_name(key), "value",
                     bits != NULL ? json_string(quota_format(quota_from_bits(*bits)).text)
                                  : json_null());
}

static struct verdict describe_verdict(const void *response)
{
    const struct describe_client_quotas_response *described = response;

    return (struct verdict){described->error_code, described->error_message};
}

static bool run_list(struct invocation *invocation, struct error *err)
{
    struct quota_entity_part_list parts = chosen_parts(invocation);
    struct quota_component components[PARTS_MAX];
    struct describe_client_quotas_request request = {.components.items = components};
    struct question question = {
        .api = API_DESCRIBE_CLIENT_QUOTAS, .request = &request, .verdict = describe_verdict};

    EACH(part, parts)
        components[request.components.count++] = (struct quota_component){
            part->entity_type, part->entity_name.data ? QUOTA_MATCH_EXACT : QUOTA_MATCH_DEFAULT,
            part->entity_name};
    const struct describe_client_quotas_response *response =
        client_ask(invocation->client, &question, err);
    if (response == NULL)
        return false;

    json_t *rows = json_array();
    EACH(entry, response->entries)
        EACH(value, entry->values)
            json_array_append_new(rows, row_of(entry->entity, value->key, &value->value_bits));
    if (json_array_size(rows) == 0 && !(invocation->given & OPTION(JSON)))
        puts("No quota is set here.");
    output_rows(invocation->given & OPTION(JSON), rows,
                COLUMNS("user", "client_id", "key", "value"));
    return true;
}

/* An operand without a value unsets its key. */
static bool read_edit(const char *text, struct quota_edit *out, struct error *err)
{
    struct create_topics_config pair = pair_of(text);
    char *end;

    *out = (struct quota_edit){.key = pair.name, .remove = pair.value.data == NULL};
    if (out->remove)
        return true;
    out->value_bits = quota_to_bits(strtod((const char *)pair.value.data, &end));
    return (pair.value.len > 0 && *end == '\0') ||
           fail(err, ERR_INVALID_REQUEST, "it takes a plain number, as in producer_byte_rate=1e6");
}

static bool parse_limit(const char *text, int64_t *number, struct error *err)
{
    (void)number;
    if (strchr(text, '=') == NULL)
        return fail(err, ERR_INVALID_REQUEST, "it lacks a value, as in producer_byte_rate=1e6");
    return read_edit(text, &(struct quota_edit){0}, err);
}

static struct verdict alter_verdict(const void *response)
{
    return ONLY_VERDICT(((const struct alter_client_quotas_response *)response)->entries);
}

static bool run_edit(struct invocation *invocation, struct error *err)
{
    struct quota_alteration alteration = {
        chosen_parts(invocation),
        MESSAGE_LIST(&invocation->arena, quota_edit, invocation->operands.count)};
    struct alter_client_quotas_request request = {{&alteration, 1},
                                                  invocation->given & OPTION(VALIDATE)};
    struct question question = {
        .api = API_ALTER_CLIENT_QUOTAS, .request = &request, .verdict = alter_verdict};

    if (alteration.entity.count == 0)
        return fail(err, ERR_INVALID_REQUEST,
                    "say whose quota it is, with --user, --default-user, --client-id or "
                    "--default-client-id");
    for (size_t i = 0; i < alteration.edits.count; i++)
        if (!read_edit(invocation->operands.items[i], &alteration.edits.items[i], err))
            return false;
    if (client_ask(invocation->client, &question, err) == NULL)
        return false;

    json_t *rows = json_array();
    EACH(edit, alteration.edits) {
        json_t *row = row_of(alteration.entity, edit->key, edit->remove ? NULL : &edit->value_bits);

        json_object_set_new(row, "applied", json_boolean(!request.validate_only));
        json_array_append_new(rows, row);
    }
    output_rows(invocation->given & OPTION(JSON), rows,
                COLUMNS("user", "client_id", "key", "value", "applied"));
    return true;
}

#define ENTITY_CHOICES                                          \
    {                                                           \
        CLUSTER_ADDRESS, {OPTION(USER) | OPTION(DEFAULT_USER)}, \
            {OPTION(CLIENT_ID) | OPTION(DEFAULT_CLIENT_ID)},    \
    }

static const struct command table[] = {
    {.family = "quotas",
     .name = "list",
     .options = CLUSTER_OPTIONS,
     .choices = ENTITY_CHOICES,
     .summary = "List the quotas of users and client ids.",
     .details = "The options choose among those that are set. They do not show which binds whom.",
     .examples = {EXAMPLE_SERVER, "--user ann " EXAMPLE_SERVER},
     .run = run_list},

    {.family = "quotas",
     .name = "set",
     .operand = "KEY=VALUE",
     .operand_repeats = true,
     .parse_operand = parse_limit,
     .options = CLUSTER_OPTIONS | OPTION(VALIDATE),
     .choices = ENTITY_CHOICES,
     .summary = "Limit a user, a client id, or a user's client id.",
     .details = "producer_byte_rate and consumer_byte_rate are bytes a second, and\n"
                "request_percentage is of one thread's time. Each holds on every broker by itself.",
     .examples = {"producer_byte_rate=1e6 consumer_byte_rate=2e6 --user ann " EXAMPLE_SERVER,
                  "request_percentage=25 --default-client-id " EXAMPLE_SERVER},
     .run = run_edit},

    {.family = "quotas",
     .name = "unset",
     .operand = "KEY",
     .operand_repeats = true,
     .parse_operand = parse_key,
     .options = CLUSTER_OPTIONS | OPTION(VALIDATE),
     .choices = ENTITY_CHOICES,
     .summary = "Take back limits that were made with `quotas set`.",
     .details = "A less specific quota may then apply.",
     .examples = {"producer_byte_rate --user ann " EXAMPLE_SERVER},
     .run = run_edit},
};

const struct command_list quotas_commands = {table, ARRAY_LEN(table)};

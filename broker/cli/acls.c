/* acls.c - `rookery acls list`, `add` and `remove`. */
#include "broker/cli/acl_values.h"
#include "broker/cli/client.h"
#include "broker/cli/invocation.h"
#include "broker/cli/output.h"
#include "common/auth/acl.h"

#define BIT(operation) (1U << (operation))
#define RESOURCES \
    (OPTION(ACL_TOPIC) | OPTION(ACL_GROUP) | OPTION(ACL_CLUSTER) | OPTION(TRANSACTIONAL_ID))
#define ROLES (OPTION(PRODUCER) | OPTION(CONSUMER))
#define ACL_COLUMNS "type", "name", "pattern", "principal", "host", "operation", "permission"

/* Each kind of resource, and what the two roles need on it. */
static const struct kind {
    enum option_id option;
    enum acl_type type;
    uint32_t producer, consumer;
} kinds[] = {
    {OPTION_ACL_TOPIC, ACL_TOPIC, BIT(ACL_WRITE) | BIT(ACL_DESCRIBE) | BIT(ACL_CREATE),
     BIT(ACL_READ) | BIT(ACL_DESCRIBE)},
    {OPTION_ACL_GROUP, ACL_GROUP, 0, BIT(ACL_READ)},
    {OPTION_TRANSACTIONAL_ID, ACL_TRANSACTIONAL_ID, BIT(ACL_WRITE) | BIT(ACL_DESCRIBE), 0},
    {OPTION_ACL_CLUSTER, ACL_CLUSTER, 0, 0},
};

/* What the command line names: ACLs, or filters where it leaves something open. */
struct choices {
    struct invocation *invocation;
    VEC(struct describe_acls_request) all;
    enum acl_pattern_type pattern_type; /* Of a name without --prefix. */
    enum acl_permission permission;     /* Without --deny. */
    const char *host;                   /* Without --host. */
};

static struct word_list or_else(struct word_list words, const char **fallback)
{
    return words.count > 0 ? words : (struct word_list){fallback, 1};
}

static void choose_entries(struct choices *choices, struct describe_acls_request acl,
                           uint32_t operations)
{
    const struct invocation *invocation = choices->invocation;
    const char *anyone = NULL;
    struct word_list principals = or_else(invocation->operands, &anyone);
    struct word_list hosts = or_else(invocation->values[OPTION_HOST], &choices->host);

    acl.permission = (int8_t)(invocation->given & OPTION(DENY) ? ACL_DENY : choices->permission);
    EACH(principal, principals) {
        EACH(host, hosts) {
            acl.principal = slice_of(*principal);
            acl.host = slice_of(*host);
            for (acl.operation = ACL_ANY; acl.operation < ACL_OPERATION_END; acl.operation++)
                if (operations & BIT(acl.operation))
                    VEC_PUSH(choices->all, acl);
        }
    }
}

static uint32_t listed_operations(const struct invocation *invocation)
{
    uint32_t operations = 0;
    int64_t bits;

    EACH(text, invocation->values[OPTION_OPERATION]) {
        INVARIANT(parse_operations(*text, &bits, &(struct error){0}));
        operations |= (uint32_t)bits;
    }
    return invocation->given & (OPTION(OPERATION) | ROLES) ? operations : BIT(ACL_ANY);
}

static bool choose_kind(struct choices *choices, const struct kind *kind, struct error *err)
{
    const struct invocation *invocation = choices->invocation;
    option_set given = invocation->given;
    bool is_cluster = kind->type == ACL_CLUSTER;
    const char *cluster = ACL_CLUSTER_NAME;
    struct word_list names =
        is_cluster ? (struct word_list){&cluster, 1} : invocation->values[kind->option];
    uint32_t operations = listed_operations(invocation) |
                          (given & OPTION(PRODUCER) ? kind->producer : 0) |
                          (given & OPTION(CONSUMER) ? kind->consumer : 0);
    struct describe_acls_request acl = {
        .resource_type = (int8_t)kind->type,
        .pattern_type = (int8_t)((given & OPTION(PREFIX)) && !is_cluster ? ACL_PREFIXED
                                                                         : choices->pattern_type),
    };

    if (operations == 0)
        return fail(err, ERR_INVALID_REQUEST, "that role needs nothing of %s; give --operation",
                    option_specs[kind->option].name);
    EACH(name, names) {
        acl.resource_name = slice_of(*name);
        choose_entries(choices, acl, operations);
    }
    return true;
}

static bool choose(struct choices *choices, struct error *err)
{
    option_set given = choices->invocation->given;

    if ((given & ROLES) && !(given & OPTION(ACL_TOPIC)))
        return fail(err, ERR_INVALID_REQUEST, "--producer and --consumer need --topic");
    if ((given & OPTION(CONSUMER)) && !(given & OPTION(ACL_GROUP)))
        return fail(err, ERR_INVALID_REQUEST, "--consumer needs --group");
    if (!(given & RESOURCES))
        choose_entries(choices,
                       (struct describe_acls_request){
                           .resource_type = ACL_ANY,
                           .pattern_type = given & OPTION(PREFIX) ? ACL_PREFIXED : ACL_ANY},
                       listed_operations(choices->invocation));
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (option_in(given, (int)kinds[i].option) && !choose_kind(choices, &kinds[i], err))
            return false;
    return true;
}

/* Filters may overlap, so the rows are an object's values, by their own text. */
static void add_row(json_t *rows, const struct acl_creation *acl)
{
    json_t *row = json_pack(
        "{ss so ss so so ss ss}", "type", acl_type_name((enum acl_type)acl->resource_type), "name",
        output_name(acl->resource_name), "pattern",
        acl_pattern_type_name((enum acl_pattern_type)acl->pattern_type), "principal",
        output_name(acl->principal), "host", output_name(acl->host), "operation",
        acl_operation_name((enum acl_operation)acl->operation), "permission",
        acl_permission_name((enum acl_permission)acl->permission));
    char *key = json_dumps(row, JSON_COMPACT);

    json_object_set_new(rows, key, row);
    free(key);
}

static void print_rows(const struct invocation *invocation, json_t *rows, const char *if_none)
{
    json_t *list = json_array(), *row;
    const char *key;

    json_object_foreach(rows, key, row)
        json_array_append(list, row);
    if (json_array_size(list) == 0 && !(invocation->given & OPTION(JSON)))
        puts(if_none);
    output_rows(invocation->given & OPTION(JSON), list, COLUMNS(ACL_COLUMNS));
}

static struct verdict verdict_of_listing(const void *response)
{
    const struct describe_acls_response *listing = response;

    return (struct verdict){listing->error_code, listing->error_message};
}

static bool list_acls(const struct choices *choices, json_t *rows, struct error *err)
{
    EACH(filter, choices->all) {
        struct question question = {.route = TO_ANY_BROKER,
                                    .api = API_DESCRIBE_ACLS,
                                    .request = filter,
                                    .verdict = verdict_of_listing};
        const struct describe_acls_response *listing =
            client_ask(choices->invocation->client, &question, err);

        if (listing == NULL)
            return false;
        EACH(resource, listing->resources)
            EACH(acl, resource->acls)
                add_row(rows,
                        &(struct acl_creation){resource->resource_type, resource->resource_name,
                                               resource->pattern_type, acl->principal, acl->host,
                                               acl->operation, acl->permission});
    }
    return true;
}

static struct verdict verdict_of_creation(const void *response)
{
    EACH(result, ((const struct create_acls_response *)response)->results)
        if (result->error_code != ERR_NONE)
            return (struct verdict){result->error_code, result->error_message};
    return (struct verdict){0};
}

static bool create_acls(const struct choices *choices, json_t *rows, struct error *err)
{
    struct invocation *invocation = choices->invocation;
    struct create_acls_request request = {
        MESSAGE_LIST(&invocation->arena, acl_creation, choices->all.count)};
    struct acl_creation *creation = request.creations.items;
    struct question question = {.route = TO_ANY_BROKER,
                                .api = API_CREATE_ACLS,
                                .request = &request,
                                .verdict = verdict_of_creation};

    EACH(acl, choices->all) {
        *creation = (struct acl_creation){acl->resource_type, acl->resource_name, acl->pattern_type,
                                          acl->principal,     acl->host,          acl->operation,
                                          acl->permission};
        add_row(rows, creation++);
    }
    return client_ask(invocation->client, &question, err) != NULL;
}

static struct verdict verdict_of_deletion(const void *response)
{
    EACH(result, ((const struct delete_acls_response *)response)->results) {
        if (result->error_code != ERR_NONE)
            return (struct verdict){result->error_code, result->error_message};
        EACH(acl, result->acls)
            if (acl->error_code != ERR_NONE)
                return (struct verdict){acl->error_code, acl->error_message};
    }
    return (struct verdict){0};
}

static bool delete_acls(const struct choices *choices, json_t *rows, struct error *err)
{
    struct delete_acls_request request = {{choices->all.items, choices->all.count}};
    struct question question = {.route = TO_ANY_BROKER,
                                .api = API_DELETE_ACLS,
                                .request = &request,
                                .verdict = verdict_of_deletion};
    const struct delete_acls_response *response =
        client_ask(choices->invocation->client, &question, err);

    if (response == NULL)
        return false;
    EACH(result, response->results)
        EACH(acl, result->acls)
            add_row(rows, &(struct acl_creation){acl->resource_type, acl->resource_name,
                                                 acl->pattern_type, acl->principal, acl->host,
                                                 acl->operation, acl->permission});
    return true;
}

static bool run(struct choices choices,
                bool (*act)(const struct choices *choices, json_t *rows, struct error *err),
                struct error *err)
{
    json_t *rows = json_object();
    bool ok = choose(&choices, err) && act(&choices, rows, err);

    if (ok)
        print_rows(choices.invocation, rows, "No ACL matches.");
    json_decref(rows);
    VEC_FREE(choices.all);
    return ok;
}

static bool run_list(struct invocation *invocation, struct error *err)
{
    return run((struct choices){invocation, .pattern_type = ACL_MATCH, .permission = ACL_ANY},
               list_acls, err);
}

static bool run_add(struct invocation *invocation, struct error *err)
{
    if (!(invocation->given & RESOURCES))
        return fail(err, ERR_INVALID_REQUEST,
                    "an ACL needs --topic, --group, --transactional-id or --cluster");
    if (!(invocation->given & (OPTION(OPERATION) | ROLES)))
        return fail(err, ERR_INVALID_REQUEST, "an ACL needs --operation, --producer or --consumer");
    return run((struct choices){invocation, .pattern_type = ACL_LITERAL, .permission = ACL_ALLOW,
                                .host = ACL_WILDCARD},
               create_acls, err);
}

static bool run_remove(struct invocation *invocation, struct error *err)
{
    bool execute = invocation->given & OPTION(EXECUTE);

    if (!(invocation->given & RESOURCES) && invocation->operands.count == 0)
        return fail(err, ERR_INVALID_REQUEST, "name a principal or a resource");
    if (!run((struct choices){invocation, .pattern_type = ACL_LITERAL, .permission = ACL_ALLOW},
             execute ? delete_acls : list_acls, err))
        return false;
    if (!execute && !(invocation->given & OPTION(JSON)))
        puts("Nothing was changed; add --execute to remove these.");
    return true;
}

#define ACL_OPTIONS \
    (CLUSTER_OPTIONS | RESOURCES | OPTION(PREFIX) | OPTION(OPERATION) | OPTION(HOST) | OPTION(DENY))

static const struct command table[] = {
    {.family = "acls",
     .name = "list",
     .operand = "PRINCIPAL",
     .operand_repeats = true,
     .operand_optional = true,
     .parse_operand = parse_principal,
     .options = ACL_OPTIONS,
     .choices = {CLUSTER_ADDRESS},
     .summary = "Show ACLs.",
     .details = "Each option narrows the list. For a resource it shows all that bear on it, those\n"
                "on its prefixes and on * too.",
     .examples = {EXAMPLE_SERVER, "User:ann " EXAMPLE_SERVER, "--topic orders " EXAMPLE_SERVER},
     .run = run_list},

    {.family = "acls",
     .name = "add",
     .operand = "PRINCIPAL",
     .operand_repeats = true,
     .parse_operand = parse_principal,
     .options = ACL_OPTIONS | ROLES,
     .choices = {CLUSTER_ADDRESS},
     .summary = "Allow or deny operations.",
     .details =
         "It needs a resource, and --operation or a role. 'User:*' is everyone, and the name\n"
         "'*' is every resource of its kind. A denial outranks any permission.",
     .examples = {"User:ann --producer --topic orders " EXAMPLE_SERVER,
                  "User:bob --consumer --topic shop. --group shop. --prefix " EXAMPLE_SERVER,
                  "User:ops --cluster --operation Describe,Alter " EXAMPLE_SERVER},
     .run = run_add},

    {.family = "acls",
     .name = "remove",
     .operand = "PRINCIPAL",
     .operand_repeats = true,
     .operand_optional = true,
     .parse_operand = parse_principal,
     .options = ACL_OPTIONS | ROLES,
     .choices = {CLUSTER_ADDRESS, {.among = OPTION(EXECUTE) | OPTION(DRY_RUN)}},
     .summary = "Remove the ACLs that match.",
     .details =
         "Nothing changes without --execute. What is left out matches anything, except that\n"
         "denials go only with --deny, and then only they.",
     .examples = {"User:ann --producer --topic orders --execute " EXAMPLE_SERVER,
                  "User:bob --execute " EXAMPLE_SERVER},
     .run = run_remove},
};

const struct command_list acls_commands = {table, ARRAY_LEN(table)};

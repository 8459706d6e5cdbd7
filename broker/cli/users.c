/* users.c - `rookery users list`, `set` and `delete`. */
#include "broker/cli/users.h"

#include "broker/cli/client.h"
#include "broker/cli/invocation.h"
#include "broker/cli/output.h"
#include "broker/cli/password.h"
#include "broker/cli/zookeeper.h"
#include "broker/metadata/credentials.h"
#include "broker/metadata/quota.h"
#include "common/auth/principal.h"
#include "common/auth/secret.h"
#include "common/zk/paths.h"
#include "common/zk/settings_writer.h"

#include <openssl/crypto.h>
#include <strings.h>

bool parse_scram_mechanism(const char *text, int64_t *number, struct error *err)
{
    EACH_SCRAM_MECHANISM(mechanism) {
        *number = mechanism;
        if (strcasecmp(text, sasl_mechanism_name(mechanism)) == 0)
            return true;
    }
    return fail(err, ERR_INVALID_REQUEST, "it takes SCRAM-SHA-256 or SCRAM-SHA-512");
}

bool parse_scram_iterations(const char *text, int64_t *number, struct error *err)
{
    if (!slice_to_int64(slice_of(text), number) || *number < SCRAM_ITERATIONS_MIN ||
        *number > SCRAM_ITERATIONS_MAX)
        return fail(err, ERR_INVALID_REQUEST, "it takes a number from %d to %d",
                    SCRAM_ITERATIONS_MIN, SCRAM_ITERATIONS_MAX);
    return true;
}

static bool parse_user(const char *text, int64_t *number, struct error *err)
{
    (void)number;
    return quota_name_check(slice_of(text), err) &&
           (principal_name_is_valid(slice_of(text)) ||
            fail(err, ERR_INVALID_REQUEST, "it has a control character"));
}

static bool is_chosen(const struct invocation *invocation, int mechanism)
{
    return !(invocation->given & OPTION(MECHANISM)) ||
           invocation->numbers[OPTION_MECHANISM] == mechanism;
}

static void add_row(json_t *rows, struct slice user, int mechanism, int32_t iterations)
{
    const char *name =
        sasl_is_scram(mechanism) ? sasl_mechanism_name((enum sasl_mechanism)mechanism) : NULL;

    json_array_append_new(rows, json_pack("{so ss? si}", "user", output_name(user), "mechanism",
                                          name, "iterations", iterations));
}

static void print_rows(const struct invocation *invocation, json_t *rows)
{
    output_rows(invocation->given & OPTION(JSON), rows, COLUMNS("user", "mechanism", "iterations"));
}

static struct verdict describe_verdict(const void *response)
{
    const struct describe_user_scram_credentials_response *described = response;

    return (struct verdict){described->error_code, described->error_message};
}

/* The user that the operand names, or else all. Kafka alters users only at its controller, and the
 * broker that has made a change is the one that is sure to show it. */
static bool describe(struct invocation *invocation, struct described_scram_user_list *out,
                     struct error *err)
{
    struct describe_user_scram_credentials_request request = {0};
    struct scram_user_name name;
    struct question question = {.route = TO_CONTROLLER,
                                .api = API_DESCRIBE_USER_SCRAM_CREDENTIALS,
                                .request = &request,
                                .verdict = describe_verdict,
                                .quick = true};

    if (invocation->operands.count > 0) {
        name.name = slice_of(invocation->operands.items[0]);
        request.users = (struct scram_user_name_list){&name, 1};
    }
    const struct describe_user_scram_credentials_response *response =
        client_ask(invocation->client, &question, err);
    if (response == NULL)
        return false;
    EACH(result, response->results)
        if (result->error_code != ERR_NONE)
            return fail(err, result->error_code, "user '%.*s': %.*s", SLICE_ARGS(result->user),
                        SLICE_ARGS(result->error_message));
    *out = response->results;
    return true;
}

static struct verdict alter_verdict(const void *response)
{
    return ONLY_VERDICT(((const struct alter_user_scram_credentials_response *)response)->results);
}

static bool alter(struct invocation *invocation,
                  const struct alter_user_scram_credentials_request *request, struct error *err)
{
    struct question question = {.route = TO_CONTROLLER,
                                .api = API_ALTER_USER_SCRAM_CREDENTIALS,
                                .request = request,
                                .verdict = alter_verdict};

    return client_ask(invocation->client, &question, err) != NULL ||
           (err->code == ERR_RESOURCE_NOT_FOUND && question.answer_lost);
}

static bool run_list(struct invocation *invocation, struct error *err)
{
    struct described_scram_user_list users;

    if (!describe(invocation, &users, err))
        return false;
    json_t *rows = json_array();
    EACH(user, users)
        EACH(credential, user->credentials)
            add_row(rows, user->user, credential->mechanism, credential->iterations);
    if (json_array_size(rows) == 0 && !(invocation->given & OPTION(JSON)))
        puts("There are no SCRAM users.");
    print_rows(invocation, rows);
    return true;
}

static bool store(struct scram_upsertion_list upsertions, const char *path,
                  const struct znode *node, struct overrides *stored, struct error *err)
{
    /* The parser's own message may quote a credential. */
    if (!settings_znode_decode(node->data, stored, err))
        return fail(err, ERR_INVALID_CONFIG,
                    "%s is not JSON with a \"config\" object; mend it or delete it", path);
    EACH(upsertion, upsertions) {
        enum sasl_mechanism mechanism = (enum sasl_mechanism)upsertion->mechanism;
        struct scram_credential credential;

        if (!scram_credential_from_salted(mechanism, upsertion->salted_password, upsertion->salt,
                                          upsertion->iterations, &credential, err))
            return false;
        user_credential_store(mechanism, &credential, stored);
        scram_credential_wipe(&credential);
    }
    EACH(item, *stored)
        if (item->value == NULL)
            return fail(err, ERR_INVALID_CONFIG, "%s is not a string in %s; put it in quotes",
                        item->name, path);
    return true;
}

static bool set_in_zookeeper(struct invocation *invocation, struct scram_upsertion_list upsertions,
                             struct error *err)
{
    static const char *const parents[] = {PATH_USER_CONFIGS, PATH_CONFIG_CHANGES};
    struct arena *arena = &invocation->arena;
    struct quota_entity user = {{QUOTA_NAMED, upsertions.items->name}, {.scope = QUOTA_ABSENT}};
    const char *path = path_child(arena, PATH_CONFIG, quota_entity_path(&user, arena));
    struct zookeeper *zookeeper = zookeeper_open_for(invocation, err);
    const struct znode *node = NULL;
    struct overrides stored = {0};

    if (zookeeper != NULL && zookeeper_make_paths(zookeeper, parents, ARRAY_LEN(parents), err))
        node = zookeeper_read(zookeeper, &(struct zk_read){.path = path}, 1, err);
    bool ok = node != NULL && store(upsertions, path, node, &stored, err);
    if (ok) {
        const struct zk_op ops[] = {
            {node->status == ZK_OK ? ZK_SET : ZK_CREATE, path,
             settings_znode_encode(&stored, arena), node->version},
            settings_notice(path, arena),
        };
        ok = zookeeper_write(zookeeper, ops, ARRAY_LEN(ops), err);
    }
    overrides_free(&stored);
    zookeeper_finish(zookeeper);
    return ok;
}

static bool run_set(struct invocation *invocation, struct error *err)
{
    struct word_list files = invocation->values[OPTION_PASSWORD_FILE];
    char *password = password_read(files.count > 0 ? files.items[0] : NULL, err);
    struct slice user = slice_of(invocation->operands.items[0]);
    int32_t iterations = (int32_t)invocation->numbers[OPTION_ITERATIONS];
    struct scram_salt salts[SASL_MECHANISM_COUNT];
    struct scram_key salted[SASL_MECHANISM_COUNT];
    struct scram_upsertion items[SASL_MECHANISM_COUNT];
    struct alter_user_scram_credentials_request request = {.upsertions.items = items};

    if (password == NULL)
        return false;
    EACH_SCRAM_MECHANISM(mechanism) {
        if (!is_chosen(invocation, (int)mechanism))
            continue;
        salts[mechanism] = scram_salt_random();
        scram_salt_password(mechanism, slice_of(password), SCRAM_SLICE(salts[mechanism]),
                            iterations, &salted[mechanism]);
        items[request.upsertions.count++] =
            (struct scram_upsertion){user, (int8_t)mechanism, iterations,
                                     SCRAM_SLICE(salts[mechanism]), SCRAM_SLICE(salted[mechanism])};
    }
    secret_free_text(password);

    if (invocation->client != NULL)
        client_renew_timeout(invocation->client); /* Typing may have used it up. */
    bool ok = invocation->client != NULL ? alter(invocation, &request, err)
                                         : set_in_zookeeper(invocation, request.upsertions, err);
    OPENSSL_cleanse(salted, sizeof salted);
    if (!ok)
        return false;

    json_t *rows = json_array();
    EACH(upsertion, request.upsertions)
        add_row(rows, user, upsertion->mechanism, iterations);
    print_rows(invocation, rows);
    return true;
}

static bool run_delete(struct invocation *invocation, struct error *err)
{
    const char *name = invocation->operands.items[0];
    struct described_scram_user_list users;
    struct alter_user_scram_credentials_request request = {0};

    if (!describe(invocation, &users, err))
        return false;
    struct scram_credential_info_list held =
        users.count == 1 ? users.items->credentials : (struct scram_credential_info_list){0};
    json_t *rows = json_array();

    request.deletions.items =
        arena_array(&invocation->arena, held.count, sizeof(struct scram_deletion));
    EACH(credential, held) {
        if (!is_chosen(invocation, credential->mechanism))
            continue;
        request.deletions.items[request.deletions.count++] =
            (struct scram_deletion){slice_of(name), credential->mechanism};
        add_row(rows, slice_of(name), credential->mechanism, credential->iterations);
    }
    bool ok = request.deletions.count > 0
                  ? alter(invocation, &request, err)
                  : fail(err, ERR_RESOURCE_NOT_FOUND, "user '%.200s' has no such credential", name);
    if (ok)
        print_rows(invocation, rows);
    else
        json_decref(rows);
    return ok;
}

static const struct command table[] = {
    {.family = "users",
     .name = "list",
     .operand = "USER",
     .operand_optional = true,
     .options = CLUSTER_OPTIONS,
     .choices = {CLUSTER_ADDRESS},
     .summary = "List the users that can log in with SCRAM.",
     .details = "Those of PLAIN are in the brokers' settings, and are not shown.",
     .examples = {EXAMPLE_SERVER " --command-config admin.properties"},
     .run = run_list},

    {.family = "users",
     .name = "set",
     .operand = "USER",
     .parse_operand = parse_user,
     .options = CLUSTER_OPTIONS | OPTION(PASSWORD_FILE) | OPTION(MECHANISM) | OPTION(ITERATIONS) |
                OPTION(ZOOKEEPER_CREDENTIALS),
     .choices = {{.among = OPTION(BOOTSTRAP_SERVER) | OPTION(ZOOKEEPER), .required = true}},
     .summary = "Create a SCRAM user, or change a password.",
     .details = "Without --password-file it asks at the terminal, or reads the standard input.\n"
                "--zookeeper needs no broker: use it for the first user, or a lost password.",
     .examples = {"admin --zookeeper zk1:2181/kafka", "ann --password-file ann.txt " EXAMPLE_SERVER
                                                      " --command-config admin.properties"},
     .run = run_set},

    {.family = "users",
     .name = "delete",
     .operand = "USER",
     .parse_operand = parse_user,
     .options = CLUSTER_OPTIONS | OPTION(MECHANISM),
     .choices = {CLUSTER_ADDRESS},
     .summary = "Delete a user's SCRAM credentials.",
     .details = "The user's ACLs and quotas stay. So do open connections, until\n"
                "connections.max.reauth.ms makes them log in again.",
     .examples = {"ann " EXAMPLE_SERVER " --command-config admin.properties"},
     .run = run_delete},
};

const struct command_list users_commands = {table, ARRAY_LEN(table)};

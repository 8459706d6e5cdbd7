#include "broker/cli/client.h"

#include "broker/cli/connection.h"
#include "broker/cli/values.h"
#include "common/base/clock.h"

#include <inttypes.h>
#include <poll.h>

enum {
    PAUSE_FIRST_MS = 25,
    PAUSE_MAX_MS = 400,
    ATTEMPT_MIN_MS = 200,
    /* A broker that hangs may take this share of the time, and the rest is left for others. */
    PATIENCE_DIVISOR = 4,
};

struct client {
    struct arena *arena;
    struct arena *responses; /* That one, or `round`. */
    struct arena round;
    struct client_security *security;
    int64_t timeout_ms;
    int64_t deadline_ms;
    int pause_ms;
    VEC(struct connection *) connections;    /* The bootstrap servers come first. */
    size_t favourite;                        /* The one to try first when any will do. */
    const struct metadata_response *cluster; /* The last seen; NULL before the first. */
};

static struct connection *connection_to(struct client *client, struct slice host, int32_t port)
{
    EACH(known, client->connections)
        if ((*known)->port == port && slice_is(host, (*known)->host))
            return *known;

    struct connection *connection = arena_alloc(client->arena, sizeof *connection);
    *connection = (struct connection){.host = (const char *)arena_copy(client->arena, host).data,
                                      .port = port,
                                      .arena = client->responses,
                                      .security = client->security,
                                      .fd = -1};
    VEC_PUSH(client->connections, connection);
    return connection;
}

static int64_t patience_ends_at_ms(const struct client *client)
{
    return MIN(client->deadline_ms, clock_monotonic_ms() + client->timeout_ms / PATIENCE_DIVISOR);
}

static const void *ask_at(struct client *client, struct connection *connection,
                          struct question *question, struct error *err)
{
    /* The others may have to wait for replicas or for ZooKeeper. */
    bool slow =
        question->route != TO_ANY_BROKER && question->route != TO_BROKER && !question->quick;

    if (!connection_open(connection, patience_ends_at_ms(client), err))
        return NULL;
    const void *response =
        connection_ask(connection, question->api, question->request,
                       slow ? client->deadline_ms : patience_ends_at_ms(client), err);
    if (response == NULL) {
        question->answer_lost = true;
        if (question->unrepeatable)
            err->code = ERR_UNKNOWN_SERVER_ERROR;
        return NULL;
    }

    struct verdict verdict = question->verdict ? question->verdict(response) : (struct verdict){0};
    if (verdict.code == ERR_NONE)
        return response;
    if (verdict.message.len > 0)
        error_set(err, verdict.code, "%.*s", SLICE_ARGS(verdict.message));
    else
        error_set(err, verdict.code, "%.200s:%d answered %s with %s", connection->host,
                  connection->port, api_find(question->api)->name, error_name(verdict.code));
    return NULL;
}

static const void *ask_any(struct client *client, struct question *question, struct error *err)
{
    struct error refusal = {0};
    bool all_absent = true;

    for (size_t tried = 0; tried < client->connections.count; tried++) {
        struct connection *connection = client->connections.items[client->favourite];
        const void *response = ask_at(client, connection, question, err);

        if (response != NULL)
            return response;
        client->favourite = (client->favourite + 1) % client->connections.count;
        all_absent &= err->code != ERR_REQUEST_TIMED_OUT;
        bool answered = connection->fd >= 0;
        if (answered || (question->answer_lost && question->unrepeatable))
            return NULL;
        if (connection->turned_away)
            refusal = *err;
    }
    if (client->cluster != NULL || !all_absent)
        return NULL;
    /* Why one refused us says more than that another is down. */
    if (refusal.code != ERR_NONE)
        *err = refusal;
    /* Most likely the address or the login is wrong, which waiting will not mend. */
    err->code = ERR_UNKNOWN_SERVER_ERROR;
    return NULL;
}

/* A broker that has just started knows of none, not even itself. */
static struct verdict metadata_verdict(const void *response)
{
    if (((const struct metadata_response *)response)->brokers.count > 0)
        return (struct verdict){0};
    return (struct verdict){ERR_BROKER_NOT_AVAILABLE, slice_of("the cluster lists no brokers yet")};
}

static bool refresh(struct client *client, struct metadata_request_topic_list topics,
                    struct error *err)
{
    struct metadata_request request = {.topics = topics};
    struct question question = {
        .api = API_METADATA, .request = &request, .verdict = metadata_verdict};
    const struct metadata_response *cluster = ask_any(client, &question, err);
    if (cluster == NULL)
        return false;
    client->cluster = cluster;
    EACH(broker, cluster->brokers)
        connection_to(client, broker->host, broker->port);
    return true;
}

static struct connection *find_broker(struct client *client, int32_t id, struct error *err)
{
    EACH(broker, client->cluster->brokers)
        if (broker->node_id == id)
            return connection_to(client, broker->host, broker->port);
    error_set(err, ERR_BROKER_NOT_AVAILABLE, "broker %d is down", id);
    return NULL;
}

static struct connection *find_controller(struct client *client, int32_t *id, struct error *err)
{
    if (!refresh(client, MESSAGE_LIST(client->responses, metadata_request_topic, 0), err))
        return NULL;
    *id = client->cluster->controller_id;
    if (*id != NO_BROKER)
        return find_broker(client, *id, err);
    error_set(err, ERR_NOT_CONTROLLER, "the cluster has no controller");
    return NULL;
}

static struct verdict coordinator_verdict(const void *response)
{
    int code = ((const struct find_coordinator_response *)response)->error_code;

    return (struct verdict){
        code, slice_of(code == ERR_COORDINATOR_NOT_AVAILABLE ? "it has no coordinator" : NULL)};
}

static struct connection *find_coordinator(struct client *client, struct question *asked,
                                           struct error *err)
{
    struct find_coordinator_request request = {
        .key = asked->group, .key_type = (int8_t)(asked->route == TO_TRANSACTION_COORDINATOR)};
    struct question question = {
        .api = API_FIND_COORDINATOR, .request = &request, .verdict = coordinator_verdict};
    const struct find_coordinator_response *found = ask_any(client, &question, err);

    if (found == NULL)
        return NULL;
    asked->broker_id = found->node_id;
    return connection_to(client, found->host, found->port);
}

const void *client_ask_once(struct client *client, struct question *question, struct error *err)
{
    struct connection *connection = NULL;

    switch (question->route) {
    case TO_ANY_BROKER:
        return ask_any(client, question, err);
    case TO_BROKER:
        connection = find_broker(client, question->broker_id, err);
        break;
    case TO_COORDINATOR:
    case TO_TRANSACTION_COORDINATOR:
        connection = find_coordinator(client, question, err);
        break;
    case TO_CONTROLLER:
        connection = find_controller(client, &question->broker_id, err);
        break;
    }
    return connection != NULL ? ask_at(client, connection, question, err) : NULL;
}

static bool error_passes(int code)
{
    switch (code) {
    case ERR_NETWORK_EXCEPTION:
    case ERR_REQUEST_TIMED_OUT:
    case ERR_BROKER_NOT_AVAILABLE:
    case ERR_NOT_CONTROLLER:
    case ERR_NOT_COORDINATOR:
    case ERR_COORDINATOR_NOT_AVAILABLE:
    case ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case ERR_CONCURRENT_TRANSACTIONS:
    case ERR_LEADER_NOT_AVAILABLE:
    case ERR_NOT_LEADER_OR_FOLLOWER:
    case ERR_REPLICA_NOT_AVAILABLE:
    case ERR_KAFKA_STORAGE_ERROR:
    case ERR_OFFSET_NOT_AVAILABLE:
        return true;
    default:
        return false;
    }
}

bool client_retry(struct client *client, struct error *err)
{
    if (!error_passes(err->code))
        return false;
    /* An attempt that the deadline cut short would replace the real cause with a timeout. */
    int64_t spare_ms = client->deadline_ms - ATTEMPT_MIN_MS - clock_monotonic_ms();
    if (spare_ms <= 0) {
        struct error cause = *err;
        return fail(err, ERR_UNKNOWN_SERVER_ERROR, "%.400s (tried for up to %" PRId64 " ms)",
                    cause.message, client->timeout_ms);
    }
    poll(NULL, 0, (int)MIN(client->pause_ms, spare_ms));
    client->pause_ms = MIN(2 * client->pause_ms, PAUSE_MAX_MS);
    return true;
}

const void *client_ask(struct client *client, struct question *question, struct error *err)
{
    const void *response;

    client->pause_ms = PAUSE_FIRST_MS;
    do
        response = client_ask_once(client, question, err);
    while (response == NULL && client_retry(client, err));
    return response;
}

static const struct metadata_response *
await_metadata(struct client *client, struct metadata_request_topic_list topics, struct error *err)
{
    while (!refresh(client, topics, err))
        if (!client_retry(client, err))
            return NULL;
    return client->cluster;
}

const struct metadata_response *client_metadata(struct client *client, struct string_list topics,
                                                struct error *err)
{
    struct metadata_request_topic_list named =
        MESSAGE_LIST(client->responses, metadata_request_topic, topics.count);

    for (size_t i = 0; i < topics.count; i++)
        named.items[i].name = topics.items[i];
    return await_metadata(client, named, err);
}

const struct metadata_response *client_metadata_of_all(struct client *client, struct error *err)
{
    return await_metadata(client, (struct metadata_request_topic_list){0}, err);
}

struct slice partition_verdict_text(const struct partition_verdict *verdict)
{
    return verdict->error_message.len > 0 ? verdict->error_message
                                          : slice_of(error_name(verdict->error_code));
}

int32_t client_timeout_ms(const struct client *client)
{
    return (int32_t)client->timeout_ms;
}

void client_renew_timeout(struct client *client)
{
    client->deadline_ms = clock_monotonic_ms() + client->timeout_ms;
}

void client_begin_round(struct client *client)
{
    static const struct metadata_response forgotten = {.controller_id = NO_BROKER};

    /* An open connection holds on to a response: the versions that its broker speaks. */
    EACH(connection, client->connections) {
        connection_close(*connection);
        (*connection)->arena = &client->round;
    }
    client->cluster = &forgotten;
    client->responses = &client->round;
    arena_free(&client->round);
}

/* Whether a server took the connection and then dropped it, as a secure listener does. */
static bool was_turned_away(const struct client *client)
{
    EACH(connection, client->connections)
        if ((*connection)->turned_away)
            return true;
    return false;
}

struct client *client_open(const char *servers, struct client_security *security,
                           int64_t timeout_ms, struct arena *arena, struct error *err)
{
    struct client *client = arena_alloc(arena, sizeof *client);
    struct slice list = slice_of(servers), host;
    int32_t port;

    *client = (struct client){.arena = arena,
                              .responses = arena,
                              .security = security,
                              .timeout_ms = timeout_ms,
                              .deadline_ms = clock_monotonic_ms() + timeout_ms,
                              .pause_ms = PAUSE_FIRST_MS};
    while (list.data != NULL && server_list_next(&list, &host, &port))
        connection_to(client, host, port);
    if (client_metadata(client, (struct string_list){0}, err) != NULL)
        return client;
    if (security == NULL && was_turned_away(client)) {
        struct error cause = *err;
        error_set(err, cause.code, "%.400s; if it wants TLS or SASL, give --command-config",
                  cause.message);
    }
    error_prefix(err, "cannot reach the cluster");
    client_close(client);
    return NULL;
}

void client_close(struct client *client)
{
    if (client == NULL)
        return;
    EACH(connection, client->connections)
        connection_close(*connection);
    VEC_FREE(client->connections);
    arena_free(&client->round);
}

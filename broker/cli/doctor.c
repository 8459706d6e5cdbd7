/* doctor.c - `rookery doctor`. */
#include "broker/cli/invocation.h"
#include "broker/cli/output.h"
#include "broker/cli/resources.h"
#include "broker/cli/values.h"
#include "broker/log/ballast.h"

#include <inttypes.h>

enum {
    /* Half go to connections, so with fewer a broker turns clients away at a few thousand. */
    DESCRIPTORS_MIN = 8192,
    CASES_SHOWN = 10,
};

/* In the order that they are shown, which puts causes before what they cause. */
enum check {
    CHECK_CONTROLLER,
    CHECK_BROKER_DOWN,
    CHECK_ADDRESS,
    CHECK_DIR_OFFLINE,
    CHECK_DIR_FULL,
    CHECK_OFFLINE,
    CHECK_BELOW_MINIMUM,
    CHECK_UNDER_REPLICATED,
    CHECK_UNCLEAN,
    CHECK_ONE_REPLICA,
    CHECK_LOW_MINIMUM,
    CHECK_DEFAULT_REPLICAS,
    CHECK_SESSION,
    CHECK_DESCRIPTORS,
    CHECK_COUNT,
};

static const struct {
    const char *name;
    const char *problem;
    const char *remedy;
} checks[CHECK_COUNT] = {
    [CHECK_CONTROLLER] = {"no-controller", "No controller answers, so nothing can fail over.",
                          "Check that ZooKeeper is up and that the brokers can reach it."},
    [CHECK_BROKER_DOWN] = {"broker-down", "A broker that has replicas is down.",
                           "Start it, or if it is gone for good, run `rookery brokers drain`."},
    [CHECK_ADDRESS] = {"unreachable-address",
                       "A broker cannot be reached from here at the address that it advertises.",
                       "Set advertised.listeners to an address of that broker that clients can "
                       "reach, or open the way to it."},
    [CHECK_DIR_OFFLINE] =
        {"directory-offline", "A log directory has failed, and serves nothing.",
         "The broker's log says why. Repair or replace the disk, and restart it."},
    [CHECK_DIR_FULL] = {"directory-full",
                        "A log directory is at or near its reserve, where it refuses records.",
                        "Delete records or topics, shorten their retention, or grow the disk."},
    [CHECK_OFFLINE] = {"offline", "Partitions have no leader, and cannot be read or written.",
                       "Start a broker that was in sync. If none can be, `rookery elect --unclean` "
                       "brings them back and loses records."},
    [CHECK_BELOW_MINIMUM] =
        {"below-minimum",
         "Partitions have fewer replicas in sync than min.insync.replicas, and "
         "refuse writes with acks=all.",
         "Start the brokers that are down, and read the logs of those that lag."},
    [CHECK_UNDER_REPLICATED] =
        {"under-replicated", "Partitions have replicas that are out of sync.",
         "Start the brokers that are down. For one that lags, check its log, "
         "its disk and any replication throttle."},
    [CHECK_UNCLEAN] = {"unclean-election",
                       "A replica that lacks acknowledged records may become leader.",
                       "Set unclean.leader.election.enable=false there."},
    [CHECK_ONE_REPLICA] = {"one-replica",
                           "Topics have one replica, so a power cut can lose acknowledged records.",
                           "Run `rookery topics alter TOPIC --replication-factor 3`, or with a "
                           "single broker set flush.messages=1."},
    [CHECK_LOW_MINIMUM] = {"low-minimum",
                           "Topics may acknowledge a record that only their leader has.",
                           "Give them 3 replicas, and run `rookery configs set "
                           "min.insync.replicas=2` for the topic or the cluster."},
    [CHECK_DEFAULT_REPLICAS] = {"one-replica-by-default",
                                "A topic that a client creates by using it gets one replica.",
                                "Raise default.replication.factor, or set "
                                "auto.create.topics.enable=false."},
    [CHECK_SESSION] = {"session-clamped",
                       "ZooKeeper granted another session timeout than the broker asked for.",
                       "Bring zookeeper.session.timeout.ms between ZooKeeper's minSessionTimeout "
                       "and maxSessionTimeout, or change those."},
    [CHECK_DESCRIPTORS] = {"low-descriptor-limit", "A broker may open few files and connections.",
                           "Raise its hard limit to 100000, as with LimitNOFILE in a systemd unit, "
                           "and restart it."},
};

struct doctor {
    struct client *client;
    struct arena *arena;
    struct survey survey;
    json_t *cases[CHECK_COUNT]; /* Arrays of texts. */
};

#define NOTE(doctor, check, ...)                  \
    json_array_append_new((doctor)->cases[check], \
                          output_name(arena_printf((doctor)->arena, __VA_ARGS__)))

static const void *ask_broker(struct doctor *doctor, int32_t id, enum api_key api,
                              const void *request, struct error *err)
{
    struct question question = {
        .route = TO_BROKER, .broker_id = id, .api = api, .request = request};

    return client_ask_once(doctor->client, &question, err);
}

/* False if the address leads to another broker. */
static bool examine_process(struct doctor *doctor, const struct metadata_broker *broker)
{
    int32_t id = broker->node_id;
    struct error err;
    const struct inspect_broker_response *found =
        ask_broker(doctor, id, API_INSPECT_BROKER, &(struct inspect_broker_request){id}, &err);

    if (found == NULL) {
        /* Kafka hangs up on a request that it does not know. */
        output_complain("skipped the session timeout and the descriptor limit of broker %d: %s", id,
                        err.code == ERR_NETWORK_EXCEPTION ? "only Rookery's brokers tell them"
                                                          : err.message);
        return true;
    }
    if (found->error_code != ERR_NONE) {
        NOTE(doctor, CHECK_ADDRESS, "broker %d: %.*s: %.*s", id,
             SLICE_ARGS(address_of(broker, doctor->arena)), SLICE_ARGS(found->error_message));
        return false;
    }
    if (found->session_granted_ms != found->session_asked_ms)
        NOTE(doctor, CHECK_SESSION, "broker %d asked for %d ms and got %d ms", id,
             found->session_asked_ms, found->session_granted_ms);
    if (found->descriptor_limit < DESCRIPTORS_MIN)
        NOTE(doctor, CHECK_DESCRIPTORS, "broker %d has a limit of %" PRId64, id,
             found->descriptor_limit);
    return true;
}

static void examine_disks(struct doctor *doctor, int32_t id, struct described_config_list settings)
{
    struct describe_log_dirs_request request = {
        .topics = MESSAGE_LIST(doctor->arena, topic_partitions, 0)};
    struct error err;
    const struct describe_log_dirs_response *found =
        ask_broker(doctor, id, API_DESCRIBE_LOG_DIRS, &request, &err);
    int64_t reserved_bytes;

    if (found == NULL) {
        output_complain("skipped the log directories of broker %d: %s", id, err.message);
        return;
    }
    if (!slice_to_int64(settings_value(settings, "log.dir.reserved.bytes"), &reserved_bytes))
        reserved_bytes = 0;
    EACH(dir, found->results) {
        if (dir->error_code != ERR_NONE)
            NOTE(doctor, CHECK_DIR_OFFLINE, "broker %d: %.*s", id, SLICE_ARGS(dir->path));
        else if (dir->total_bytes > 0 && dir->usable_bytes < ballast_resume_bytes(reserved_bytes))
            NOTE(doctor, CHECK_DIR_FULL, "broker %d: %.*s has %" PRId64 " bytes free", id,
                 SLICE_ARGS(dir->path), dir->usable_bytes);
    }
}

static bool examine_broker(struct doctor *doctor, const struct metadata_broker *broker,
                           struct error *err)
{
    int32_t id = broker->node_id;
    struct described_config_list settings;

    client_renew_timeout(doctor->client);
    if (!ask_broker(doctor, id, API_API_VERSIONS, MESSAGE_NEW(doctor->arena, api_versions_request),
                    err)) {
        NOTE(doctor, CHECK_ADDRESS, "broker %d: %s", id, err->message);
        return true;
    }
    if (!examine_process(doctor, broker))
        return true;
    if (!resource_describe(doctor->client, resource_of_broker(id, doctor->arena), &settings, err)) {
        error_prefix(err, "cannot read the settings of broker %d", id);
        return false;
    }
    examine_disks(doctor, id, settings);
    if (slice_is(settings_value(settings, "unclean.leader.election.enable"), "true"))
        NOTE(doctor, CHECK_UNCLEAN, "broker %d", id);
    if (doctor->survey.brokers.count > 1 &&
        slice_is(settings_value(settings, "auto.create.topics.enable"), "true") &&
        slice_is(settings_value(settings, "default.replication.factor"), "1"))
        NOTE(doctor, CHECK_DEFAULT_REPLICAS, "broker %d", id);
    return true;
}

static void examine_topic(struct doctor *doctor, const struct surveyed_topic *topic,
                          struct described_config_list settings)
{
    static const enum check check_of[] = {[HEALTH_OFFLINE] = CHECK_OFFLINE,
                                          [HEALTH_BELOW_MINIMUM] = CHECK_BELOW_MINIMUM,
                                          [HEALTH_UNDER_REPLICATED] = CHECK_UNDER_REPLICATED};

    EACH(partition, topic->partitions) {
        enum health health = partition_health(partition, settings);

        if (health != HEALTH_GOOD)
            NOTE(doctor, check_of[health], "%.*s-%d", SLICE_ARGS(topic->name),
                 partition->name.index);
    }
    if (slice_is(settings_value(settings, "unclean.leader.election.enable"), "true"))
        NOTE(doctor, CHECK_UNCLEAN, "topic %.*s", SLICE_ARGS(topic->name));

    /* With one copy that is synced before it counts, only the loss of a disk loses a record. */
    if (slice_is(settings_value(settings, "flush.messages"), "1"))
        return;
    if (topic_replication_factor(topic) == 1)
        NOTE(doctor, CHECK_ONE_REPLICA, "%.*s", SLICE_ARGS(topic->name));
    else if (slice_is(settings_value(settings, "min.insync.replicas"), "1"))
        NOTE(doctor, CHECK_LOW_MINIMUM, "%.*s", SLICE_ARGS(topic->name));
}

static bool examine(struct doctor *doctor, struct error *err)
{
    struct survey *survey = &doctor->survey;

    if (!survey_take(doctor->client, MOVES_IF_KNOWN, doctor->arena, survey, err))
        return false;
    const struct described_config_list *settings = resources_describe_topics(
        doctor->client, survey->topics, (struct string_list){0}, doctor->arena, err);
    if (settings == NULL)
        return false;
    for (size_t i = 0; i < survey->topics.count; i++)
        examine_topic(doctor, &survey->topics.items[i], settings[i]);

    struct int32_list absent = survey_absentees(survey, doctor->arena);
    EACH(id, absent)
        NOTE(doctor, CHECK_BROKER_DOWN, "broker %d", *id);
    EACH(broker, survey->brokers)
        if (!examine_broker(doctor, broker, err))
            return false;

    /* A wrong address is reason enough for a controller's silence. */
    if (survey->controller_id == NO_BROKER)
        NOTE(doctor, CHECK_CONTROLLER, "there is none");
    else if (!survey->knows_moves && json_array_size(doctor->cases[CHECK_ADDRESS]) == 0)
        NOTE(doctor, CHECK_CONTROLLER, "it was broker %d", survey->controller_id);
    return true;
}

static void print_problem(enum check check, const json_t *cases)
{
    printf("%s: %s\n", checks[check].name, checks[check].problem);
    output_cases(cases, CASES_SHOWN, checks[check].remedy);
}

static bool run_doctor(struct invocation *invocation, struct error *err)
{
    struct doctor doctor = {.client = invocation->client, .arena = &invocation->arena};
    bool as_json = invocation->given & OPTION(JSON);
    json_t *rows = json_array();

    for (enum check check = 0; check < CHECK_COUNT; check++)
        doctor.cases[check] = json_array();
    bool ok = examine(&doctor, err);

    for (enum check check = 0; check < CHECK_COUNT; check++) {
        json_t *cases = doctor.cases[check];

        if (json_array_size(cases) > 0) {
            json_array_append_new(rows, json_pack("{ss ss sO ss}", "check", checks[check].name,
                                                  "problem", checks[check].problem, "cases", cases,
                                                  "remedy", checks[check].remedy));
            if (!as_json)
                print_problem(check, cases);
        }
        json_decref(cases);
    }
    size_t problems = json_array_size(rows);
    if (as_json)
        output_json(stdout, rows);
    else if (ok && problems == 0)
        puts("No problems found.");
    json_decref(rows);
    return ok && (problems == 0 || fail(err, ERR_UNKNOWN_SERVER_ERROR, "found %zu problem%s",
                                        problems, problems == 1 ? "" : "s"));
}

static const struct command table[] = {
    {.name = "doctor",
     .options = CLUSTER_OPTIONS,
     .choices = {CLUSTER_ADDRESS},
     .summary = "Name the cluster's problems, each with its remedy.",
     .details =
         "It changes nothing, and exits with 1 if it finds any. It connects to each address\n"
         "that the brokers advertise to it, so run it from where the clients are.",
     .examples = {EXAMPLE_SERVER},
     .run = run_doctor},
};

const struct command_list doctor_commands = {table, ARRAY_LEN(table)};

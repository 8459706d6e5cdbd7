/* migrate.c - `rookery migrate check`. */
#include "broker/cli/output.h"
#include "broker/cli/serve.h"
#include "broker/preflight/preflight.h"
#include "common/zk/session.h"

#include <errno.h>
#include <semaphore.h>

enum {
    SESSION_TIMEOUT_MS = 30000,
    CASES_SHOWN = 30,
};

struct check {
    struct preflight preflight;
    int64_t timeout_ms;
    struct loop *loop;
    struct zk *zk;
    sem_t tree_reviewed;
};

static void on_tree_reviewed(struct preflight *preflight)
{
    sem_post(&CONTAINER_OF(preflight, struct check, preflight)->tree_reviewed);
}

static void open_session(void *argument)
{
    struct check *check = argument;
    const struct config *config = check->preflight.config;
    struct error err;

    check->zk = zk_new(check->loop, config->zookeeper_connect, SESSION_TIMEOUT_MS, &err);
    if (check->zk == NULL) {
        findings_add(&check->preflight.findings, FINDING_BAD_SETTING, ALWAYS, "%s", err.message);
        on_tree_reviewed(&check->preflight);
        return;
    }
    zk_log_in(check->zk, config->zookeeper_logins, false);
    zk_make_secondary(check->zk);
    preflight_review_tree(&check->preflight, check->zk, check->timeout_ms, on_tree_reviewed);
}

static void close_session(void *zk)
{
    zk_free(zk);
}

static void review_tree(struct check *check)
{
    check->loop = loop_new("zookeeper", LOOP_EVENTS);
    sem_init(&check->tree_reviewed, 0, 0);
    loop_call(check->loop, open_session, check);
    while (sem_wait(&check->tree_reviewed) != 0)
        INVARIANT(errno == EINTR);
    loop_call(check->loop, close_session, check->zk);
    loop_free(check->loop);
    sem_destroy(&check->tree_reviewed);
}

static const char *severity_of(enum finding_kind kind)
{
    return finding_blocks(kind) ? "blocker" : "warning";
}

static json_t *cases_of(const struct findings *findings, enum finding_kind kind)
{
    json_t *cases = json_array();

    EACH(finding, findings->all)
        if (finding->kind == kind)
            json_array_append_new(cases, output_name(slice_of(finding->text)));
    return cases;
}

static void print_kind(enum finding_kind kind, const json_t *cases)
{
    const struct finding_advice *advice = &finding_advice[kind];

    printf("%s %s: %s\n", severity_of(kind), advice->name, advice->problem);
    output_cases(cases, CASES_SHOWN, advice->remedy);
}

/* Returns how many kinds of blocker there are. */
static size_t print_findings(const struct findings *findings, bool as_json)
{
    json_t *rows = json_array();
    size_t blockers = 0;

    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        const struct finding_advice *advice = &finding_advice[kind];
        json_t *cases = cases_of(findings, kind);

        if (json_array_size(cases) > 0) {
            blockers += finding_blocks(kind);
            json_array_append_new(rows,
                                  json_pack("{ss ss ss sO ss}", "check", advice->name, "severity",
                                            severity_of(kind), "problem", advice->problem, "cases",
                                            cases, "remedy", advice->remedy));
            if (!as_json)
                print_kind(kind, cases);
        }
        json_decref(cases);
    }
    if (as_json)
        output_json(stdout, rows);
    else if (blockers == 0)
        puts("No blockers: Rookery can take this broker's place.");
    fflush(stdout); /* The verdict on stderr comes last. */
    json_decref(rows);
    return blockers;
}

static bool run_check(struct invocation *invocation, struct error *err)
{
    struct config_sources sources = serve_sources(invocation);
    struct config *config = config_review(&sources, err);
    struct check check = {.timeout_ms = invocation->numbers[OPTION_TIMEOUT]};

    if (config == NULL)
        return false;
    preflight_init(&check.preflight, config, PREFLIGHT_TO_REPORT);
    preflight_review_disks(&check.preflight);
    if (config->zookeeper_connect != NULL)
        review_tree(&check);
    preflight_review_listeners(&check.preflight);

    size_t blockers = print_findings(&check.preflight.findings, invocation->given & OPTION(JSON));
    preflight_free(&check.preflight);
    config_free(config);
    return blockers == 0 ||
           fail(err, ERR_INVALID_CONFIG, "found %zu blocker%s", blockers, blockers == 1 ? "" : "s");
}

static const struct command table[] = {
    {.family = "migrate",
     .name = "check",
     .operand = "FILE",
     .options = OPTION(OVERRIDE) | OPTION(ENV) | OPTION(JSON) | OPTION(TIMEOUT),
     .summary = "List what would not carry over from a Kafka broker, with remedies.",
     .details =
         "FILE is that broker's server.properties. Run it on the broker's host, while Kafka\n"
         "runs or not. It reads the log directories and ZooKeeper, and changes nothing.\n"
         "It exits with 1 if it finds a blocker, and with 0 if there are only warnings.",
     .examples = {"/etc/kafka/server.properties", "/etc/kafka/server.properties --json"},
     .run = run_check},
};

const struct command_list migrate_commands = {table, ARRAY_LEN(table)};

/* logs.c - What a broker's log says, and what it does not. */
#include "tests/support/settings.h"
#include "tests/support/support.h"
#include "tests/support/tool.h"

#include <unistd.h>

#define OF_LOGGERS(id) ((struct settings_of){8, #id})

/* Whether one line names the partition and has the text after it. */
static bool logged_change(int broker, const char *partition, const char *text)
{
    for (char **line = split(broker_log(broker), "\n"); *line != NULL; line++) {
        const char *change = strstr(*line, ": leader ");

        if (change != NULL && strstr(change, text) != NULL &&
            strstr(textf("%.*s ", (int)(change - *line), *line), textf(" %s ", partition)) != NULL)
            return true;
    }
    return false;
}

static size_t logged_by_all(void)
{
    return strlen(broker_log(1)) + strlen(broker_log(2)) + strlen(broker_log(3));
}

SCENARIO(logs, every_change_of_a_failover_is_there_with_its_reason)
{
    enum {
        PARTITIONS = 150
    };
    const char *assignment = "1,2";

    CLUSTER(.brokers = 3);
    for (int i = 1; i < PARTITIONS; i++)
        assignment = textf("%s %s", assignment, i % 2 ? "2,1" : "1,2");
    topic_create("orders", assignment, NULL);
    broker_crash(1);
    for (int i = 0; i < PARTITIONS; i++) {
        scenario_step("partition %d", i);
        EVENTUALLY(
            logged_change(3, textf("orders-%d", i),
                          i % 2 ? "2 -> 2, ISR [2,1] -> [2], leader epoch 1: a follower is gone"
                                : "1 -> 2, ISR [1,2] -> [2], leader epoch 1: the leader is gone"));
    }
    broker_start(1);
    for (int i = 0; i < PARTITIONS; i++)
        EVENTUALLY(logged_change(3, textf("orders-%d", i), "a follower caught up"));
}

/* Whether a spell, in which every periodic task has run several times, added nothing to the logs.
 */
static bool stays_silent(void)
{
    size_t before = logged_by_all();

    sleep(3);
    return logged_by_all() == before;
}

SCENARIO(logs, an_idle_cluster_logs_nothing)
{
    CLUSTER(.brokers = 3,
            .settings = QUICK_GROUPS
            " log.scrub.interval.ms=300 log.retention.check.interval.ms=300 "
            "log.initial.task.delay.ms=0 log.cleaner.backoff.ms=300 connections.max.idle.ms=1000 "
            "leader.imbalance.check.interval.seconds=1 offsets.retention.check.interval.ms=300 "
            "replica.high.watermark.checkpoint.interval.ms=300 "
            "log.flush.offset.checkpoint.interval.ms=300");
    topic_create("orders", "1,2,3", NULL);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    CHECK_CODE(commit("billing", ORDERS, 1), ERR_NONE);
    EVENTUALLY(stays_silent());
}

static int refusal(const char *edits)
{
    return settings_edit_result(1, new_settings_edit(OF_LOGGERS(1), edits))->error_code;
}

static const char *levels(void)
{
    return column_of(tool_json("configs describe root server zk --broker-logger 1"), "value");
}

SCENARIO(logs, levels_change_at_run_time_and_every_line_is_json_on_request)
{
    CLUSTER(.brokers = 1, .settings = QUICK_GROUPS " logging.format=json num.partitons=3");
    CHECK_TEXT(levels(), "\"INFO\" \"INFO\" \"INFO\"");
    tool(0, "configs set server=DEBUG --broker-logger 1 --dry-run");
    CHECK_CODE(refusal("server=DEBUG kafka.log=INFO"), ERR_INVALID_CONFIG);
    CHECK_CODE(refusal("server=DEBUG zk=LOUD"), ERR_INVALID_CONFIG);
    CHECK_CODE(refusal("root"), ERR_INVALID_REQUEST);
    CHECK_CODE(refusal("zk+=INFO"), ERR_INVALID_REQUEST);
    CHECK_CODE(settings_describe(1, OF_LOGGERS(2))->error_code, ERR_INVALID_REQUEST);
    CHECK_CODE(settings_describe(1, (struct settings_of){8, ""})->error_code, ERR_INVALID_REQUEST);
    CHECK(strstr(broker_log(1), "DEBUG") == NULL);

    tool(0, "configs set server=debug root=WARN --broker-logger 1");
    CHECK_TEXT(levels(), "\"WARN\" \"DEBUG\" \"WARN\"");
    broker_await_log(1, "\"level\":\"DEBUG\",\"subject\":\"server\",\"message\":\"accepted");
    topic_create("orders", "1", NULL);
    CHECK(strstr(broker_log(1), "new partition") == NULL);

    tool(0, "configs unset server --broker-logger 1");
    tool(0, "configs set root=INFO --broker-logger 1");
    CHECK_TEXT(levels(), "\"INFO\" \"INFO\" \"INFO\"");
    const char *group = "x\"}\n{\"level\":\"ERROR\xff";
    CHECK_CODE(commit(group, ORDERS, 0), ERR_NONE);
    CHECK_CODE(group_delete(group), ERR_NONE);
    broker_stop(1);

    bool named = false;
    for (char **line = split(broker_log(1), "\n"); *line != NULL && **line != '\0'; line++) {
        json_t *event = json_loads(*line, JSON_REJECT_DUPLICATES, NULL);
        const char *time, *level, *subject, *message;

        scenario_step("%s", *line);
        CHECK(json_unpack(event, "{ss ss ss ss}", "time", &time, "level", &level, "subject",
                          &subject, "message", &message) == 0);
        named |= strcmp(subject, "group") == 0 && strstr(message, "x\"}?{\"level\":\"ERROR?");
        json_decref(event);
    }
    CHECK(named);
}

/* http.c - The HTTP listener: its probes, its bounds, and who it lets in. */
#include "tests/support/http.h"

#include "tests/support/support.h"
#include "tests/support/usage.h"

#include <unistd.h>

SCENARIO(http, a_restarted_broker_is_ready_only_once_it_is_back_in_sync)
{
    CLUSTER(.brokers = 2, .proxied = true, .settings_of[1] = http_setting(1));
    topic_create("orders", "2,1", NULL);
    topic_create("alone", "1", NULL);
    EVENTUALLY_TEXT(http_line(1, "/ready"), "200 ready");
    CHECK_TEXT(http_line(1, "/live"), "200 serving");
    CHECK_EQ(http_get(2, "/live").status, 0);

    broker_stop(1);
    write_words(2, ORDERS, ACKS_ALL, "a b");
    replication_hold(2, 1);
    broker_launch(1);
    const char *behind = "503 1 replica is not in sync: orders-0 is catching up";
    const char *said;
    EVENTUALLY(strcmp(said = http_line(1, "/ready"), behind) == 0 || said[0] == '2');
    CHECK_TEXT(said, behind);
    CHECK_TEXT(http_line(1, "/live"), "200 serving");

    replication_release(2, 1);
    EVENTUALLY_TEXT(http_line(1, "/ready"), "200 ready");
    CHECK_TEXT(status_of(ORDERS).summary, "leader 2, ISR 1,2");

    /* It does not wait for a partition whose only leader has yet to be started. */
    broker_stop(1);
    broker_stop(2);
    broker_start(1);
    EVENTUALLY_TEXT(http_line(1, "/ready"), "200 ready");
    CHECK_EQ(status_of(ORDERS).leader, -1);
}

SCENARIO(http, the_probes_tell_a_stuck_broker_from_one_that_starts_or_stops)
{
    CLUSTER(.brokers = 2,
            .settings_of[1] = textf("%s broker.stall.timeout.ms=3000", http_setting(1)));
    EVENTUALLY_TEXT(http_line(1, "/ready"), "200 ready");

    pid_t thread = broker_freeze_thread(1, "worker-1");
    EVENTUALLY_TEXT(http_line(1, "/live"), "503 a thread is stuck; the log names it");
    CHECK_EQ(http_get(1, "/ready").status, 503);
    process_thaw_thread(thread);
    EVENTUALLY_TEXT(http_line(1, "/ready"), "200 ready");

    broker_pause(2); /* The controller, for whose answer the handover waits. */
    broker_begin_stop(1);
    EVENTUALLY_TEXT(http_line(1, "/ready"), "503 stopping");
    broker_resume(2);
    broker_await_exit(1);

    broker_configure(1, textf("zookeeper.connect=" LOOPBACK ":%d", port_reserve()));
    broker_launch(1);
    EVENTUALLY_TEXT(http_line(1, "/live"), "200 starting: waiting for ZooKeeper");
    CHECK_TEXT(http_line(1, "/ready"), "503 starting: waiting for ZooKeeper");
    CHECK_TEXT(http_line(1, "/metrics"), "503 starting: waiting for ZooKeeper");
}

SCENARIO(http, slow_and_faulty_clients_hold_up_nobody)
{
    enum {
        CROWD = 200,
        KEPT = 64
    };
    int crowd[CROWD];

    CLUSTER(.brokers = 1, .settings_of[1] = http_setting(1));
    topic_create("orders", "1", NULL);
    int descriptors = broker_descriptor_count(1);

    for (int i = 0; i < CROWD; i++) {
        crowd[i] = http_connect(1);
        http_send(crowd[i], i % 2 ? "GET /live HTTP/1.1\r\nHost: loc" : "");
    }
    CHECK_TEXT(http_line(1, "/live"), "200 serving");
    CHECK(broker_descriptor_count(1) < descriptors + KEPT + 10);
    write_words(1, ORDERS, ACKS_ALL, "a b");
    http_send(crowd[CROWD - 1], "alhost\r\n\r\n");
    CHECK_EQ(http_read(crowd[CROWD - 1]).status, 200);
    for (int i = 0; i < CROWD - 1; i++)
        CHECK_EQ(http_read(crowd[i]).status, 0); /* Pushed out, or timed out. */

    /* Nor does the thread itself, if it hangs. */
    pid_t thread = broker_freeze_thread(1, "http");
    write_words(1, ORDERS, ACKS_ALL, "c");
    CHECK_TEXT(read_words(1, ORDERS), "a b c");
    process_thaw_thread(thread);

    const struct {
        const char *request;
        int status;
    } cases[] = {
        {"GET /live HTTP/1.0\r\n\r\n", 200},
        {"GET /live?verbose HTTP/1.1\r\n\r\n", 200},
        {"GET /../etc/passwd HTTP/1.1\r\n\r\n", 404},
        {"GET http://localhost HTTP/1.1\r\n\r\n", 404},
        {"POST /live HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", 405},
        {"DELETE / HTTP/1.1\r\n\r\n", 405},
        {"BREW / HTTP/1.1\r\n\r\n", 501},
        {"POST / HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n", 413},
        {"nonsense\r\n\r\n", 400},
        {textf("GET /live HTTP/1.1\r\nCookie: %016500d\r\n\r\n", 0), 400},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        scenario_step("%.40s", cases[i].request);
        CHECK_EQ(http_exchange(1, cases[i].request).status, cases[i].status);
    }
    scenario_step("one request on a connection");
    CHECK_TEXT(http_exchange(1, "GET /live HTTP/1.1\r\n\r\nGET /live HTTP/1.1\r\n\r\n").body,
               "serving\n");
    struct http_answer head = http_exchange(1, "HEAD /live HTTP/1.1\r\n\r\n");
    CHECK_CONTAINS(head.headers, "Content-Length: 8\r\n");
    CHECK_CONTAINS(head.headers, "Content-Security-Policy: default-src 'none';");
    CHECK_TEXT(head.body, "");

    /* Clients that leave before their answer, or are still waiting when the broker stops. */
    for (int i = 0; i < CROWD; i++) {
        int socket = http_connect(1);

        http_send(socket,
                  i % 2 ? "GET /metrics HTTP/1.1\r\n\r\n" : "GET /api/cluster HTTP/1.1\r\n\r\n");
        if (i < CROWD - 10)
            close(socket);
    }
    broker_stop(1);
}

SCENARIO(http, all_but_the_probes_needs_credentials_or_a_name_of_this_machine)
{
    const char *path = scratch_path("credentials");

    CLUSTER(.brokers = 1, .settings_of[1] = http_setting(1));
    CHECK_EQ(http_get_with(1, "/", "Host: localhost:8080\r\n").status, 200);
    CHECK_EQ(http_get_with(1, "/", "Host: [::1]:8080\r\n").status, 200);
    CHECK_EQ(http_get_with(1, "/", "Host: rebound.example\r\n").status, 421);
    CHECK_EQ(http_get_with(1, "/metrics", "Host: 127.0.0.1.example\r\n").status, 421);
    CHECK_EQ(http_get_with(1, "/live", "Host: broker.example\r\n").status, 200);
    broker_stop(1);

    broker_configure(1, textf("http.credentials.file=%s", path));
    CHECK_CONTAINS(broker_start_refused(1), "http.credentials.file: cannot open");
    file_replace(path, slice_of("# Nobody.\n"));
    CHECK_CONTAINS(broker_start_refused(1), "has no line of the form user:password");
    file_replace(path, slice_of("ann:secret\nbob:\n"));
    CHECK_CONTAINS(broker_start_refused(1), "credentials:2: expected user:password");

    file_replace(path, slice_of("# Operators\nann:secret\r\n\nbob:a:b"));
    broker_start(1);
    const char *const guarded[] = {"/",           "/page.js", "/metrics", "/api/cluster",
                                   "/api/groups", "/x"};
    for (size_t i = 0; i < ARRAY_LEN(guarded); i++)
        CHECK_EQ(http_get(1, guarded[i]).status, 401);
    CHECK_CONTAINS(http_get(1, "/").headers, "WWW-Authenticate: Basic");
    CHECK_EQ(http_get_with(1, "/", "Authorization: Basic YW5uOnNlY3JldA==\r\n").status, 200);
    CHECK_EQ(
        http_get_with(1, "/", "Host: a.example\r\nAuthorization: basic Ym9iOmE6Yg==\r\n").status,
        200);
    CHECK_EQ(http_get_with(1, "/", "Authorization: Basic YW5uOnNlY3Jl\r\n").status, 401);
    CHECK_EQ(http_get_with(1, "/", "Authorization: Basic \r\n").status, 401);
    CHECK_EQ(http_get(1, "/live").status, 200);
    EVENTUALLY_TEXT(http_line(1, "/ready"), "200 ready");
    broker_stop(1);

    int taken;
    port_listen(&taken);
    broker_configure(1, textf("http.listener=" LOOPBACK ":%d", taken));
    CHECK_CONTAINS(broker_start_refused(1), "http.listener: cannot listen on");
    broker_configure(1, "http.listener=8080");
    CHECK_CONTAINS(broker_start_refused(1), "http.listener: expected host:port");
}

/* http_test.c - What the HTTP thread does is no reason for the watchdog to withdraw the broker. */
#include "broker/http/http.h"

#include "common/net/listener.h"

#include <criterion/criterion.h>
#include <unistd.h>

enum {
    CHECKS = 20,
    CHECK_GAP_US = 10000,
};

Test(http, its_thread_may_stand_still, .timeout = 60)
{
    struct error err;
    struct listener *reserved =
        listener_open(&(struct listener_options){"127.0.0.1", 0, -1, -1}, &err);
    cr_assert_not_null(reserved, "%s", err.message);

    struct config config = {.http_host = "127.0.0.1", .http_port = listener_port(reserved)};
    struct node node = {.config = &config,
                        .epoch = 1,
                        .cluster_mutex = PTHREAD_MUTEX_INITIALIZER,
                        .cluster = cluster_new()};
    struct readiness readiness = {.node = &node, .phase = PHASE_SERVING, .registered = true};
    struct http *http = http_start(&readiness, &err);
    cr_assert_not_null(http, "%s", err.message);

    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)config.http_port),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const char request[] = "GET /ready HTTP/1.1\r\n\r\n";
    int fd = socket(AF_INET, SOCK_STREAM, 0), worst = 0;

    pthread_mutex_lock(&node.cluster_mutex); /* The answer needs it. */
    cr_assert_eq(connect(fd, (const struct sockaddr *)&address, sizeof address), 0);
    cr_assert_eq(write(fd, request, strlen(request)), (ssize_t)strlen(request));
    for (int i = 0; i < CHECKS; i++) {
        int checks = loops_check().checks;

        worst = MAX(worst, checks);
        usleep(CHECK_GAP_US);
    }
    pthread_mutex_unlock(&node.cluster_mutex);
    cr_assert_eq(read(fd, &(char){0}, 1), 1);

    close(fd);
    http_stop(http);
    listener_free(reserved);
    cluster_release(node.cluster);
    cr_assert_eq(worst, 0);
}

#include "tests/support/http.h"

#include "common/base/buffer.h"
#include "tests/support/cluster.h"
#include "tests/support/ports.h"
#include "tests/support/scenario.h"
#include "tests/support/znodes.h"

#include <sys/socket.h>
#include <unistd.h>

int http_port(int id)
{
    static int ports[BROKERS_MAX + 1];

    CHECK(id >= 1 && id <= BROKERS_MAX);
    if (ports[id] == 0)
        ports[id] = port_reserve();
    return ports[id];
}

const char *http_setting(int id)
{
    return textf("http.listener=" LOOPBACK ":%d", http_port(id));
}

int http_connect(int id)
{
    return port_connect(http_port(id));
}

void http_send(int socket, const char *text)
{
    send(socket, text, strlen(text), MSG_NOSIGNAL); /* A refusal shows in the answer. */
}

struct http_answer http_read(int socket)
{
    struct buffer received = {0};
    char piece[16384];

    for (;;) {
        if (!socket_readable_within(socket, PATIENCE_MS))
            FAIL("the HTTP connection was left open");
        ssize_t len = recv(socket, piece, sizeof piece, 0);
        if (len <= 0)
            break;
        buffer_append(&received, piece, (size_t)len);
    }
    close(socket);

    const char *text = text_of(buffer_slice(&received)), *gap = strstr(text, "\r\n\r\n");
    buffer_free(&received);
    if (gap == NULL)
        return (struct http_answer){0, "", ""};
    return (struct http_answer){(int)strtol(text + strlen("HTTP/1.1"), NULL, 10),
                                textf("%.*s\r\n", (int)(gap - text), text), gap + 4};
}

struct http_answer http_exchange(int id, const char *request)
{
    int socket = http_connect(id);

    if (socket < 0)
        return (struct http_answer){0, "", ""};
    http_send(socket, request);
    return http_read(socket);
}

struct http_answer http_get_with(int id, const char *path, const char *headers)
{
    return http_exchange(id, textf("GET %s HTTP/1.1\r\n%s\r\n", path, headers));
}

struct http_answer http_get(int id, const char *path)
{
    return http_get_with(id, path, "Host: " LOOPBACK "\r\n");
}

const char *http_line(int id, const char *path)
{
    struct http_answer answer = http_get(id, path);

    return textf("%d %.*s", answer.status, (int)strcspn(answer.body, "\n"), answer.body);
}

const char *http_field(int id, const char *path, const char *where)
{
    struct http_answer answer = http_get(id, path);
    json_t *document = json_loads(answer.body, 0, NULL), *value = document;

    if (answer.status != 200 || document == NULL)
        FAIL("%s gave no JSON, but %d %s", path, answer.status, answer.body);
    for (char **step = split(where, "."); *step != NULL; step++)
        value = json_is_array(value) ? json_array_get(value, strtoul(*step, NULL, 10))
                                     : json_object_get(value, *step);

    char *dump = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    const char *text = textf("%s", json_is_string(value) ? json_string_value(value)
                                   : dump                ? dump
                                                         : MISSING);
    free(dump);
    json_decref(document);
    return text;
}

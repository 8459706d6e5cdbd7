#include "broker/http/access.h"

#include "common/auth/secret.h"
#include "common/base/logging_rare.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <strings.h>

enum {
    CREDENTIAL_MAX_BYTES = 1024
};

struct access {
    const char *own_host;
    bool on_loopback;
    VEC(char *) tokens; /* Each credential, as it follows "Basic ". */
};

static bool add_token(struct access *access, const char *line, size_t len)
{
    const char *colon = memchr(line, ':', len);

    if (colon == NULL || colon == line || colon == line + len - 1 || len > CREDENTIAL_MAX_BYTES)
        return false;

    unsigned char *token = xmalloc((len + 2) / 3 * 4 + 1);
    EVP_EncodeBlock(token, (const unsigned char *)line, (int)len);
    VEC_PUSH(access->tokens, (char *)token);
    return true;
}

static bool read_credentials(struct access *access, const char *path, struct error *err)
{
    FILE *file = fopen(path, "re");
    char line[CREDENTIAL_MAX_BYTES + sizeof "\r\n"];
    bool ok = true;

    if (file == NULL)
        return fail_errno(err, ERR_INVALID_CONFIG, "cannot open %s", path);
    for (int number = 1; ok && fgets(line, sizeof line, file) != NULL; number++) {
        size_t len = strcspn(line, "\r\n");

        if (len > 0 && line[0] != '#' && !add_token(access, line, len))
            ok = fail(err, ERR_INVALID_CONFIG,
                      "%s:%d: expected user:password, with neither empty, in at most %d bytes",
                      path, number, CREDENTIAL_MAX_BYTES);
    }
    if (ok && ferror(file))
        ok = fail_errno(err, ERR_INVALID_CONFIG, "cannot read %s", path);
    if (ok && access->tokens.count == 0)
        ok = fail(err, ERR_INVALID_CONFIG, "%s has no line of the form user:password", path);
    OPENSSL_cleanse(line, sizeof line);
    fclose(file);
    return ok;
}

static bool starts_with(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

struct access *access_new(const struct config *config, const char *address, struct error *err)
{
    struct access *access = xcalloc(1, sizeof *access);

    access->own_host = config->http_host;
    access->on_loopback = starts_with(address, "127.") || starts_with(address, "[::1]");
    if (config->http_credentials_file != NULL) {
        if (read_credentials(access, config->http_credentials_file, err))
            return access;
        error_prefix(err, "http.credentials.file");
    } else if (config->authorizer && !access->on_loopback) {
        error_set(err, ERR_INVALID_CONFIG,
                  "http.listener: %s would show anyone the topics and groups that the authorizer "
                  "hides; set http.credentials.file, or listen on 127.0.0.1",
                  address);
    } else {
        return access;
    }
    access_free(access);
    return NULL;
}

void access_free(struct access *access)
{
    if (access == NULL)
        return;
    EACH(token, access->tokens)
        secret_free_text(*token);
    VEC_FREE(access->tokens);
    free(access);
}

static bool knows(const struct access *access, const char *authorization)
{
    bool found = false;

    if (!starts_with(authorization, "Basic "))
        return false;
    EACH(token, access->tokens)
        found |= secret_equal(slice_of(*token), slice_of(authorization + strlen("Basic ")));
    return found;
}

/* Any web site can point a name of its own at 127.0.0.1, and then read what a browser gets from it.
 * It cannot do so under an address or one of these names. */
static bool names_this_machine(const struct access *access, const char *host)
{
    return host == NULL || host[0] == '[' || host[strspn(host, "0123456789.")] == '\0' ||
           strcasecmp(host, "localhost") == 0 || strcasecmp(host, access->own_host) == 0;
}

bool access_admits(const struct access *access, struct evhttp_request *request)
{
    if (access->tokens.count == 0) {
        if (!access->on_loopback || names_this_machine(access, evhttp_request_get_host(request)))
            return true;
        front_reply_line(request, HTTP_MISDIRECTED,
                         "ask for localhost or an IP address, or set http.credentials.file");
        return false;
    }

    const char *authorization =
        evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
    if (authorization != NULL && knows(access, authorization))
        return true;
    if (authorization != NULL) {
        char *host;
        uint16_t port;

        evhttp_connection_get_peer(evhttp_request_get_connection(request), &host, &port);
        LOG_WARN_RARELY("refusing an HTTP request from %s: wrong credentials", host);
    }
    evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate",
                      "Basic realm=\"Rookery\", charset=\"UTF-8\"");
    front_reply_line(request, HTTP_UNAUTHORIZED, "a user and password are needed");
    return false;
}

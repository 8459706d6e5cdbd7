#include "common/net/resolver.h"

#include "common/base/alloc.h"

#include <pthread.h>
#include <stdio.h>

/* A name gets a thread of its own, so that one which hangs holds up no other. */
struct lookup {
    struct task task;
    struct loop *loop;
    lookup_done *done;
    void *context;
    char *host;
    char port[12];
    struct addrinfo *addresses;
    int status;
    bool searching; /* The thread has it, and frees it if it is cancelled meanwhile. */
    bool cancelled;
};

/* Guards those two flags. A cancelled lookup must not post: its loop may be gone. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lookup_free(struct lookup *lookup)
{
    if (lookup->addresses != NULL)
        freeaddrinfo(lookup->addresses);
    free(lookup->host);
    free(lookup);
}

static void deliver(struct task *task)
{
    struct lookup *lookup = CONTAINER_OF(task, struct lookup, task);
    struct error err;

    /* The thread may still be waking the loop, which `done` is free to end. */
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    if (lookup->status != 0)
        error_set(&err, ERR_NETWORK_EXCEPTION, "cannot resolve %s: %s", lookup->host,
                  gai_strerror(lookup->status));
    lookup->done(lookup->context, lookup->addresses, lookup->status != 0 ? &err : NULL);
    lookup_free(lookup);
}

static void resolve(struct lookup *lookup, int flags)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV | flags, .ai_socktype = SOCK_STREAM};

    lookup->status = getaddrinfo(lookup->host, lookup->port, &hints, &lookup->addresses);
}

static void *search(void *argument)
{
    struct lookup *lookup = argument;

    resolve(lookup, 0);
    pthread_mutex_lock(&mutex);
    lookup->searching = false;
    if (lookup->cancelled)
        lookup_free(lookup);
    else
        loop_post(lookup->loop, &lookup->task);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

struct lookup *lookup_start(struct loop *loop, const char *host, int32_t port, lookup_done *done,
                            void *context)
{
    struct lookup *lookup = xmalloc(sizeof *lookup);
    pthread_t thread;

    *lookup = (struct lookup){
        .task.run = deliver, .loop = loop, .done = done, .context = context, .host = xstrdup(host)};
    snprintf(lookup->port, sizeof lookup->port, "%d", port);

    resolve(lookup, AI_NUMERICHOST);
    if (lookup->status == EAI_NONAME) {
        lookup->searching = true;
        if (pthread_create(&thread, NULL, search, lookup) == 0) {
            pthread_detach(thread);
            return lookup;
        }
        lookup->searching = false;
        lookup->status = EAI_AGAIN;
    }
    loop_post(loop, &lookup->task);
    return lookup;
}

void lookup_cancel(struct lookup *lookup)
{
    pthread_mutex_lock(&mutex);
    lookup->cancelled = true;
    if (!lookup->searching) {
        loop_cancel(lookup->loop, &lookup->task);
        lookup_free(lookup);
    }
    pthread_mutex_unlock(&mutex);
}

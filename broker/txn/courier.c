#include "broker/txn/courier.h"

#include "broker/metadata/link.h"
#include "common/base/containers.h"

enum {
    /* An answer waits for replication. With one link, so would every marker behind it. */
    TRIPS_PER_BROKER = 4,
    /* Well below what a broker takes in one request. */
    TRIP_PARTITIONS = 10000,
};

struct parcel {
    struct delivery delivery; /* No sender once it is recalled. */
    int64_t producer_id;
    struct parcel *prev, *next;
};

struct trip {
    struct route *route;
    struct link *link;
    struct parcel *parcels; /* NULL unless a request is in flight. */
};

struct route {
    struct courier *courier;
    int32_t broker_id;
    struct task depart;
    struct parcel *waiting;
    struct trip trips[TRIPS_PER_BROKER];
    struct route *next;
};

struct courier {
    struct node *node;
    struct loop *worker;
    struct route *routes;
};

static int compare_results(const void *left, const void *right)
{
    int64_t a = ((const struct txn_marker_result *)left)->producer_id;
    int64_t b = ((const struct txn_marker_result *)right)->producer_id;

    return (a > b) - (a < b);
}

static void end_trip(struct trip *trip, struct txn_marker_result_list results)
{
    if (results.count > 0)
        qsort(results.items, results.count, sizeof *results.items, compare_results);
    while (trip->parcels != NULL) {
        struct parcel *parcel = trip->parcels;
        const struct delivery *delivery = &parcel->delivery;
        const struct txn_marker_result *result =
            results.count == 0
                ? NULL
                : bsearch(&(struct txn_marker_result){.producer_id = parcel->producer_id},
                          results.items, results.count, sizeof *results.items, compare_results);

        DL_DELETE(trip->parcels, parcel);
        if (delivery->sender != NULL)
            delivery->done(delivery->sender, delivery->errand,
                           result ? result->topics : (struct topic_outcome_list){0});
        free(parcel);
    }
    if (trip->route->waiting != NULL)
        loop_post(trip->route->courier->worker, &trip->route->depart);
}

static void on_response(void *context, void *message, const struct error *err)
{
    const struct write_txn_markers_response *response = message;

    end_trip(context, err == NULL ? response->markers : (struct txn_marker_result_list){0});
}

static void begin_trip(struct trip *trip)
{
    struct route *route = trip->route;
    struct node *node = route->courier->node;
    VEC(struct txn_marker) markers = {0};

    for (size_t partitions = 0; route->waiting != NULL && partitions < TRIP_PARTITIONS;) {
        struct parcel *parcel = route->waiting;

        DL_DELETE(route->waiting, parcel);
        DL_APPEND(trip->parcels, parcel);
        VEC_PUSH(markers, *parcel->delivery.marker);
        EACH(topic, parcel->delivery.marker->topics)
            partitions += topic->partitions.count;
    }
    if (trip->link == NULL)
        trip->link = link_new(node, route->courier->worker, "markers", route->broker_id);
    link_send(trip->link, API_WRITE_TXN_MARKERS,
              &(struct write_txn_markers_request){{markers.items, markers.count}},
              node->config->request_timeout_ms, on_response, trip);
    VEC_FREE(markers);
}

static void depart(struct task *task)
{
    struct route *route = CONTAINER_OF(task, struct route, depart);

    for (size_t i = 0; i < TRIPS_PER_BROKER && route->waiting != NULL; i++)
        if (route->trips[i].parcels == NULL)
            begin_trip(&route->trips[i]);
}

static struct route *route_to(struct courier *courier, int32_t broker_id)
{
    struct route *route;

    LL_SEARCH_SCALAR(courier->routes, route, broker_id, broker_id);
    if (route == NULL) {
        route = xmalloc(sizeof *route);
        *route = (struct route){courier, broker_id, .depart.run = depart};
        for (size_t i = 0; i < TRIPS_PER_BROKER; i++)
            route->trips[i].route = route;
        LL_PREPEND(courier->routes, route);
    }
    return route;
}

/* It leaves from the mailbox, so that the transactions that one batch decided travel together. */
void courier_send(struct courier *courier, int32_t broker_id, struct delivery delivery)
{
    struct route *route = route_to(courier, broker_id);
    struct parcel *parcel = xmalloc(sizeof *parcel);

    *parcel = (struct parcel){delivery, .producer_id = delivery.marker->producer_id};
    DL_APPEND(route->waiting, parcel);
    loop_post(courier->worker, &route->depart);
}

void courier_recall(struct courier *courier, const void *sender)
{
    struct parcel *parcel, *next;

    for (struct route *route = courier->routes; route != NULL; route = route->next) {
        DL_FOREACH_SAFE(route->waiting, parcel, next) {
            if (parcel->delivery.sender == sender) {
                DL_DELETE(route->waiting, parcel);
                free(parcel);
            }
        }
        for (size_t i = 0; i < TRIPS_PER_BROKER; i++)
            DL_FOREACH(route->trips[i].parcels, parcel)
                if (parcel->delivery.sender == sender)
                    parcel->delivery.sender = NULL;
    }
}

static void abandon_trips(struct route *route)
{
    for (size_t i = 0; i < TRIPS_PER_BROKER; i++) {
        struct trip *trip = &route->trips[i];

        if (trip->link != NULL)
            link_free(trip->link);
        trip->link = NULL;
        end_trip(trip, (struct txn_marker_result_list){0});
    }
}

void courier_review(struct courier *courier, const struct cluster *cluster)
{
    for (struct route *route = courier->routes; route != NULL; route = route->next)
        if (cluster_broker(cluster, route->broker_id) == NULL)
            abandon_trips(route);
}

struct courier *courier_new(struct node *node, struct loop *worker)
{
    struct courier *courier = xmalloc(sizeof *courier);

    *courier = (struct courier){node, worker, NULL};
    return courier;
}

void courier_free(struct courier *courier)
{
    while (courier->routes != NULL) {
        struct route *route = courier->routes;

        INVARIANT(route->waiting == NULL);
        abandon_trips(route);
        loop_cancel(courier->worker, &route->depart);
        courier->routes = route->next;
        free(route);
    }
    free(courier);
}

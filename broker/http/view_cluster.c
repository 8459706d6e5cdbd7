/* view_cluster.c - /api/cluster: the alerts, the brokers, the totals and the throughput. */
#include "broker/http/views.h"

static json_t *list_alerts(const struct picture *picture)
{
    json_t *list = json_array();

    EACH(alert, picture->alerts) {
        json_t *out = json_object();

        PUT(out, "kind", json_string(alert_kind_name(alert->kind)));
        PUT(out, "severity", json_string(alert_severity(alert->kind)));
        PUT(out, "subject", view_text(slice_of(alert->subject)));
        PUT(out, "message", view_text(slice_of(alert->message)));
        PUT(out, "since_ms", json_integer(alert->since_ms));
        json_array_append_new(list, out);
    }
    return list;
}

static json_t *address_of(const struct cluster_broker *registration)
{
    if (registration == NULL || registration->endpoints.count == 0)
        return json_null();

    const struct cluster_endpoint *first = &registration->endpoints.items[0];
    bool is_v6 = memchr(first->host.data, ':', first->host.len) != NULL;
    char *address =
        xasprintf(is_v6 ? "[%.*s]:%d" : "%.*s:%d", SLICE_ARGS(first->host), first->port);
    json_t *value = view_text(slice_of(address));

    free(address);
    return value;
}

static json_t *rate(bool known, double per_second)
{
    return known ? json_real(per_second) : json_null();
}

static const char *state_of(const struct pictured_broker *broker)
{
    if (broker->registration == NULL)
        return "down";
    if (broker->report != NULL)
        return "up";
    return broker->runs_kafka ? "kafka" : "silent";
}

static json_t *describe_broker(const struct pictured_broker *broker)
{
    const struct cluster_broker *registration = broker->registration;
    const struct report_status_response *status = broker->report ? broker->report->status : NULL;
    json_t *out = json_object();

    PUT(out, "id", json_integer(broker->id));
    PUT(out, "state", json_string(state_of(broker)));
    PUT(out, "problem", view_text(slice_of(broker->problem)));
    PUT(out, "address", address_of(registration));
    PUT(out, "rack", registration ? view_text(registration->rack) : json_null());
    PUT(out, "leaders", json_integer((json_int_t)broker->leaders));
    PUT(out, "replicas", json_integer((json_int_t)broker->replicas));
    PUT(out, "replicas_in_sync", json_integer((json_int_t)broker->replicas_in_sync));
    PUT(out, "uptime_ms", view_number(status ? status->uptime_ms : -1));
    PUT(out, "size_bytes", view_number(status ? status->size_bytes : -1));
    PUT(out, "disk_total_bytes", view_number(status ? status->disk_total_bytes : -1));
    PUT(out, "disk_free_bytes", view_number(status ? status->disk_free_bytes : -1));
    PUT(out, "bytes_in_per_second", rate(broker->rates.known, broker->rates.bytes_in));
    PUT(out, "bytes_out_per_second", rate(broker->rates.known, broker->rates.bytes_out));
    return out;
}

static json_t *describe_totals(const struct picture *picture)
{
    const size_t *counts = picture->in_condition;
    json_t *out = json_object();

    PUT(out, "topics", json_integer((json_int_t)picture->cluster->topics.count));
    PUT(out, "partitions", json_integer((json_int_t)picture->partitions.count));
    PUT(out, "offline", json_integer((json_int_t)counts[CONDITION_OFFLINE]));
    PUT(out, "below_minimum", json_integer((json_int_t)counts[CONDITION_BELOW_MINIMUM]));
    PUT(out, "under_replicated", json_integer((json_int_t)counts[CONDITION_UNDER_REPLICATED]));
    PUT(out, "groups", json_integer((json_int_t)picture->groups.count));
    return out;
}

static json_t *describe_throughput(const struct picture *picture)
{
    json_t *bytes_in = json_array(), *bytes_out = json_array(), *records_in = json_array();

    for (size_t i = 0; i < HISTORY_STEPS; i++) {
        const struct rates *rates = &picture->throughput[i];

        json_array_append_new(bytes_in, rate(rates->known, rates->bytes_in));
        json_array_append_new(bytes_out, rate(rates->known, rates->bytes_out));
        json_array_append_new(records_in, rate(rates->known, rates->records_in));
    }
    return json_pack("{si sI so so so}", "step_ms", HISTORY_STEP_MS, "end_ms",
                     (json_int_t)picture->throughput_end_ms, "bytes_in", bytes_in, "bytes_out",
                     bytes_out, "records_in", records_in);
}

json_t *view_cluster(const struct picture *picture, const struct query *query)
{
    json_t *out = json_object(), *brokers = json_array();

    (void)query;
    EACH(broker, picture->brokers)
        json_array_append_new(brokers, describe_broker(broker));
    PUT(out, "cluster_id", view_text(slice_of(picture->cluster_id)));
    PUT(out, "broker", json_integer(picture->seen_by));
    PUT(out, "time_ms", json_integer(picture->taken_at_ms));
    PUT(out, "controller", view_number(picture->cluster->controller_id));
    PUT(out, "alerts", list_alerts(picture));
    PUT(out, "brokers", brokers);
    PUT(out, "totals", describe_totals(picture));
    PUT(out, "throughput", describe_throughput(picture));
    return out;
}

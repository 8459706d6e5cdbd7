#include "broker/api/metering.h"

#include "broker/api/client_private.h"
#include "common/auth/principal.h"
#include "common/base/clock.h"

static struct quotas *quotas_of(const struct client *client)
{
    return client->service->node->quotas;
}

/* Returns the wait that it has come to. */
static int32_t charge(struct client *client, enum quota_kind kind, uint64_t amount)
{
    struct metering *metering = &client->metering;
    int64_t now_ms = clock_monotonic_ms();
    int32_t wait_ms =
        quota_meter_charge(quotas_of(client)->meter, &metering->terms, kind, amount, now_ms);

    if (wait_ms > 0 && now_ms + wait_ms > metering->muted_until_ms && client->conn != NULL) {
        metering->muted_until_ms = now_ms + wait_ms;
        client_mute(client, wait_ms);
    }
    return wait_ms;
}

static void review_terms(struct request *request, uint64_t version)
{
    struct metering *metering = &request->client->metering;
    struct slice client_id = request->header.client_id;

    if (version == metering->version && slice_equal(client_id, buffer_slice(&metering->client_id)))
        return;

    struct quota_set *set = quotas_current(quotas_of(request->client));
    metering->terms = quota_set_terms(set, principal_name(request_principal(request)), client_id);
    metering->version = version;
    metering->client_id.len = 0;
    buffer_append(&metering->client_id, client_id.data, client_id.len);
    quota_set_release(set);
}

/* Any client can call itself a broker on a listener that brokers share, so that alone exempts no
 * bytes. The authorizer is what keeps it from fetching as a follower. */
static bool is_consumers_fetch(const struct request *request)
{
    const struct fetch_request *in = request->message;

    return request->header.api_key == API_FETCH && in->replica_id < 0 &&
           in->replica_state.replica_id < 0;
}

static bool is_exempt(const struct request *request)
{
    switch (request->header.api_key) {
    case API_API_VERSIONS: /* These three come before it is known who is asking. */
    case API_SASL_HANDSHAKE:
    case API_SASL_AUTHENTICATE:
        return true;
    case API_PRODUCE:
        return false;
    default:
        return request_from_broker(request) && !is_consumers_fetch(request);
    }
}

static void limit_fetch(struct request *request)
{
    struct client *client = request->client;
    struct fetch_request *in = request->message;

    in->max_bytes = MIN(in->max_bytes, quota_meter_fetch_max_bytes(quotas_of(client)->meter,
                                                                   &client->metering.terms));
    in->min_bytes = MIN(in->min_bytes, in->max_bytes);

    /* Or else each new connection would be good for one more response. */
    client->metering.withholds = charge(client, QUOTA_FETCH, 0) > 0;
    if (client->metering.withholds)
        in->max_bytes = in->max_wait_ms = 0;
}

void metering_begin(struct request *request, size_t frame_bytes)
{
    struct client *client = request->client;
    struct metering *metering = &client->metering;
    uint64_t version = quotas_of(client)->version;

    metering->active = metering->withholds = false;
    if (version == 0 || is_exempt(request))
        return;

    review_terms(request, version);
    const double *limits = metering->terms.limits;
    bool counts_in = request->header.api_key == API_PRODUCE && limits[QUOTA_PRODUCE] > 0;
    bool counts_out = is_consumers_fetch(request) && limits[QUOTA_FETCH] > 0;

    metering->active = counts_in || counts_out || limits[QUOTA_REQUEST] > 0;
    if (counts_in)
        charge(client, QUOTA_PRODUCE, frame_bytes);
    if (counts_out)
        limit_fetch(request);
    metering_resume(client);
}

void metering_resume(struct client *client)
{
    struct metering *metering = &client->metering;

    if (metering->active && metering->terms.limits[QUOTA_REQUEST] > 0)
        metering->working_since_us = clock_monotonic_us();
}

/* Charges for the time so far, and goes on counting. */
static void charge_time(struct client *client)
{
    struct metering *metering = &client->metering;
    int64_t now_us = clock_monotonic_us();

    charge(client, QUOTA_REQUEST, (uint64_t)(now_us - metering->working_since_us) * 1000);
    metering->working_since_us = now_us;
}

void metering_pause(struct client *client)
{
    if (client->metering.working_since_us == 0)
        return;
    charge_time(client);
    client->metering.working_since_us = 0;
}

static uint64_t record_bytes(const struct fetch_response *response)
{
    uint64_t bytes = 0;

    EACH(topic, response->topics)
        EACH(partition, topic->partitions)
            bytes += partition->records.bytes.len;
    return bytes;
}

static const void *with_throttle_time(struct request *request, const void *response,
                                      int32_t wait_ms)
{
    const struct schema *schema = api_find(request->header.api_key)->response();

    for (size_t i = 0; i < schema->field_count; i++) {
        if (strcmp(schema->fields[i].name, "throttle_time_ms") == 0) {
            uint8_t *copy = arena_memdup(&request->arena, response, schema->size);

            memcpy(copy + schema->fields[i].offset, &wait_ms, sizeof wait_ms);
            return copy;
        }
    }
    return response;
}

const void *metering_end(struct request *request, const void *response)
{
    struct client *client = request->client;

    if (!client->metering.active || response == NULL)
        return response;
    if (is_consumers_fetch(request))
        charge(client, QUOTA_FETCH, record_bytes(response));
    if (client->metering.working_since_us != 0)
        charge_time(client);

    int64_t wait_ms = client->metering.muted_until_ms - clock_monotonic_ms();
    return wait_ms > 0 ? with_throttle_time(request, response, (int32_t)wait_ms) : response;
}

bool metering_withholds(const struct request *request)
{
    return request->client->metering.withholds;
}

void metering_free(struct metering *metering)
{
    buffer_free(&metering->client_id);
}

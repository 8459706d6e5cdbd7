/* preflight.c - The start and the end of the reviews: what the settings say, and the verdict. */
#include "broker/preflight/reviews.h"
#include "common/base/logging.h"
#include "common/config/settings.h"

enum {
    CASES_LOGGED = 10
};

static const char *given(const struct config *config, const char *name)
{
    const struct override *found = overrides_find(&config->given, slice_of(name));

    return found != NULL ? found->value : NULL;
}

static void review_defaults(struct preflight *preflight)
{
    const struct config *config = preflight->config;

    EACH(setting, settings)
        if (setting->in_kafka != NULL && given(config, setting->name) == NULL)
            FOUND(preflight, DEFAULT, "%s: %s here, %s in Kafka", setting->name,
                  setting->initial ? setting->initial : "one per core", setting->in_kafka);

    const char *advertised = given(config, "advertised.listeners");
    if (advertised == NULL)
        advertised = given(config, "listeners");
    if (advertised == NULL || strstr(advertised, "://:") != NULL)
        FOUND(preflight, ADDRESS,
              "a listener has no host: Kafka advertises the canonical name from DNS, and Rookery "
              "what `hostname` prints");
}

static void review_monitoring(struct preflight *preflight)
{
    const struct config *config = preflight->config;

    if (config->http_host == NULL)
        FOUND(preflight, JMX, "http.listener is not set, so there would be no metrics at all");
    else
        FOUND(preflight, JMX, "the metrics will be on port %d", config->http_port);
}

void preflight_init(struct preflight *preflight, const struct config *config,
                    enum preflight_purpose purpose)
{
    bool reports = purpose == PREFLIGHT_TO_REPORT;

    *preflight = (struct preflight){
        .config = config, .reports = reports, .takeover = reports, .broker_id = config->broker_id};
    EACH(finding, config->findings.all)
        VEC_PUSH(preflight->findings.all, *finding);
    if (reports) {
        review_defaults(preflight);
        review_monitoring(preflight);
        review_java_variables(preflight);
    }
}

static size_t log_refusals(const struct preflight *preflight, enum finding_kind kind)
{
    const struct finding_advice *advice = &finding_advice[kind];
    size_t count = 0;

    EACH(finding, preflight->findings.all)
        if (finding->kind == kind && finding_refuses(finding, preflight->takeover) &&
            count++ < CASES_LOGGED)
            LOG_ERROR("%s: %s", advice->name, finding->text);
    if (count > CASES_LOGGED)
        LOG_ERROR("%s: and %zu more", advice->name, count - CASES_LOGGED);
    if (count > 0)
        LOG_ERROR("%s: %s %s", advice->name, advice->problem, advice->remedy);
    return count;
}

bool preflight_admits(const struct preflight *preflight, struct error *err)
{
    size_t count = 0;

    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        count += log_refusals(preflight, kind);
    return count == 0 ||
           fail(err, ERR_INVALID_CONFIG, "not starting, for the %s above. Nothing was changed",
                count == 1 ? "reason" : "reasons");
}

void preflight_free(struct preflight *preflight)
{
    findings_free(&preflight->findings);
    overrides_free(&preflight->dynamic);
    free(preflight->cluster_id);
}

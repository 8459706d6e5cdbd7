#include "broker/metadata/quotas.h"

struct quotas *quotas_new(const struct quota_meter_options *options)
{
    struct quotas *quotas = xmalloc(sizeof *quotas);

    *quotas = (struct quotas){.meter = quota_meter_new(options),
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .set = quota_set_update(NULL, NULL, 0)};
    return quotas;
}

void quotas_free(struct quotas *quotas)
{
    if (quotas == NULL)
        return;
    quota_set_release(quotas->set);
    quota_meter_free(quotas->meter);
    free(quotas);
}

struct quota_set *quotas_current(struct quotas *quotas)
{
    pthread_mutex_lock(&quotas->mutex);
    struct quota_set *set = quota_set_retain(quotas->set);
    pthread_mutex_unlock(&quotas->mutex);
    return set;
}

void quotas_update(struct quotas *quotas, const struct quota *changes, size_t count)
{
    struct quota_set *old = quotas->set, *set = quota_set_update(old, changes, count);

    pthread_mutex_lock(&quotas->mutex);
    quotas->set = set;
    quotas->version = quota_set_count(set) > 0 ? ++quotas->updates : 0;
    pthread_mutex_unlock(&quotas->mutex);
    quota_set_release(old);
}

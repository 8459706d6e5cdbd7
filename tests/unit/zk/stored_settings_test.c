/* stored_settings_test.c - What is believed of a settings znode as people edit it. */
#include "common/zk/stored_settings.h"

#include <criterion/criterion.h>

static struct stored_settings stored;
static struct error err;

static void forget(void)
{
    overrides_free(&stored.overrides);
}

TestSuite(stored_settings, .fini = forget);

#define VALUE(config) "{\"version\":1,\"config\":{" config "}}"

static bool take(const char *data)
{
    struct znode node = {.status = data ? ZK_OK : ZK_NO_NODE, .data = slice_of(data)};

    return stored_settings_take(&stored, SCOPE_TOPIC, &node, &err);
}

static const char *value_of(const char *name)
{
    const struct override *found = overrides_find(&stored.overrides, slice_of(name));

    return found ? found->value : "unset";
}

Test(stored_settings, garbage_and_bad_values_keep_the_last_good_ones)
{
    cr_assert(take(VALUE("\"retention.ms\":\"-1\",\"segment.ms\":\"5\"")));
    cr_assert_not(take("{\"config\":"));
    cr_assert_not(take("{\"version\":1}"));
    cr_assert_str_eq(value_of("segment.ms"), "5");

    cr_assert_not(take(VALUE("\"retention.ms\":\"soon\",\"flush.ms\":\"7\"")));
    cr_assert_not(take(VALUE("\"retention.ms\":3,\"flush.ms\":\"7\"")));
    cr_assert_str_eq(value_of("retention.ms"), "-1");
    cr_assert_str_eq(value_of("flush.ms"), "7");
    cr_assert_str_eq(value_of("segment.ms"), "unset");
    cr_assert(stored.complete);
}

Test(stored_settings, with_no_last_good_value_the_doubt_lasts_until_it_is_mended)
{
    cr_assert_not(take("garbage"));
    cr_assert_not(stored.complete);
    cr_assert_not(take(VALUE("\"retention.ms\":\"soon\"")));
    cr_assert_not(take(VALUE("\"retention.ms\":\"later\"")));
    cr_assert_not(stored.complete);
    cr_assert(take(VALUE("\"retention.ms\":\"1\"")));
    cr_assert(stored.complete);
}

Test(stored_settings, a_misspelt_name_drops_no_override)
{
    cr_assert(take(VALUE("\"cleanup.policy\":\"compact\",\"flush.ms\":\"5\"")));
    cr_assert_not(take(VALUE("\"cleanup.polcy\":\"compact\",\"flush.ms\":\"7\"")));
    cr_assert_str_eq(value_of("cleanup.policy"), "compact");
    cr_assert_str_eq(value_of("flush.ms"), "7");
    cr_assert(stored.complete);

    cr_assert_not(take(VALUE("\"preallocate\":\"true\"")));
    cr_assert_str_eq(value_of("cleanup.policy"), "unset");
}

Test(stored_settings, a_misspelt_name_with_no_last_good_value_casts_doubt)
{
    cr_assert_not(take(VALUE("\"cleanup.polcy\":\"compact\"")));
    cr_assert_not(stored.complete);
    cr_assert(take(VALUE("\"cleanup.policy\":\"compact\"")));
    cr_assert(stored.complete);
}

Test(stored_settings, a_setting_that_only_kafka_has_casts_no_doubt)
{
    cr_assert_not(take(VALUE("\"preallocate\":\"true\",\"retention.ms\":\"1\"")));
    cr_assert_not_null(strstr(err.message, "preallocate"));
    cr_assert(stored.complete);
}

Test(stored_settings, a_topics_znode_must_exist_and_a_brokers_need_not)
{
    cr_assert(take(VALUE("\"retention.ms\":\"-1\"")));
    cr_assert_not(take(NULL));
    cr_assert_not(stored.complete);
    cr_assert_str_eq(value_of("retention.ms"), "-1");

    cr_assert(stored_settings_take(&stored, SCOPE_BROKER, &(struct znode){ZK_NO_NODE}, &err));
    cr_assert(stored.complete);
    cr_assert_eq(stored.overrides.count, 0);
}

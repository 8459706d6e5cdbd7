/* throttle_test.c - The token bucket, with time passed in. */
#include "broker/metadata/throttle.h"

#include <criterion/criterion.h>

/* A sender that always has more, and sends at least a batch whenever it may. */
static size_t sent_within(struct bucket *bucket, int64_t span_ms, size_t batch_bytes, int *asked)
{
    size_t sent = 0;

    *asked = 0;
    for (int64_t now_ms = 0; now_ms < span_ms; ++*asked) {
        struct allowance allowance = bucket_allowance(bucket, now_ms);
        size_t bytes = allowance.bytes > 0 ? MAX(allowance.bytes, batch_bytes) : 0;

        cr_assert_neq(allowance.bytes > 0, allowance.wait_ms > 0);
        bucket_spend(bucket, bytes, now_ms);
        sent += bytes;
        now_ms += allowance.wait_ms;
    }
    return sent;
}

Test(throttle, a_greedy_sender_gets_the_rate_without_spinning)
{
    for (int64_t rate = 1000; rate <= 1000000000; rate *= 10) {
        struct bucket bucket = {.bytes_per_second = rate};
        int asked;
        int64_t sent = (int64_t)sent_within(&bucket, 60000, 1, &asked);

        cr_assert_geq(sent, 59 * rate);
        cr_assert_leq(sent, 61 * rate);
        cr_assert_leq(asked, 60 * 25);
    }
}

Test(throttle, a_batch_larger_than_a_second_is_sent_and_then_paid_for)
{
    struct bucket bucket = {.bytes_per_second = 1000};
    int asked;

    cr_assert_eq(sent_within(&bucket, 25000, 10000, &asked), 30000);
}

Test(throttle, an_idle_hour_earns_no_burst)
{
    struct bucket bucket = {.bytes_per_second = 1000};

    cr_assert_eq(bucket_allowance(&bucket, 3600000).bytes, 100);
    bucket_spend(&bucket, 150, 3600000);
    cr_assert_eq(bucket_allowance(&bucket, 3600049).bytes, 0);
    cr_assert_eq(bucket_allowance(&bucket, 3600050).bytes, 100);
}

Test(throttle, a_rate_of_zero_sends_nothing)
{
    struct bucket bucket = {0};
    int asked;

    cr_assert_eq(sent_within(&bucket, 10000, 1, &asked), 0);
    cr_assert_eq(asked, 10000 / THROTTLE_WAIT_MAX_MS);
}

Test(throttle, lifting_the_limit_forgives_the_debt)
{
    static struct throttle throttle;

    cr_assert_eq(throttle_allowance(&throttle).bytes, SIZE_MAX);
    throttle_set_rate(&throttle, 1);
    throttle_spend(&throttle, 1000000);
    throttle_set_rate(&throttle, 1);
    cr_assert_eq(throttle_allowance(&throttle).bytes, 0);
    throttle_set_rate(&throttle, RATE_UNLIMITED);
    cr_assert_eq(throttle_allowance(&throttle).bytes, SIZE_MAX);
}

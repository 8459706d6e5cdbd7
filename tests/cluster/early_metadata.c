/* early_metadata.c - What a broker tells clients before the controller has told it anything. */
#include "tests/support/support.h"

SCENARIO(early_metadata, an_answer_with_no_brokers_has_no_topics_either)
{
    CLUSTER(.brokers = 1);
    topic_create("orders", "1", NULL);
    broker_pause(1);
    broker_launch(2);
    broker_await_log(2, "listening on");

    struct metadata_response *response =
        broker_call(2, API_METADATA, NEWEST, new_metadata("orders", false));
    CHECK_EQ(response->brokers.count, 0);
    CHECK_EQ(response->topics.count, 0);

    broker_resume(1);
    controller_settle();
    CHECK_CODE(metadata_of(2, "orders")->error_code, ERR_NONE);
}

/* versioned_test.c - Messages that begin with their own version. */
#include "common/protocol/versioned.h"

#include <criterion/criterion.h>

Test(versioned, a_subscription_of_the_highest_possible_version_is_not_taken_for_flexible)
{
    static const uint8_t bytes[] = {0x7f, 0xff, 0, 0, 0, 1, 0, 1, 't'};
    struct arena arena = {0};
    struct string_list topics =
        consumer_subscribed_topics((struct slice){bytes, sizeof bytes}, &arena);

    cr_assert(topics.count == 1 && slice_is(topics.items[0], "t"));
    arena_free(&arena);
}

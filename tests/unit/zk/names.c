/* Whatever a client calls its group, it gets one znode of its own and valid JSON. */
#include "common/zk/names.h"

#include "common/zk/cluster_znodes.h"
#include "common/zk/group_znodes.h"

#include <criterion/criterion.h>

static struct arena arena;

static void free_arena(void)
{
    arena_free(&arena);
}

TestSuite(names, .fini = free_arena);

Test(names, only_what_a_znode_cannot_hold_is_encoded)
{
    static const char *const cases[][2] = {
        {"a b.c", "a b.c"},
        {"café-日本", "café-日本"},
        {"../x", "..%2Fx"},
        {".", "%2E"},
        {"..", "%2E%2E"},
        {"", "%"},
        {"%2E", "%252E"},
        {"\n\x7f\xc2\x85", "%0A%7F%C2%85"},
        {"\xf0\x9f\x90\xa7", "%F0%9F%90%A7"},
        {"\xee\x80\x80\xef\xbf\xbd", "%EE%80%80%EF%BF%BD"},
        {"\xc0\xaf\xed\xa0\x80\xe6", "%C0%AF%ED%A0%80%E6"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cr_assert_str_eq(znode_name_encode(slice_of(cases[i][0]), &arena), cases[i][1]);
        cr_assert(slice_is(znode_name_decode(cases[i][1], &arena), cases[i][0]));
    }
}

Test(names, a_person_may_spell_a_name_either_way)
{
    cr_assert(slice_is(znode_name_decode("caf%c3%A9", &arena), "café"));
    cr_assert(slice_is(znode_name_decode("100%", &arena), "100%"));
    cr_assert(slice_is(znode_name_decode("%4", &arena), "%4"));
}

Test(names, long_names_are_abridged_and_stay_apart)
{
    static uint8_t id[32767];

    memset(id, '/', sizeof id);
    const char *first = znode_name_encode((struct slice){id, sizeof id}, &arena);
    id[sizeof id - 1] = 'x';
    cr_assert_str_neq(first, znode_name_encode((struct slice){id, sizeof id}, &arena));
    cr_assert_leq(strlen(first), ZNODE_NAME_MAX_BYTES);
    cr_assert_null(znode_name_decode(first, &arena).data);
}

Test(names, any_bytes_come_back_from_a_name_and_fit_in_json)
{
    unsigned seed = 1;
    uint8_t bytes[40];
    struct rebalance back;
    struct error err;

    for (int round = 0; round < 20000; round++) {
        struct slice id = {bytes, rand_r(&seed) % sizeof bytes};
        for (size_t i = 0; i < id.len; i++)
            bytes[i] = rand_r(&seed) % 2 ? rand_r(&seed) : 0x80 + rand_r(&seed) % 0x40;
        const char *name = znode_name_encode(id, &arena);
        cr_assert(name[0] != '\0' && strchr(name, '/') == NULL, "round %d", round);
        cr_assert(slice_equal(znode_name_decode(name, &arena), id), "round %d", round);

        struct slice data =
            rebalance_request_encode(&(struct rebalance){7, CAUSE_TOPIC, id}, &arena);
        cr_assert(rebalance_decode(data, &arena, &back, &err), "round %d", round);
        cr_assert(back.generation == 7 && back.cause == CAUSE_TOPIC);
        arena_free(&arena);
    }
}

Test(names, a_member_with_a_huge_subscription_stays_short)
{
    static struct slice topics[5000];

    for (size_t i = 0; i < ARRAY_LEN(topics); i++)
        topics[i] = slice_of("seventh");
    struct slice data = member_znode_encode(
        &(struct member_znode){.topics = topics, .topic_count = ARRAY_LEN(topics)}, &arena);
    cr_assert_lt(data.len, 1200);
    cr_assert_not_null(strstr((const char *)data.data, "\"more_topics\":4900"));
}

Test(names, only_our_controller_offers_triggers)
{
    cr_assert(controller_znode_offers_triggers(controller_znode_encode(1, 0, &arena)));
    cr_assert_not(controller_znode_offers_triggers(slice_of("{\"version\":2,\"brokerid\":1}")));
    cr_assert_not(controller_znode_offers_triggers((struct slice){0}));
}

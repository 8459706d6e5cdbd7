/* golden_test.c - Frames spelled out byte by byte, and the decoder's refusals. */
#include "common/base/endian.h"
#include "common/protocol/frame.h"

#include <criterion/criterion.h>

/* Each test has a process of its own. */
static struct arena arena;
static struct encoded out;
static struct error err;

static void clean_up(void)
{
    arena_free(&arena);
    encoded_free(&out);
}

TestSuite(golden, .fini = clean_up);

static struct slice hex(const char *text)
{
    uint8_t *bytes = arena_alloc(&arena, strlen(text) / 2);
    size_t len = 0;

    for (text += strspn(text, " "); *text != '\0'; text += 2 + strspn(text + 2, " "))
        bytes[len++] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    return (struct slice){bytes, len};
}

static struct request_header *header(enum api_key key, int16_t version)
{
    struct request_header value = {key, version, 7, slice_of("ab")};

    return arena_memdup(&arena, &value, sizeof value);
}

static void assert_frame(const char *expected_hex)
{
    struct slice expected = hex(expected_hex);

    cr_assert_eq(out.bytes.len, FRAME_PREFIX_BYTES + expected.len);
    cr_assert_eq(load_be32(out.bytes.data), (int32_t)expected.len);
    cr_assert_arr_eq(out.bytes.data + FRAME_PREFIX_BYTES, expected.data, expected.len);
}

static void *decode_request(const char *frame_hex)
{
    struct slice frame = hex(frame_hex);
    struct request_header *read = frame_decode_header(&frame, &arena, &err);

    return read ? frame_decode_request(read, frame, &arena, &err) : NULL;
}

Test(golden, a_classic_request_has_fixed_width_lengths)
{
    const char *frame = "0003 0001 00000007 0002 6162  00000001 0001 74";
    struct metadata_request *request = decode_request(frame);

    cr_assert_eq(request->topics.count, 1);
    cr_assert(slice_is(request->topics.items->name, "t"));
    cr_assert(request->allow_auto_topic_creation, "the default, in a version without the field");
    frame_encode_request(header(API_METADATA, 1), request, &out);
    assert_frame(frame);
}

Test(golden, a_null_array_differs_from_an_empty_one)
{
    struct metadata_request *all = decode_request("0003 0001 00000007 ffff ffffffff");
    struct metadata_request *none = decode_request("0003 0001 00000007 ffff 00000000");

    cr_assert_null(all->topics.items);
    cr_assert_not_null(none->topics.items);
}

Test(golden, a_flexible_api_versions_response_has_a_classic_header)
{
    struct api_versions_response response = {
        .api_keys = {&(struct api_version_range){API_FETCH, 0, 17}, 1}};

    frame_encode_response(header(API_API_VERSIONS, 3), &response, &out);
    assert_frame("00000007  0000 02 0001 0000 0011 00 00000000 00");
}

Test(golden, a_followers_fetch_names_it_in_a_tag)
{
    const char *frame = "0001 000f 00000007 0002 6162 00"
                        "000001f4 00000001 7fffffff 00 00000000 ffffffff"
                        "02 0102030405060708090a0b0c0d0e0f10"
                        "02 00000002 00000005 0000000000000009 ffffffff ffffffffffffffff 00100000"
                        "00 00  01 01"
                        "01 01 0d 00000003 000000000000002a 00";
    struct fetch_request *request = decode_request(frame);

    cr_assert_not_null(request, "%s", err.message);
    cr_assert_eq(request->max_wait_ms, 500);
    cr_assert_eq(request->topics.items->topic_id.bytes[15], 16);
    cr_assert_eq(request->topics.items->partitions.items->fetch_offset, 9);
    cr_assert_eq(request->replica_state.replica_id, 3);
    cr_assert_eq(request->replica_state.replica_epoch, 42);
    frame_encode_request(header(API_FETCH, 15), request, &out);
    assert_frame(frame);
}

Test(golden, a_produce_response_points_to_the_new_leader_in_tags)
{
    struct produce_partition_result *partition = MESSAGE_NEW(&arena, produce_partition_result);
    struct produce_topic_result topic = {slice_of("t"), {partition, 1}};
    struct node_endpoint node = {.node_id = 2, .host = slice_of("h"), .port = 9092};
    struct produce_response response = {.topics = {&topic, 1}, .node_endpoints = {&node, 1}};

    partition->error_code = ERR_NOT_LEADER_OR_FOLLOWER;
    partition->current_leader = (struct current_leader){2, 5};
    frame_encode_response(header(API_PRODUCE, 10), &response, &out);
    assert_frame("00000007 00  02 0274 02 00000000 0006"
                 "ffffffffffffffff ffffffffffffffff ffffffffffffffff 01 00"
                 "01 00 09 00000002 00000005 00  00 00000000"
                 "01 00 0d 02 00000002 0268 00002384 00 00");
}

Test(golden, external_records_count_in_the_lengths_but_are_not_copied)
{
    struct fetch_partition_result *partition = MESSAGE_NEW(&arena, fetch_partition_result);
    struct fetch_topic_result topic = {.name = slice_of("t"), .partitions = {partition, 1}};
    struct fetch_response response = {.topics = {&topic, 1}};

    partition->records = (struct records){{NULL, 256}, &topic};
    frame_encode_response(header(API_FETCH, 0), &response, &out);
    cr_assert(
        slice_equal(buffer_slice(&out.bytes), hex("00000121 00000007 00000001 0001 74 00000001"
                                                  "00000000 0000 ffffffffffffffff 00000100")));
    cr_assert_eq(out.splices.count, 1);
    cr_assert_eq(out.splices.items->position, out.bytes.len);
    cr_assert_eq(out.splices.items->external, &topic);
}

Test(golden, unknown_tags_are_skipped_in_header_and_body)
{
    struct api_versions_request *request =
        decode_request("0012 0003 00000007 ffff 01 05 02 aaaa  0278 0279 01 8001 01 bb");

    cr_assert_not_null(request, "%s", err.message);
    cr_assert(slice_is(request->client_software_version, "y"));
}

Test(golden, a_malformed_request_is_refused_with_its_cause)
{
    const struct {
        const char *frame;
        enum error_code code;
        const char *message;
    } cases[] = {
        {"0003 00", ERR_INVALID_REQUEST, "malformed request header"},
        {"7fff 0000 00000007 ffff", ERR_UNSUPPORTED_VERSION, "API key 32767"},
        {"0003 ffff 00000007 ffff", ERR_UNSUPPORTED_VERSION, "Metadata v-1"},
        {"0003 0000 00000007 ffff ffffffff", ERR_INVALID_REQUEST, "topics: is null"},
        {"0003 0001 00000007 ffff 7fffffff", ERR_INVALID_REQUEST, "topics: claims"},
        {"0003 0001 00000007 ffff 00000001 0005 74", ERR_INVALID_REQUEST, "topics: name: needs 5"},
        {"0003 0009 00000007 ffff 00 ffffffff7f", ERR_INVALID_REQUEST, "varint"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cr_assert_null(decode_request(cases[i].frame), "%s", cases[i].frame);
        cr_assert_eq(err.code, cases[i].code);
        cr_assert_not_null(strstr(err.message, cases[i].message), "got %s", err.message);
    }
}

Test(golden, a_response_to_another_request_is_refused)
{
    struct request_header *sent = header(API_API_VERSIONS, 0);

    cr_assert_not_null(frame_decode_response(sent, hex("00000007 0000 00000000"), &arena, &err));
    cr_assert_null(frame_decode_response(sent, hex("00000008 0000 00000000"), &arena, &err));
}

#include "common/protocol/frame.h"

#include "common/base/endian.h"

static const struct layout classic = {.version = 1};

static struct layout request_header_layout(int api_key, int api_version)
{
    return api_key == API_CONTROLLED_SHUTDOWN && api_version == 0 ? (struct layout){0} : classic;
}

static const struct api *known_api(const struct request_header *header)
{
    const struct api *api = api_find(header->api_key);

    INVARIANT(api != NULL && header->api_version >= 0 && header->api_version <= api->version_max);
    return api;
}

static struct layout layout_of(const struct api *api, const struct request_header *header)
{
    return (struct layout){header->api_version, header->api_version >= api->flexible_since};
}

/* A client must be able to read an ApiVersions response before it knows which version that is. */
static bool response_header_has_tags(const struct api *api, struct layout layout)
{
    return layout.flexible && api->key != API_API_VERSIONS;
}

struct part {
    const struct schema *schema;
    const void *message;
    struct layout layout;
};

static void encode_frame(struct part header, bool header_tags, struct part body,
                         struct encoded *out)
{
    size_t start = out->bytes.len;
    size_t first_splice = out->splices.count;

    buffer_extend(&out->bytes, FRAME_PREFIX_BYTES);
    codec_encode(header.schema, header.layout, header.message, out);
    if (header_tags)
        *buffer_extend(&out->bytes, 1) = 0;
    codec_encode(body.schema, body.layout, body.message, out);

    size_t len = out->bytes.len - start - FRAME_PREFIX_BYTES;
    for (size_t i = first_splice; i < out->splices.count; i++)
        len += out->splices.items[i].len;
    INVARIANT(len <= INT32_MAX);
    store_be32(out->bytes.data + start, (int32_t)len);
}

void frame_encode_request(const struct request_header *header, const void *request,
                          struct encoded *out)
{
    const struct api *api = known_api(header);
    struct layout layout = layout_of(api, header);

    encode_frame((struct part){request_header_schema(), header,
                               request_header_layout(header->api_key, header->api_version)},
                 layout.flexible, (struct part){api->request(), request, layout}, out);
}

void frame_encode_response(const struct request_header *header, const void *response,
                           struct encoded *out)
{
    const struct api *api = known_api(header);
    struct layout layout = layout_of(api, header);
    struct response_header reply = {header->correlation_id};

    encode_frame((struct part){response_header_schema(), &reply, classic},
                 response_header_has_tags(api, layout),
                 (struct part){api->response(), response, layout}, out);
}

struct request_header *frame_decode_header(struct slice *frame, struct arena *arena,
                                           struct error *err)
{
    struct layout layout = frame->len < 2 * sizeof(int16_t)
                               ? classic
                               : request_header_layout(load_be16(frame->data),
                                                       load_be16(frame->data + sizeof(int16_t)));
    struct request_header *header =
        codec_decode(request_header_schema(), layout, frame, arena, err);

    if (header == NULL)
        error_prefix(err, "malformed request header");
    return header;
}

void *frame_decode_request(const struct request_header *header, struct slice rest,
                           struct arena *arena, struct error *err)
{
    const struct api *api = api_find(header->api_key);

    if (api == NULL) {
        error_set(err, ERR_UNSUPPORTED_VERSION, "API key %d is not supported", header->api_key);
        return NULL;
    }
    if (header->api_version < 0 || header->api_version > api->version_max) {
        error_set(err, ERR_UNSUPPORTED_VERSION, "%s v%d is not supported, only v0 to v%d",
                  api->name, header->api_version, api->version_max);
        return NULL;
    }

    /* Bytes after the message are ignored, as Kafka ignores them: some clients send a few. */
    struct layout layout = layout_of(api, header);
    void *request = NULL;
    if (!layout.flexible || codec_skip_tags(&rest, err))
        request = codec_decode(api->request(), layout, &rest, arena, err);
    if (request == NULL)
        error_prefix(err, "malformed %s v%d request", api->name, layout.version);
    return request;
}

static bool decode_response_header(const struct request_header *header, bool tags,
                                   struct slice *frame, struct arena *arena, struct error *err)
{
    struct response_header *reply =
        codec_decode(response_header_schema(), classic, frame, arena, err);

    if (reply == NULL)
        return false;
    if (reply->correlation_id != header->correlation_id)
        return fail(err, ERR_INVALID_REQUEST, "it answers request %d, not %d",
                    reply->correlation_id, header->correlation_id);
    return !tags || codec_skip_tags(frame, err);
}

void *frame_decode_response(const struct request_header *header, struct slice frame,
                            struct arena *arena, struct error *err)
{
    const struct api *api = known_api(header);
    struct layout layout = layout_of(api, header);
    void *response = NULL;

    if (decode_response_header(header, response_header_has_tags(api, layout), &frame, arena, err))
        response = codec_decode(api->response(), layout, &frame, arena, err);
    if (response == NULL)
        error_prefix(err, "malformed %s v%d response", api->name, layout.version);
    return response;
}

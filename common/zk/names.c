#include "common/zk/names.h"

#include <ctype.h>
#include <openssl/sha.h>
#include <stdio.h>

#define ABRIDGED "%~"

enum {
    ESCAPE_BYTES = 3,
    DIGEST_BYTES = 16,
    ABRIDGED_START_BYTES = 64,
};

/* The length of the UTF-8 character that `bytes` starts with, or 0 if there is none. */
static size_t next_character(struct slice bytes, uint32_t *code)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    uint8_t first = bytes.data[0];

    *code = first;
    if (first < 0x80)
        return 1;
    size_t len = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    if (first < 0xc0 || first > 0xf4 || len > bytes.len)
        return 0;
    *code = first & (0x7fU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((bytes.data[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes.data[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[len] || *code > 0x10ffff || surrogate ? 0 : len;
}

static bool is_printable(uint32_t code)
{
    return code >= ' ' && (code < 0x7f || code > 0x9f);
}

/* ZooKeeper judges UTF-16 units, so it refuses everything past the first plane too. */
static bool fits_a_name(uint32_t code)
{
    return is_printable(code) && code != '%' && code != '/' &&
           (code < 0xd800 || (code > 0xf8ff && code < 0xfff0));
}

/* Writes as much as fits in `max_bytes`, and a terminator. Returns whether that was all. */
static bool escape(struct slice bytes, bool (*keep)(uint32_t code), char *out, size_t max_bytes)
{
    size_t used = 0;

    while (bytes.len > 0) {
        uint32_t code;
        size_t len = next_character(bytes, &code);
        bool kept = len > 0 && keep(code);
        size_t taken = kept ? len : 1;

        if (used + (kept ? len : ESCAPE_BYTES) > max_bytes)
            break;
        if (kept)
            memcpy(out + used, bytes.data, len);
        else
            snprintf(out + used, ESCAPE_BYTES + 1, "%%%02X", bytes.data[0]);
        used += kept ? len : ESCAPE_BYTES;
        bytes = (struct slice){bytes.data + taken, bytes.len - taken};
    }
    out[used] = '\0';
    return bytes.len == 0;
}

const char *znode_name_encode(struct slice bytes, struct arena *arena)
{
    char name[ZNODE_NAME_MAX_BYTES + 1];
    uint8_t digest[SHA256_DIGEST_LENGTH];

    if (bytes.len == 0)
        return "%";
    if (slice_is(bytes, ".") || slice_is(bytes, ".."))
        return bytes.len == 1 ? "%2E" : "%2E%2E";
    if (!escape(bytes, fits_a_name, name, ZNODE_NAME_MAX_BYTES)) {
        escape(bytes, fits_a_name, name, ABRIDGED_START_BYTES);
        SHA256(bytes.data, bytes.len, digest);
        char *end = stpcpy(name + strlen(name), ABRIDGED);
        for (size_t i = 0; i < DIGEST_BYTES; i++)
            end += snprintf(end, sizeof "ff", "%02x", digest[i]);
    }
    return arena_memdup(arena, name, strlen(name) + 1);
}

struct slice znode_name_decode(const char *name, struct arena *arena)
{
    if (strstr(name, ABRIDGED) != NULL)
        return (struct slice){0};
    if (strcmp(name, "%") == 0)
        return SLICE_EMPTY;
    uint8_t *bytes = arena_alloc(arena, strlen(name) + 1);
    size_t len = 0;

    while (*name != '\0') {
        if (name[0] == '%' && isxdigit((uint8_t)name[1]) && isxdigit((uint8_t)name[2])) {
            const char digits[] = {name[1], name[2], '\0'};
            bytes[len++] = (uint8_t)strtoul(digits, NULL, 16);
            name += ESCAPE_BYTES;
        } else {
            bytes[len++] = (uint8_t)*name++;
        }
    }
    return (struct slice){bytes, len};
}

const char *znode_printable(struct slice bytes, size_t max_bytes, struct arena *arena)
{
    if (bytes.data == NULL)
        return NULL;
    max_bytes = MIN(max_bytes, bytes.len * ESCAPE_BYTES);
    char *text = arena_alloc(arena, max_bytes + sizeof "...");

    if (!escape(bytes, is_printable, text, max_bytes))
        memcpy(text + strlen(text), "...", sizeof "...");
    return text;
}

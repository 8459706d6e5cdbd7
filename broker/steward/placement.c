#include "broker/steward/placement.h"

enum {
    REPLACEMENT_CHARACTER = 0xfffd
};

/* Takes one character. As in Java, the longest start of a sequence that cannot go on counts as one
 * replacement character. */
static uint32_t take_code_point(const uint8_t **at, const uint8_t *end)
{
    uint8_t lead = *(*at)++;

    if (lead < 0x80)
        return lead;
    if (lead < 0xc2 || lead > 0xf4)
        return REPLACEMENT_CHARACTER;

    int more = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    uint32_t point = lead & (0x3fU >> more);
    int low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    int high = lead == 0xf4 ? 0x8f : 0xbf;

    for (; more > 0; more--, low = 0x80, high = 0xbf) {
        if (*at == end || **at < low || **at > high)
            return REPLACEMENT_CHARACTER;
        point = point << 6 | (*(*at)++ & 0x3fU);
    }
    return point >= 0xd800 && point <= 0xdfff ? REPLACEMENT_CHARACTER : point;
}

/* Java's String.hashCode, which runs over UTF-16 code units. */
static int32_t java_hash(struct slice text)
{
    uint32_t hash = 0;

    for (const uint8_t *at = text.data; text.len > 0 && at < text.data + text.len;) {
        uint32_t point = take_code_point(&at, text.data + text.len);

        if (point > 0xffff) {
            hash = 31 * hash + 0xd800 + ((point - 0x10000) >> 10);
            point = 0xdc00 + (point & 0x3ff);
        }
        hash = 31 * hash + point;
    }
    return (int32_t)hash;
}

int32_t placement_of_name(struct slice name, size_t partition_count)
{
    int32_t hash = java_hash(name);

    return hash == INT32_MIN ? 0 : (hash < 0 ? -hash : hash) % (int32_t)partition_count;
}

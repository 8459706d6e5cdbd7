/* endian.h - Big-endian integers at any alignment, as on Kafka's wire and in its files. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define DEFINE_BIG_ENDIAN(bits)                                         \
    static inline int##bits##_t load_be##bits(const uint8_t *at)        \
    {                                                                   \
        uint##bits##_t raw;                                             \
        memcpy(&raw, at, sizeof raw);                                   \
        return (int##bits##_t)be##bits##toh(raw);                       \
    }                                                                   \
    static inline void store_be##bits(uint8_t *at, int##bits##_t value) \
    {                                                                   \
        uint##bits##_t raw = htobe##bits((uint##bits##_t)value);        \
        memcpy(at, &raw, sizeof raw);                                   \
    }

DEFINE_BIG_ENDIAN(16)
DEFINE_BIG_ENDIAN(32)
DEFINE_BIG_ENDIAN(64)

#undef DEFINE_BIG_ENDIAN

/* json.h - What the readers and writers of znode values share. Private to this library. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

#include <jansson.h>

#define malformed(err, ...) fail(err, ERR_INVALID_REQUEST, __VA_ARGS__)

/* The caller releases the result. */
json_t *znode_json_parse(struct slice data, struct error *err);

/* Releases `root`. */
struct slice znode_json_finish(json_t *root, struct arena *arena);

/* False unless it is an integer from `min` to INT32_MAX. */
bool znode_json_int32(const json_t *value, int32_t min, int32_t *out);

/* Borrowed, and null unless it is a string. */
struct slice znode_json_text(const json_t *value);

/* Kafka quotes its 64-bit numbers, which a browser's JSON editor would otherwise round. */
json_t *znode_json_quote(int64_t number);
bool znode_json_unquote(const json_t *value, int64_t *out);

/* A time of the wall clock, as in "2026-03-02T10:15:04.120Z". */
json_t *znode_json_time(int64_t wall_ms);
bool znode_json_read_time(const json_t *value, int64_t *wall_ms);
